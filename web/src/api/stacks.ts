/** Merged stacks: flame graphs, function tables and exports. */

import { buildDiffTree, buildTree, type FlameTree, type Levels } from "../flame/tree";
import { SPAN, TRACE, valuesOf } from "../model/selector";
import type { Sort } from "../model/state";
import { call, get, request } from "./http";
import { queryText, rangeParams, type Selection, toMessage, toParams } from "./selection";

const MAX_NODES = 16384;

function mergeMessage(selection: Selection, path: string[]): object {
  return {
    ...toMessage(selection),
    maxNodes: MAX_NODES,
    spanSelector: valuesOf(selection.matchers, SPAN),
    traceIdSelector: valuesOf(selection.matchers, TRACE),
    stackTraceSelector: path.length > 0 ? { callSite: path.map((name) => ({ name })) } : undefined,
  };
}

/** The stacks that start with `path`. They get all the nodes, so a frame that was `other` further out opens up. */
export async function fetchTree(selection: Selection, path: string[], signal: AbortSignal): Promise<FlameTree> {
  const message = mergeMessage(selection, path);
  return buildTree((await call<{ flamegraph?: Levels }>("SelectMergeStacktraces", message, signal)).flamegraph ?? {});
}

export async function fetchDiffTree(base: Selection, other: Selection, path: string[], signal: AbortSignal) {
  const message = { left: mergeMessage(base, path), right: mergeMessage(other, path) };
  return buildDiffTree((await call<{ flamegraph?: Levels }>("Diff", message, signal)).flamegraph ?? {});
}

export interface Top {
  total: number;
  functions: { name: string; self: number; total: number }[];
}

export const TABLE_LIMIT = 1000;

export function fetchTop(selection: Selection, sort: Sort, signal: AbortSignal, limit = TABLE_LIMIT): Promise<Top> {
  return get("top", { ...toParams(selection), sort, limit }, signal);
}

export interface Changes {
  functions: { name: string; baseShare: number; share: number; change: number }[];
}

export function fetchChanges(base: Selection, other: Selection, sort: Sort, signal: AbortSignal): Promise<Changes> {
  const { from: baseFrom, until: baseUntil } = rangeParams(base.range);
  const params = { ...toParams(other), baseQuery: queryText(base), baseFrom, baseUntil, sort, limit: TABLE_LIMIT };
  return get("changes", params, signal);
}

export const EXPORT_EXTENSIONS = { pprof: "pb.gz", folded: "folded", svg: "svg" } as const;
export type ExportFormat = keyof typeof EXPORT_EXTENSIONS;

export async function fetchExport(selection: Selection, format: ExportFormat): Promise<Blob> {
  return (await request("basalt/v1/export", { ...toParams(selection), format }, {})).blob();
}
