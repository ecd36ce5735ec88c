import { useMemo } from "preact/hooks";
import { fetchDivisor } from "../api/aggregates";
import { fetchLabelNames } from "../api/metadata";
import { fetchChart, MAX_GROUPS } from "../api/series";
import { fetchTop, fetchTree } from "../api/stacks";
import { equal, isIdFilter, labelTitle, THREAD } from "../model/selector";
import { showRange } from "../model/state";
import { formatNumber, formatShare } from "../model/units";
import { ExportMenu } from "../ui/ExportMenu";
import { Panel } from "../ui/Panel";
import { Select } from "../ui/Select";
import { Legend, Timeline } from "../ui/Timeline";
import { useQuery } from "../ui/useQuery";
import { formatterFor, stepNote, type ViewProps } from "./context";
import { FlamePanel } from "./FlamePanel";
import { FunctionHistory } from "./FunctionHistory";
import { BarCell, FunctionTable, SortSwitch } from "./FunctionTable";
import { NoSamples } from "./NoSamples";

function TimelinePanel({ state, update, selection }: ViewProps) {
  const { groupBy, filters } = state;
  const { metric } = selection;
  const query = useQuery((signal) => fetchChart(selection, groupBy, signal), [selection, groupBy]);
  const names = useQuery((signal) => fetchLabelNames(selection, signal), [selection]).data ?? [];
  const notes = [
    metric.description.replace(/\.$/, ""),
    stepNote(selection),
    query.data?.lines.length === MAX_GROUPS && `the ${MAX_GROUPS} largest groups`,
    filters.some(({ name }) => isIdFilter(name)) && "all spans",
  ];
  return (
    <Panel
      title="Timeline"
      note={notes.filter(Boolean).join(" · ")}
      query={query}
      tools={
        <Select
          label="Group by"
          value={groupBy}
          options={["", ...names, THREAD]}
          titleOf={(name) => labelTitle(name) || "nothing"}
          onChange={(name) => update({ groupBy: name })}
        />
      }
    >
      {(chart) => (
        <>
          <Timeline
            chart={chart}
            unit={metric.unit}
            shape={metric.gauge ? "lines" : "stacked"}
            onDrag={(range) => update(showRange(range))}
          />
          {groupBy && (
            <Legend
              chart={chart}
              onPick={(value) => update({ filters: [...filters, equal(groupBy, value)], groupBy: "" })}
            />
          )}
        </>
      )}
    </Panel>
  );
}

function TopPanel({ state, update, selection, format }: ViewProps & { format: (value: number) => string }) {
  const query = useQuery((signal) => fetchTop(selection, state.sort, signal), [selection, state.sort]);
  return (
    <Panel
      title="Top functions"
      note={selection.metric.gauge ? "averages" : ""}
      query={query}
      tools={<SortSwitch state={state} update={update} />}
    >
      {({ total, functions }) => {
        const cell = (value: number) => (
          <BarCell fill={value / total}>
            {format(value)} <span class="share">{formatShare(value / total)}</span>
          </BarCell>
        );
        return (
          <FunctionTable
            rows={functions}
            headings={["Self", "Total"]}
            cells={(row) => [cell(row.self), cell(row.total)]}
            state={state}
            update={update}
          />
        );
      }}
    </Panel>
  );
}

export function Explore(props: ViewProps) {
  const { state, update, selection } = props;
  const { metric } = selection;
  const divisor = useQuery((signal) => fetchDivisor(selection, signal), [selection]).data;
  const formats = useMemo(() => ({ value: formatterFor(metric, divisor) }), [metric, divisor]);
  const averaged = divisor === 1 ? "one snapshot" : `average of ${formatNumber(divisor ?? 0)} snapshots`;
  return (
    <>
      <TimelinePanel {...props} />
      {state.function && <FunctionHistory {...props} />}
      <div class="split">
        <FlamePanel
          title="Flame graph"
          note={metric.gauge && divisor !== undefined ? averaged : ""}
          tools={<ExportMenu selection={selection} stem={`${state.service}-${metric.title}`} />}
          empty={<NoSamples {...props} />}
          load={(path, signal) => fetchTree(selection, path, signal)}
          inputs={[selection]}
          formats={formats}
          state={state}
          update={update}
        />
        <TopPanel {...props} format={formats.value} />
      </div>
    </>
  );
}
