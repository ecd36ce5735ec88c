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

export function formatterFor({ unit }: Metric, divisor = 1): (value: number) => string {
  return (value) => formatValue(value / divisor, unit);
}

export function stepNote({ metric, range }: Selection): string {
  const step = formatStep(gridOver(range).step);
  return metric.gauge ? `average snapshot in each ${step}` : `sum per ${step}`;
}
