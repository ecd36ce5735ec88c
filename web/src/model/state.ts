/** The page's state and its form in the address. It lives after the `#`, so a deep zoom never meets a proxy's limit. */

import { formatMatcher, type Matcher, parseMatcher } from "./selector";
import type { Range } from "./time";

export const VIEWS = { explore: "Explore", compare: "Compare", jvm: "JVM" } as const;
export type View = keyof typeof VIEWS;
export type Sort = "self" | "total";

/** An empty string means "not chosen", and the page then picks a default. */
const TEXT_FIELDS = ["service", "metric", "from", "until", "groupBy", "search", "function", "baseService"] as const;

export interface State extends Record<(typeof TEXT_FIELDS)[number], string> {
  view: View;
  sort: Sort;
  filters: Matcher[];
  /** The path from the root to the frame that fills the flame graph. */
  zoom: string[];
  baseFilters: Matcher[];
  /** The parts of the time range that are compared. */
  baseRange: Range | undefined;
  range: Range | undefined;
}

function parseRange(text: string | null): Range | undefined {
  const [, from, until] = /^(\d{1,15})-(\d{1,15})$/.exec(text ?? "") ?? [];
  return from && until ? { from: Number(from), until: Number(until) } : undefined;
}

export function parseState(fragment: string): State {
  const params = new URLSearchParams(fragment);
  const matchers = (key: string): Matcher[] => params.getAll(key).flatMap((text) => parseMatcher(text) ?? []);
  const view = params.get("view") ?? "";
  return {
    ...(Object.fromEntries(TEXT_FIELDS.map((key) => [key, params.get(key) ?? ""])) as Record<
      (typeof TEXT_FIELDS)[number],
      string
    >),
    view: Object.hasOwn(VIEWS, view) ? (view as View) : "explore",
    sort: params.get("sort") === "total" ? "total" : "self",
    filters: matchers("filter"),
    zoom: params.getAll("zoom"),
    baseFilters: matchers("baseFilter"),
    baseRange: parseRange(params.get("baseRange")),
    range: parseRange(params.get("range")),
  };
}

export function formatState(state: State): string {
  const params = new URLSearchParams();
  if (state.view !== "explore") params.set("view", state.view);
  for (const key of TEXT_FIELDS) if (state[key]) params.set(key, state[key]);
  if (state.sort !== "self") params.set("sort", state.sort);
  for (const matcher of state.filters) params.append("filter", formatMatcher(matcher));
  for (const matcher of state.baseFilters) params.append("baseFilter", formatMatcher(matcher));
  for (const key of ["baseRange", "range"] as const) {
    const range = state[key];
    if (range) params.set(key, `${range.from}-${range.until}`);
  }
  for (const name of state.zoom) params.append("zoom", name);
  return params.toString();
}

/** The change of state that shows another time range. */
export function showRange({ from, until }: { from: number | string; until: number | string }): Partial<State> {
  return { from: String(from), until: String(until), baseRange: undefined, range: undefined };
}
