/** The server's flame graph levels as a tree. A plain graph is a diff whose baseline is empty. */

export interface Frame {
  name: string;
  depth: number;
  parent: Frame | undefined;
  children: Frame[];
  /** The left edge, on the axis of `total`. */
  x: number;
  total: number;
  self: number;
  baseX: number;
  baseTotal: number;
  baseSelf: number;
}

export interface FlameTree {
  root: Frame;
  /** The frames of each depth, left to right. */
  levels: Frame[][];
  diff: boolean;
}

export interface Levels {
  names?: string[];
  levels?: { values?: string[] }[];
}

function emptyFrame(name: string, depth: number): Frame {
  return { name, depth, parent: undefined, children: [], x: 0, total: 0, self: 0, baseX: 0, baseTotal: 0, baseSelf: 0 };
}

/** Levels name no parents: a frame's is the one above that covers its left edge, on both axes laid end to end. */
function adopt(parents: Frame[], frames: Frame[]): void {
  let index = 0;
  for (const frame of frames) {
    let parent = parents[index];
    while (parent && parent.x + parent.total + parent.baseX + parent.baseTotal <= frame.x + frame.baseX) {
      parent = parents[++index];
    }
    frame.parent = parent;
    parent?.children.push(frame);
  }
}

function build({ names = [], levels: encoded = [] }: Levels, diff: boolean): FlameTree {
  const stride = diff ? 7 : 4;
  const levels: Frame[][] = [];
  for (const { values = [] } of encoded) {
    const frames: Frame[] = [];
    let previous = emptyFrame("", 0);
    for (let end = stride; end <= values.length; end += stride) {
      const back = (n: number): number => (n <= stride ? Number(values[end - n]) : 0);
      previous = {
        ...emptyFrame(names[back(1)] ?? "", levels.length),
        baseX: previous.baseX + previous.baseTotal + back(7),
        baseTotal: back(6),
        baseSelf: back(5),
        x: previous.x + previous.total + back(4),
        total: back(3),
        self: back(2),
      };
      frames.push(previous);
    }
    adopt(levels.at(-1) ?? [], frames);
    levels.push(frames);
  }
  return { root: levels[0]?.[0] ?? emptyFrame("total", 0), levels, diff };
}

export const buildTree = (levels: Levels): FlameTree => build(levels, false);
export const buildDiffTree = (levels: Levels): FlameTree => build(levels, true);

export function isEmpty({ root }: FlameTree): boolean {
  return root.total + root.baseTotal === 0;
}

/** The leaf that stands for frames too small to send. */
export function isRemainder(frame: Frame): boolean {
  return frame.name === "other" && frame.children.length === 0;
}

export function pathTo(frame: Frame): string[] {
  const path: string[] = [];
  for (let at = frame; at.parent; at = at.parent) path.push(at.name);
  return path.reverse();
}

/** Follows `path` from the root as far as the tree has it. */
export function follow(tree: FlameTree, path: string[]): Frame {
  let frame = tree.root;
  for (const name of path) {
    const child = frame.children.find((candidate) => candidate.name === name);
    if (!child) break;
    frame = child;
  }
  return frame;
}

/** The number of levels from the root to the deepest frame under `top`. */
export function levelsThrough(top: Frame): number {
  let count = top.depth;
  for (let level = [top]; level.length > 0; level = level.flatMap((frame) => frame.children)) count++;
  return count;
}

/** The total of the frames under `top` that match. One inside another counts once. */
export function matchedTotal(top: Frame, matches: (name: string) => boolean): number {
  let total = 0;
  const pending = [top];
  for (let frame = pending.pop(); frame; frame = pending.pop()) {
    if (frame.parent && matches(frame.name)) total += frame.total;
    else for (const child of frame.children) pending.push(child);
  }
  return total;
}
