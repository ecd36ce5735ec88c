/** Time ranges. Every instant and length is in milliseconds. */

export interface Range {
  from: number;
  until: number;
}

const SECOND = 1000;
const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

/** Steps from 30 s up are multiples of the usual upload intervals, 10 s and 15 s, so that bars do not alternate. */
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 30].map((n) => n * MINUTE),
  ...[1, 2, 6, 12].map((n) => n * HOUR),
];
const MAX_BUCKETS = 150;

/** Reads `now`, `now-15m` or Unix milliseconds. */
export function parseInstant(text: string, now: number): number | undefined {
  if (text === "now") return now;
  if (/^\d{1,15}$/.test(text)) return Number(text);
  const [, count, unit = ""] = /^now-(\d{1,4})([smhdw])$/.exec(text) ?? [];
  const length = UNITS[unit];
  return length === undefined ? undefined : Math.max(1, now - Number(count) * length);
}

/** Buckets that cover a range. Bucket `i` ends at `start + i * step`, as the server stamps points. */
export interface Grid {
  start: number;
  step: number;
  count: number;
}

export function gridOver({ from, until }: Range): Grid {
  const length = Math.max(1, until - from);
  const step = STEPS.find((s) => length / s <= MAX_BUCKETS) ?? Math.ceil(length / MAX_BUCKETS / DAY) * DAY;
  return { start: from + step, step, count: Math.ceil(length / step) };
}

export function gridEnd({ start, step, count }: Grid): number {
  return start + (count - 1) * step;
}

/** Widens a range, so that data at its very ends shows clear of a chart's edges. */
export function padded({ from, until }: Range): Range {
  const margin = until - from < SECOND ? 30 * SECOND : Math.ceil((until - from) / 30);
  return { from: Math.max(1, from - margin), until: until + margin };
}

export function formatStep(step: number): string {
  const [unit, length] = Object.entries({ d: DAY, h: HOUR, min: MINUTE, s: SECOND }).find(([, n]) => step >= n) ?? [
    "ms",
    1,
  ];
  return `${step / length} ${unit}`;
}

/** Local time as `2026-01-31T14:05:09`, which is also what a date and time input takes. */
export function localIso(instant: number): string {
  return new Date(instant - new Date(instant).getTimezoneOffset() * MINUTE).toISOString().slice(0, 19);
}

export function formatRange({ from, until }: Range): string {
  const [fromDay, fromTime] = localIso(from).split("T");
  const [untilDay, untilTime] = localIso(until).split("T");
  return `${fromDay} ${fromTime} – ${untilDay === fromDay ? "" : `${untilDay} `}${untilTime}`;
}
