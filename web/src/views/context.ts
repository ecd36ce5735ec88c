/** What every view is given, and what they derive from it alike. */

import type { Inventory } from "../api/metadata";
import type { Selection } from "../api/selection";
import type { Metric } from "../model/metrics";
import type { State } from "../model/state";
import { formatStep, gridOver } from "../model/time";
import { formatValue } from "../model/units";
import type { Update } from "../ui/useUrlState";

export interface ViewProps {
  /** With every default filled in. */
  state: State;
  update: Update;
  inventory: Inventory;
  selection: Selection;
}

/** Tells whether a function's name holds the search text, in any case. Undefined without a search. */
export function searchFor(search: string): ((name: string) => boolean) | undefined {
  const needle = search.toLowerCase();
  return needle ? (name) => name.toLowerCase().includes(needle) : undefined;
}

/** A gauge's sum means nothing, so it is not shown until the number of snapshots is known. */
export function formatterFor({ unit, gauge }: Metric, snapshots?: number): (value: number) => string {
  if (!gauge) return (value) => formatValue(value, unit);
  return (value) => (snapshots ? formatValue(value / snapshots, unit) : "…");
}

export function stepNote({ metric, range }: Selection): string {
  const step = formatStep(gridOver(range).step);
  return metric.gauge ? `average per ${step}` : `sum per ${step}`;
}
