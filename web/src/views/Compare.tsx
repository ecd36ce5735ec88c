import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { fetchDivisor } from "../api/aggregates";
import type { Selection } from "../api/selection";
import { fetchChart } from "../api/series";
import { fetchChanges, fetchDiffTree } from "../api/stacks";
import { equal, formatSelector, isIdFilter, type Matcher } from "../model/selector";
import { formatRange, type Range } from "../model/time";
import { formatPoints, formatShare } from "../model/units";
import { Filters } from "../ui/Filters";
import { Panel } from "../ui/Panel";
import { Select } from "../ui/Select";
import { Timeline } from "../ui/Timeline";
import { useQuery } from "../ui/useQuery";
import { formatterFor, type ViewProps } from "./context";
import { FlamePanel } from "./FlamePanel";
import { FunctionHistory } from "./FunctionHistory";
import { BarCell, FunctionTable, SortSwitch } from "./FunctionTable";
import { NoSamples } from "./NoSamples";

/** Until the user drags, different selectors are compared over the whole range, and one selector half against half. */
function sidesOf({ state, selection }: ViewProps): [base: Selection, other: Selection] {
  const matchers = [
    equal("service_name", state.baseService || state.service),
    ...state.baseFilters,
    ...state.filters.filter(({ name }) => isIdFilter(name)),
  ];
  const { from, until } = selection.range;
  const middle = Math.floor((from + until) / 2);
  const halve = formatSelector(matchers) === formatSelector(selection.matchers);
  return [
    { ...selection, matchers, range: state.baseRange ?? { from, until: halve ? middle : until } },
    { ...selection, range: state.range ?? { from: halve ? middle + 1 : from, until } },
  ];
}

interface SideProps {
  title: string;
  side: Selection;
  /** The range of the timeline, of which the side is a part. */
  whole: Range;
  controls: ComponentChildren;
  onDrag: (range: Range) => void;
}

function Side({ title, side, whole, controls, onDrag }: SideProps) {
  const context = { ...side, range: whole };
  const query = useQuery((signal) => fetchChart(context, "", signal), [context]);
  const { unit, gauge } = side.metric;
  return (
    <Panel title={title} class="side" note={formatRange(side.range)} tools={controls} query={query}>
      {(chart) => (
        <Timeline chart={chart} unit={unit} shape={gauge ? "lines" : "stacked"} marked={side.range} onDrag={onDrag} />
      )}
    </Panel>
  );
}

function ChangesPanel({ state, update, base, other }: ViewProps & { base: Selection; other: Selection }) {
  const query = useQuery((signal) => fetchChanges(base, other, state.sort, signal), [base, other, state.sort]);
  return (
    <Panel title="Changes" note="share of the total" query={query} tools={<SortSwitch state={state} update={update} />}>
      {({ functions }) => (
        <FunctionTable
          rows={functions}
          headings={["Baseline → now", "Change"]}
          cells={({ baseShare, share, change }) => (
            <>
              <td>
                <span class="muted">{formatShare(baseShare)} →</span> {formatShare(share)}
              </td>
              <BarCell fill={Math.abs(change / (functions[0]?.change || 1))} tone={change > 0 ? "grew" : "shrank"}>
                {formatPoints(change)}
              </BarCell>
            </>
          )}
          state={state}
          update={update}
        />
      )}
    </Panel>
  );
}

export function Compare(props: ViewProps) {
  const { state, update, selection, inventory } = props;
  const { metric, range } = selection;
  const [base, other] = sidesOf(props);
  const divisors = useQuery(
    (signal) => Promise.all([fetchDivisor(base, signal), fetchDivisor(other, signal)]),
    [base, other],
  ).data;
  const formats = useMemo(
    () => ({ baseValue: formatterFor(metric, divisors?.[0]), value: formatterFor(metric, divisors?.[1]) }),
    [metric, divisors],
  );
  const filtersOf = (side: Selection, filters: Matcher[], onChange: (filters: Matcher[]) => void) => (
    <Filters selection={{ ...side, range }} filters={filters} bySample={side === other} onChange={onChange} />
  );

  return (
    <>
      <div class="pair">
        <Side
          title="Baseline"
          side={base}
          whole={range}
          onDrag={(baseRange) => update({ baseRange, range: other.range })}
          controls={
            <>
              <Select
                label="Baseline service"
                value={state.baseService || state.service}
                options={[...inventory.services.keys()]}
                onChange={(baseService) => update({ baseService })}
              />
              {filtersOf(base, state.baseFilters, (baseFilters) => update({ baseFilters }))}
            </>
          }
        />
        <Side
          title="Comparison"
          side={other}
          whole={range}
          onDrag={(dragged) => update({ baseRange: base.range, range: dragged })}
          controls={filtersOf(other, state.filters, (filters) => update({ filters }))}
        />
      </div>
      {state.function && <FunctionHistory {...props} />}
      <div class="split">
        <FlamePanel
          title="Difference"
          note={
            <>
              <span class="swatch grew" /> larger share <span class="swatch shrank" /> smaller share
              {metric.gauge && " · averages"}
            </>
          }
          empty={<NoSamples {...props} />}
          load={(path, signal) => fetchDiffTree(base, other, path, signal)}
          inputs={[base, other]}
          formats={formats}
          state={state}
          update={update}
        />
        <ChangesPanel {...props} base={base} other={other} />
      </div>
    </>
  );
}
