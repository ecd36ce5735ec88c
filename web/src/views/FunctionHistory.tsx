import { fetchFunctionChart } from "../api/series";
import { showRange } from "../model/state";
import { Panel } from "../ui/Panel";
import { Legend, Timeline } from "../ui/Timeline";
import { useQuery } from "../ui/useQuery";
import { stepNote, type ViewProps } from "./context";

export function FunctionHistory({ state, update, selection }: ViewProps) {
  const name = state.function;
  const query = useQuery((signal) => fetchFunctionChart(selection, name, signal), [selection, name]);
  const { unit, gauge } = selection.metric;
  return (
    <Panel
      title="History"
      note={
        <>
          <span class="code">{name}</span> · {stepNote(selection)}
        </>
      }
      query={query}
      tools={
        <>
          {query.data && <Legend chart={query.data} />}
          <button type="button" onClick={() => update({ search: name })}>
            Find in graph
          </button>
          <button type="button" aria-label="Close the history" onClick={() => update({ function: "" })}>
            ×
          </button>
        </>
      }
    >
      {(chart) => (
        <Timeline
          chart={chart}
          unit={unit}
          shape={gauge ? "lines" : "nested"}
          height={120}
          onDrag={(range) => update(showRange(range))}
        />
      )}
    </Panel>
  );
}
