/** The samples that a panel is about, and how each kind of route wants them named. */

import type { Metric } from "../model/metrics";
import { formatSelector, type Matcher, SPAN, TRACE, valuesOf } from "../model/selector";
import type { Range } from "../model/time";
import type { Params } from "./http";

export interface Selection {
  metric: Metric;
  matchers: Matcher[];
  range: Range;
}

export function queryText({ metric, matchers }: Selection): string {
  return formatSelector([{ name: "__name__", op: "=", value: metric.id }, ...matchers]);
}

/** The server tells a time's unit by its number of digits, which fails near 1970; RFC 3339 does not. */
export function rangeParams({ from, until }: Range): { from: string; until: string } {
  return { from: new Date(from).toISOString(), until: new Date(until).toISOString() };
}

export function toParams(selection: Selection): Params {
  return {
    query: queryText(selection),
    ...rangeParams(selection.range),
    spanId: valuesOf(selection.matchers, SPAN),
    traceId: valuesOf(selection.matchers, TRACE),
  };
}

export function toMessage({ metric, matchers, range }: Selection): object {
  return { profileTypeID: metric.id, labelSelector: formatSelector(matchers), start: range.from, end: range.until };
}
