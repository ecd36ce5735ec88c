import { useMemo } from "preact/hooks";
import { type Chart, fetchChart } from "../../api/series";
import { fetchTree } from "../../api/stacks";
import { HEAP_AFTER, HEAP_BEFORE, HEAP_COMMITTED, SECTIONS } from "../../model/jvm";
import { describeMetric, isJvmMetric } from "../../model/metrics";
import { showRange } from "../../model/state";
import { formatStep, gridOver } from "../../model/time";
import { Panel } from "../../ui/Panel";
import { Legend, Timeline } from "../../ui/Timeline";
import { useQuery } from "../../ui/useQuery";
import { formatterFor, stepNote, type ViewProps } from "../context";
import { FlamePanel } from "../FlamePanel";
import { Aggregates } from "./Aggregates";
import { Facts } from "./Facts";
import { GcStatistics } from "./GcStatistics";
import { MissingEvents } from "./MissingEvents";

const HEAP_LINES = { "before GC": HEAP_BEFORE, "after GC": HEAP_AFTER, committed: HEAP_COMMITTED };

async function fetchHeap({ selection, inventory }: ViewProps, signal: AbortSignal): Promise<Chart> {
  const lines = Object.entries(HEAP_LINES).map(async ([name, id]) => {
    const chart = await fetchChart({ ...selection, metric: describeMetric(id, inventory.catalog) }, "", signal);
    return chart.lines.map((line) => ({ ...line, name }));
  });
  return { grid: gridOver(selection.range), lines: (await Promise.all(lines)).flat() };
}

function Charts(props: ViewProps) {
  const { selection, update } = props;
  const pauses = useQuery((signal) => fetchChart(selection, "gc_name", signal), [selection]);
  const heap = useQuery((signal) => fetchHeap(props, signal), [selection]);
  const show = (chart: Chart, unit: string, shape: "stacked" | "lines", event: string) =>
    chart.lines.length === 0 ? (
      <MissingEvents events={[event]} />
    ) : (
      <>
        <Timeline chart={chart} unit={unit} shape={shape} height={170} onDrag={(range) => update(showRange(range))} />
        <Legend chart={chart} />
      </>
    );
  return (
    <div class="pair">
      <Panel title="Pauses" note={stepNote(selection)} query={pauses}>
        {(chart) => show(chart, "nanoseconds", "stacked", "GCPhasePause")}
      </Panel>
      <Panel title="Heap" note={`average per ${formatStep(gridOver(selection.range).step)}`} query={heap}>
        {(chart) => show(chart, "decbytes", "lines", "GCHeapSummary")}
      </Panel>
    </div>
  );
}

function NotAJvm({ service }: { service: string }) {
  return (
    <div class="card">
      <h1>No JVM events</h1>
      <p>
        <span class="code">{service}</span> has sent no Java Flight Recorder data. Record with the JDK's{" "}
        <code>profile</code> settings, which enable <code>jdk.GCPhasePause</code>, <code>jdk.GCHeapSummary</code> and
        the other events that this view shows, and upload the file:
      </p>
      <pre>java -XX:StartFlightRecording=settings=profile,filename=app.jfr …</pre>
    </div>
  );
}

/** `selection` is of the pause metric. */
export function Jvm(props: ViewProps) {
  const { state, update, selection, inventory } = props;
  const formats = useMemo(() => ({ value: formatterFor(selection.metric) }), [selection.metric]);
  if (!inventory.services.get(state.service)?.some(isJvmMetric)) return <NotAJvm service={state.service} />;
  return (
    <>
      <Charts {...props} />
      <FlamePanel
        title="Pause phases"
        note="collector, cause, then phases"
        empty={<MissingEvents events={["GCPhasePause", "GCPhasePauseLevel1", "GCPhasePauseLevel2"]} />}
        load={(path, signal) => fetchTree(selection, path, signal)}
        inputs={[selection]}
        formats={formats}
        state={state}
        update={update}
      />
      <GcStatistics {...props} />
      <div class="tiles">
        {SECTIONS.map((section) => (
          <Aggregates key={section.title} section={section} {...props} />
        ))}
      </div>
      <Facts {...props} />
    </>
  );
}
