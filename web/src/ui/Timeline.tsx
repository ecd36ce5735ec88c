import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Chart } from "../api/series";
import { formatRange, type Range } from "../model/time";
import { formatValue } from "../model/units";
import { lineColor, plotInput, plotRange, type Shape } from "./plot";
import { type Point, Tooltip } from "./Tooltip";
import { useDark } from "./theme";
import { useSize } from "./useSize";

interface Props {
  chart: Chart;
  unit: string;
  shape: Shape;
  height?: number;
  /** A part to mark. */
  marked?: Range;
  onDrag: (range: Range) => void;
}

function Swatch({ index }: { index: number }) {
  return <span class="swatch" style={{ background: lineColor(index) }} />;
}

function BucketDetails({ chart, unit, bucket }: { chart: Chart; unit: string; bucket: number }) {
  const until = chart.grid.start + bucket * chart.grid.step;
  return (
    <>
      <div class="muted">{formatRange({ from: until - chart.grid.step, until })}</div>
      <table>
        <tbody>
          {chart.lines.map(({ name, values }, index) => {
            const value = values[bucket];
            return (
              <tr key={name}>
                <th>
                  <Swatch index={index} /> {name || "(none)"}
                </th>
                <td>{typeof value === "number" ? formatValue(value, unit) : "–"}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </>
  );
}

/** Dims what lies outside `marked`. */
function addShades(plot: uPlot, whole: Range, marked: Range): void {
  for (const [side, length] of [
    ["left", marked.from - whole.from] as const,
    ["right", whole.until - marked.until] as const,
  ]) {
    const shade = plot.over.appendChild(document.createElement("div"));
    shade.className = `shade ${side}`;
    shade.style.width = `${Math.min(100, Math.max(0, (100 * length) / (whole.until - whole.from)))}%`;
  }
}

export function Timeline({ chart, unit, shape, height = 140, marked, onDrag }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const { width } = useSize(host);
  const dark = useDark();
  const [pointed, setPointed] = useState<{ bucket: number; at: Point }>();
  const dragHandler = useRef(onDrag);
  dragHandler.current = onDrag;
  const { from, until } = marked ?? plotRange(chart);

  useEffect(() => {
    if (!host.current || width === 0) return;
    const [options, data] = plotInput({ chart, unit, shape, dark });
    const setSelect = (plot: uPlot): void => {
      const { left, width: dragged } = plot.select;
      if (dragged === 0) return;
      const range = {
        from: Math.floor(plot.posToVal(left, "x")),
        until: Math.ceil(plot.posToVal(left + dragged, "x")),
      };
      plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      dragHandler.current(range);
    };
    const setCursor = ({ cursor: { idx, left = 0, top = 0 }, rect }: uPlot): void =>
      setPointed(typeof idx === "number" ? { bucket: idx, at: { x: rect.left + left, y: rect.top + top } } : undefined);
    const hooks = { setSelect: [setSelect], setCursor: [setCursor] };
    const plot = new uPlot({ ...options, width, height, hooks }, data, host.current);
    addShades(plot, plotRange(chart), { from, until });
    return () => plot.destroy();
  }, [chart, unit, shape, dark, width, height, from, until]);

  return (
    <>
      <div class="timeline" ref={host} style={{ height }} />
      {pointed && chart.lines.length > 0 && (
        <Tooltip at={pointed.at}>
          <BucketDetails chart={chart} unit={unit} bucket={pointed.bucket} />
        </Tooltip>
      )}
    </>
  );
}

export function Legend({ chart, onPick }: { chart: Chart; onPick?: (name: string) => void }) {
  return (
    <div class="legend">
      {chart.lines.map(({ name }, index) => (
        <button type="button" class="plain" key={name} disabled={!onPick} onClick={() => onPick?.(name)}>
          <Swatch index={index} /> {name || "(none)"}
        </button>
      ))}
    </div>
  );
}
