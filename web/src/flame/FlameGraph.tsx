import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Point, Tooltip } from "../ui/Tooltip";
import { useDark } from "../ui/theme";
import { useSize } from "../ui/useSize";
import { paletteFor } from "./colors";
import { draw } from "./draw";
import { type Formats, FrameDetails } from "./FrameDetails";
import { Layout, ROW_HEIGHT } from "./layout";
import { type FlameTree, type Frame, isRemainder, levelsThrough, pathTo } from "./tree";

interface Props {
  tree: FlameTree;
  whole: Frame;
  focus: Frame;
  formats: Formats;
  matches: ((name: string) => boolean) | undefined;
  onZoom: (path: string[]) => void;
}

/** An element of its own, so that moving the mouse repaints nothing on the canvas. */
function Outline({ frame, layout }: { frame: Frame; layout: Layout }) {
  const { left, right } = layout.box(frame);
  return (
    <div class="outline" style={{ left, top: frame.depth * ROW_HEIGHT, width: right - left, height: ROW_HEIGHT - 1 }} />
  );
}

/** A canvas the size of the visible part stays in place over a tall, scrolling box, so depth costs nothing. */
export function FlameGraph({ tree, whole, focus, formats, matches, onZoom }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const dark = useDark();
  const [scrollTop, setScrollTop] = useState(0);
  const [pointed, setPointed] = useState<{ layout: Layout; frame: Frame; at: Point }>();

  const palette = useMemo(() => paletteFor(dark), [dark]);
  const layout = useMemo(() => new Layout(tree, whole, focus, width), [tree, whole, focus, width]);
  const fullHeight = useMemo(() => levelsThrough(focus) * ROW_HEIGHT, [focus]);
  const active = pointed?.layout === layout ? pointed : undefined;
  const activeFrame = active?.frame;

  useLayoutEffect(() => {
    // After a zoom, a caller of the focus holds only the focus's part, so its value would mislead.
    const describe = (frame: Frame) => (tree.diff || frame.depth < focus.depth ? "" : formats.value(frame.total));
    if (canvas.current) draw(canvas.current, { layout, palette, scrollTop, height, matches, describe });
  }, [layout, palette, scrollTop, height, matches, formats, tree, focus]);

  useLayoutEffect(() => {
    scroller.current?.scrollTo({ top: (focus.depth - 3) * ROW_HEIGHT });
  }, [focus.depth]);

  const frameUnder = (event: MouseEvent) => layout.frameAt(event.offsetX, event.offsetY + scrollTop);

  function zoomTo(frame: Frame | undefined): void {
    const target = frame && isRemainder(frame) ? frame.parent : frame;
    if (target) onZoom(pathTo(target));
  }

  function pointAt(frame: Frame): void {
    const element = scroller.current;
    if (!element) return;
    const y = frame.depth * ROW_HEIGHT;
    element.scrollTop = Math.min(y, Math.max(element.scrollTop, y + ROW_HEIGHT - height));
    const { left, top } = element.getBoundingClientRect();
    setPointed({ layout, frame, at: { x: left + layout.box(frame).left, y: top + y - element.scrollTop + 8 } });
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Enter") zoomTo(activeFrame);
    else if (event.key === "Backspace") zoomTo(focus.parent);
    else if (event.key === "Escape") zoomTo(tree.root);
    else if (event.key.startsWith("Arrow"))
      pointAt(activeFrame ? (layout.neighbour(activeFrame, event.key) ?? activeFrame) : focus);
    else return;
    event.preventDefault();
  }

  return (
    <div class="flame" ref={scroller} onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}>
      <div style={{ height: fullHeight }}>
        <canvas
          ref={canvas}
          style={{ width, height, cursor: active ? "pointer" : "default" }}
          tabIndex={0}
          aria-label="Flame graph. Arrow keys move, Enter zooms in, Backspace zooms out, Escape shows all."
          onKeyDown={onKeyDown}
          onClick={(event) => zoomTo(frameUnder(event))}
          onMouseMove={(event) => {
            const frame = frameUnder(event);
            setPointed(frame && { layout, frame, at: { x: event.clientX, y: event.clientY } });
          }}
          onMouseLeave={() => setPointed(undefined)}
          onBlur={() => setPointed(undefined)}
        />
        {activeFrame && <Outline frame={activeFrame} layout={layout} />}
      </div>
      {active && (
        <Tooltip at={active.at}>
          {active.frame.depth < focus.depth ? (
            <div class="code">{active.frame.name}</div>
          ) : (
            <FrameDetails frame={active.frame} layout={layout} formats={formats} />
          )}
        </Tooltip>
      )}
    </div>
  );
}
