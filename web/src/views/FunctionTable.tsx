import type { ComponentChildren } from "preact";
import { TABLE_LIMIT } from "../api/stacks";
import type { Sort, State } from "../model/state";
import type { Update } from "../ui/useUrlState";
import { searchFor } from "./context";

const SHOWN = 200;

export function SortSwitch({ state, update }: { state: State; update: Update }) {
  const choice = (sort: Sort, title: string) => (
    <button type="button" aria-pressed={state.sort === sort} onClick={() => update({ sort })}>
      {title}
    </button>
  );
  return (
    <div class="switch">
      {choice("self", "By self")}
      {choice("total", "By total")}
    </div>
  );
}

interface Props<Row> {
  rows: Row[];
  headings: string[];
  cells: (row: Row) => ComponentChildren;
  state: State;
  update: Update;
}

/** Functions that match the search. Picking one opens its history. */
export function FunctionTable<Row extends { name: string }>({ rows, headings, cells, state, update }: Props<Row>) {
  const matches = searchFor(state.search);
  const shown = rows.filter(({ name }) => matches?.(name) ?? true).slice(0, SHOWN);
  if (shown.length === 0) {
    const scope = rows.length === TABLE_LIMIT ? ` among the first ${TABLE_LIMIT}` : "";
    return <p class="empty">{matches ? `No function${scope} matches the search.` : "No functions."}</p>;
  }
  return (
    <div class="scroll">
      <table class="data functions">
        <thead>
          <tr>
            {["Function", ...headings].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row) => (
            <tr key={row.name}>
              <td>
                <button
                  type="button"
                  class="plain code"
                  title={row.name}
                  aria-pressed={row.name === state.function}
                  onClick={() => update({ function: row.name === state.function ? "" : row.name })}
                >
                  <bdi>{row.name}</bdi>
                </button>
              </td>
              {cells(row)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A cell with a bar behind its text. `fill` is from 0 to 1. */
export function BarCell({ fill, tone = "", children }: { fill: number; tone?: string; children: ComponentChildren }) {
  return (
    <td class={`bar ${tone}`} style={{ "--fill": String(fill) }}>
      {children}
    </td>
  );
}
