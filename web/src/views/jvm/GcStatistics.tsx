import { fetchGcStats, type GcFigure, type GcFigures } from "../../api/aggregates";
import { formatNumber, formatShare, formatValue } from "../../model/units";
import { Panel } from "../../ui/Panel";
import { useQuery } from "../../ui/useQuery";
import type { ViewProps } from "../context";
import { MissingEvents } from "./MissingEvents";

const megabytes = (value: number): string => formatValue(value * 1e6, "decbytes");
const perSecond = (value: number): string => `${megabytes(value)}/s`;

const COLUMNS: [field: GcFigure, title: string, meaning: string, format: (value: number) => string][] = [
  ["heap_size_mb", "Mean heap", "Used heap, averaged over time", megabytes],
  ["heap_allocated_mb", "Allocated", "The sum of the heap's rises", megabytes],
  ["heap_allocation_rate", "Allocation rate", "Allocated, over the time covered", perSecond],
  ["heap_utilization", "Utilization", "Heap after a collection, as a share of the heap before it", formatShare],
  ["gc_running_dur", "GC CPU", "CPU time spent in pauses", (value) => formatValue(value, "nanoseconds")],
  ["gc_running_rate", "GC cores", "GC CPU, over the time covered", formatNumber],
  ["gc_running_efficiency", "Efficiency", "Live data handled per second of GC CPU", perSecond],
];

function Row({ name, figures }: { name: string; figures: GcFigures }) {
  return (
    <tr>
      <td class="code">{name}</td>
      {COLUMNS.map(([field, , , format]) => {
        const value = figures[field];
        return <td key={field}>{value === undefined ? "–" : format(value)}</td>;
      })}
    </tr>
  );
}

export function GcStatistics({ selection: { matchers, range } }: ViewProps) {
  const query = useQuery((signal) => fetchGcStats(matchers, range, signal), [matchers, range]);
  const lacksCpu = query.data?.processes?.some((row) => row.gc_running_dur === undefined);
  const note = lacksCpu ? "GC CPU needs jdk.GCCPUTime#enabled=true, and G1, Parallel or Serial" : "";
  return (
    <Panel title="GC statistics" note={note} query={query}>
      {({ processes = [], ...all }) =>
        processes.length === 0 ? (
          <MissingEvents events={["GCHeapSummary"]} />
        ) : (
          <div class="scroll">
            <table class="data">
              <thead>
                <tr>
                  <th>JVM</th>
                  {COLUMNS.map(([field, title, meaning]) => (
                    <th key={field} title={meaning}>
                      {title}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {processes.length > 1 && <Row name="All" figures={all} />}
                {processes.map(({ process, ...figures }) => {
                  const name = `${process?.pid === undefined ? "" : `pid ${process.pid} · `}${process?.name ?? ""}`;
                  return <Row key={name} name={name} figures={figures} />;
                })}
              </tbody>
            </table>
          </div>
        )
      }
    </Panel>
  );
}
