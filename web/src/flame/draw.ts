/** Paints the rows of a flame graph that are scrolled into view. The cost follows the pixels, not the nodes. */

import type { Palette } from "./colors";
import { type Box, type Layout, ROW_HEIGHT } from "./layout";
import { type Frame, isRemainder } from "./tree";

export interface Scene {
  layout: Layout;
  palette: Palette;
  scrollTop: number;
  height: number;
  /** Set during a search, when other frames fade. */
  matches: ((name: string) => boolean) | undefined;
  /** A frame's value as text. */
  describe: (frame: Frame) => string;
}

const PADDING = 5;
const FONT = '11.5px ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace';

function isFaded({ matches, layout }: Scene, frame: Frame): boolean {
  return matches ? !matches(frame.name) : frame.depth < layout.focus.depth;
}

function fillOf(scene: Scene, frame: Frame): string {
  const { layout, palette } = scene;
  if (isFaded(scene, frame)) return palette.faint;
  if (layout.tree.diff) return palette.changed(layout.baseShare(frame.baseTotal), layout.share(frame.total));
  return !frame.parent || isRemainder(frame) ? palette.neutral : palette.named(frame.name);
}

/** The longest label that fits: with the value, the name alone, the name without its path, or the start of that. */
function labelOf(scene: Scene, frame: Frame, room: number): string {
  const { name } = frame;
  if (name.length <= room) {
    const value = scene.describe(frame);
    return value && name.length + value.length + 3 <= room ? `${name} (${value})` : name;
  }
  const short = name.replace(/^[\w./@-]*\//, "");
  return short.length <= room ? short : `${short.slice(0, room - 1)}…`;
}

function drawLabel(context: CanvasRenderingContext2D, scene: Scene, frame: Frame, box: Box, y: number, glyph: number) {
  const width = box.right - box.left - 2 * PADDING;
  const room = Math.floor(width / glyph);
  if (room < 3) return;
  context.fillStyle = isFaded(scene, frame) ? scene.palette.faintText : scene.palette.text;
  context.fillText(labelOf(scene, frame, room), box.left + PADDING, y + ROW_HEIGHT / 2, width);
}

function drawLevel(context: CanvasRenderingContext2D, scene: Scene, level: Frame[], y: number, glyph: number): void {
  const { layout } = scene;
  let paintedTo = 0;
  for (let i = layout.firstAfter(level, 0.01); i < level.length; i++) {
    const frame = level[i] as Frame;
    const box = layout.box(frame);
    if (box.left >= layout.width - 0.01) break;
    const width = box.right - box.left;
    // Of several frames within one pixel only the first is painted, unless a later one is a search result.
    if (width < 1 && box.left < paintedTo && !scene.matches?.(frame.name)) continue;
    context.fillStyle = fillOf(scene, frame);
    context.fillRect(box.left, y, width > 3 ? width - 1 : Math.max(width, 0.5), ROW_HEIGHT - 1);
    paintedTo = box.left + Math.max(width, 1);
    drawLabel(context, scene, frame, box, y, glyph);
  }
}

export function draw(canvas: HTMLCanvasElement, scene: Scene): void {
  const { layout, scrollTop, height } = scene;
  const context = canvas.getContext("2d");
  if (!context) return;
  canvas.width = Math.round(layout.width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.textBaseline = "middle";
  const glyph = context.measureText("m").width;

  for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth * ROW_HEIGHT < scrollTop + height; depth++) {
    drawLevel(context, scene, layout.tree.levels[depth] ?? [], depth * ROW_HEIGHT - scrollTop, glyph);
  }
}
