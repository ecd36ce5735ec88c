/** Statistics over a metric's points, and the GC statistics. */

import { formatSelector, type Matcher, THREAD } from "../model/selector";
import type { Range } from "../model/time";
import { get } from "./http";
import { queryText, rangeParams, type Selection } from "./selection";

export type Statistic = "count" | "sum" | "min" | "max" | "mean" | "stddev" | "first" | "last";
export type Aggregate = Record<Statistic, number> & { labels: Record<string, string> };

export async function fetchAggregates(selection: Selection, groupBy: string[], signal: AbortSignal) {
  const params = { query: queryText(selection), ...rangeParams(selection.range), groupBy };
  return (await get<{ groups: Aggregate[] }>("aggregate", params, signal)).groups;
}

/** What merged values must be divided by: a gauge's number of snapshots, and 1 for a sum. */
export async function fetchDivisor(selection: Selection, signal: AbortSignal): Promise<number> {
  if (!selection.metric.gauge) return 1;
  const matchers = selection.matchers.filter(({ name }) => name !== THREAD);
  const [all] = await fetchAggregates({ ...selection, matchers }, [], signal);
  return all?.count || 1;
}

export type GcFigure =
  | "heap_size_mb"
  | "heap_allocated_mb"
  | "heap_allocation_rate"
  | "heap_utilization"
  | "gc_running_dur"
  | "gc_running_rate"
  | "gc_running_efficiency";
export type GcFigures = Partial<Record<GcFigure, number>>;
export type GcStats = GcFigures & { processes?: (GcFigures & { process?: { name?: string; pid?: number } })[] };

export function fetchGcStats(matchers: Matcher[], range: Range, signal: AbortSignal): Promise<GcStats> {
  return get("gc-stats", { query: formatSelector(matchers), ...rangeParams(range), source: "jvm" }, signal);
}
