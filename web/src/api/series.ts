/** Values over time. A sum is shown per bucket, and a gauge as the average of the bucket's snapshots. */

import { THREAD } from "../model/selector";
import { type Grid, gridEnd, gridOver, HOUR, padded, type Range } from "../model/time";
import { call, get } from "./http";
import type { LabelPairs } from "./metadata";
import { type Selection, toMessage, toParams } from "./selection";

export interface Line {
  name: string;
  /** One value for each bucket of the grid, null where there is no data. */
  values: (number | null)[];
}

export interface Chart {
  grid: Grid;
  lines: Line[];
}

export const MAX_GROUPS = 10;

function onGrid<P extends { timestamp?: string | number }>(grid: Grid, points: P[], value: (point: P) => number) {
  const values = new Array<number | null>(grid.count).fill(null);
  for (const point of points) values[Math.round((Number(point.timestamp) - grid.start) / grid.step)] = value(point);
  return values.slice(0, grid.count);
}

function onStamps(selection: Selection, grid: Grid): Selection {
  return { ...selection, range: { from: grid.start, until: gridEnd(grid) } };
}

async function fetchLines(selection: Selection, groupBy: string, average: boolean, signal: AbortSignal) {
  const grid = gridOver(selection.range);
  const message = {
    ...toMessage(onStamps(selection, grid)),
    step: grid.step / 1000,
    groupBy: groupBy ? [groupBy] : [],
    limit: MAX_GROUPS,
    aggregation: `TIME_SERIES_AGGREGATION_TYPE_${average ? "AVERAGE" : "SUM"}`,
  };
  type Reply = { series?: { labels?: LabelPairs; points?: { timestamp?: string; value?: number }[] }[] };
  const { series = [] } = await call<Reply>("SelectSeries", message, signal);
  return series.map(
    ({ labels, points = [] }): Line => ({
      name: groupBy ? (labels?.[0]?.value ?? "") : selection.metric.title,
      values: onGrid(grid, points, (point) => point.value ?? 0),
    }),
  );
}

export async function fetchChart(selection: Selection, groupBy: string, signal: AbortSignal): Promise<Chart> {
  return {
    grid: gridOver(selection.range),
    lines: await fetchLines(selection, groupBy, selection.metric.gauge, signal),
  };
}

/** The number of snapshots in each bucket, whichever threads they name. */
async function fetchSnapshotCounts(selection: Selection, signal: AbortSignal): Promise<number[]> {
  const whole = { ...selection, matchers: selection.matchers.filter(({ name }) => name !== THREAD) };
  const [[sums], [means]] = await Promise.all([
    fetchLines(whole, "", false, signal),
    fetchLines(whole, "", true, signal),
  ]);
  return sums?.values.map((sum, i) => (sum ?? 0) / (means?.values[i] ?? 1)) ?? [];
}

export async function fetchFunctionChart(selection: Selection, name: string, signal: AbortSignal): Promise<Chart> {
  const grid = gridOver(selection.range);
  const params = { ...toParams(onStamps(selection, grid)), function: name, step: grid.step / 1000 };
  type Reply = { series: { points: { timestamp: number; self: number; total: number }[] }[] };
  const [{ series }, counts] = await Promise.all([
    get<Reply>("function-series", params, signal),
    selection.metric.gauge ? fetchSnapshotCounts(selection, signal) : [],
  ]);
  const line = (field: "total" | "self"): Line => ({
    name: field,
    values: onGrid(grid, series[0]?.points ?? [], (point) => point[field]).map(
      (value, i) => value && value / (counts[i] || 1),
    ),
  });
  return { grid, lines: [line("total"), line("self")] };
}

/** The part of `selection.range` from the first bucket with data to the last. */
async function fetchOccupied(selection: Selection, signal: AbortSignal): Promise<Range | undefined> {
  const { start, step } = gridOver(selection.range);
  const [line] = await fetchLines(selection, "", false, signal);
  const ends = line?.values.flatMap((value, i) => (value === null ? [] : start + i * step)) ?? [];
  return ends.length > 0 ? { from: Math.min(...ends) - step, until: Math.max(...ends) } : undefined;
}

/** Finds the last hour of data within `selection.range`, narrowing the search until buckets are small. */
export async function fetchLatestRange(selection: Selection, signal: AbortSignal): Promise<Range | undefined> {
  let range = selection.range;
  for (;;) {
    const found = await fetchOccupied({ ...selection, range }, signal);
    if (!found) return undefined;
    const { step } = gridOver(range);
    if (range.until - range.from <= 2 * HOUR) return padded(found);
    range = { from: Math.max(found.from, found.until - step - HOUR), until: found.until };
  }
}
