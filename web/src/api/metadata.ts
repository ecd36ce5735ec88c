/** What the server holds: services, metrics, labels, and when. */

import type { Catalog, CatalogEntry } from "../model/metrics";
import { equal, formatSelector } from "../model/selector";
import type { Range } from "../model/time";
import { call, get } from "./http";
import type { Selection } from "./selection";

export type LabelPairs = { name: string; value?: string }[];

export interface Inventory {
  catalog: Catalog;
  /** Each service's metric IDs, both in name order. */
  services: Map<string, string[]>;
  /** From the oldest profile to the newest. */
  extent: Range;
}

export async function fetchInventory(signal: AbortSignal): Promise<Inventory> {
  const labelNames = ["__profile_type__", "service_name"];
  const [catalog, series, stats] = await Promise.all([
    get<{ metrics: CatalogEntry[] }>("catalog", {}, signal),
    call<{ labelsSet?: { labels?: LabelPairs }[] }>("Series", { labelNames }, signal),
    call<{ oldestProfileTime?: string; newestProfileTime?: string }>("GetProfileStats", {}, signal),
  ]);
  const services = new Map<string, string[]>();
  for (const { labels = [] } of series.labelsSet ?? []) {
    const [id, service] = labelNames.map((name) => labels.find((label) => label.name === name)?.value);
    if (id && service) services.set(service, [...(services.get(service) ?? []), id]);
  }
  return {
    catalog: new Map(catalog.metrics.map((entry) => [entry.id, entry])),
    services: new Map([...services].sort(([a], [b]) => a.localeCompare(b))),
    extent: { from: Number(stats.oldestProfileTime ?? 0), until: Number(stats.newestProfileTime ?? 0) + 1 },
  };
}

async function fetchNames(method: string, selection: Selection, extra: object, signal: AbortSignal): Promise<string[]> {
  const { metric, matchers, range } = selection;
  const selector = formatSelector([equal("__profile_type__", metric.id), ...matchers]);
  const message = { matchers: [selector], start: range.from, end: range.until, ...extra };
  return (await call<{ names?: string[] }>(method, message, signal)).names ?? [];
}

/** The labels that a user can filter and group by. */
export async function fetchLabelNames(selection: Selection, signal: AbortSignal): Promise<string[]> {
  const matchers = selection.matchers.filter(({ name }) => !name.startsWith("__"));
  const names = await fetchNames("LabelNames", { ...selection, matchers }, {}, signal);
  return names.filter((name) => !name.startsWith("__") && name !== "service_name");
}

export function fetchLabelValues(selection: Selection, name: string, signal: AbortSignal): Promise<string[]> {
  const matchers = selection.matchers.filter((matcher) => matcher.name !== name && !matcher.name.startsWith("__"));
  return fetchNames("LabelValues", { ...selection, matchers }, { name }, signal);
}
