import { fetchAggregates } from "../../api/aggregates";
import type { Section } from "../../model/jvm";
import { describeMetric } from "../../model/metrics";
import { equal } from "../../model/selector";
import { formatValue } from "../../model/units";
import { Panel } from "../../ui/Panel";
import { useQuery } from "../../ui/useQuery";
import type { ViewProps } from "../context";
import { MissingEvents } from "./MissingEvents";

interface Reading {
  title: string;
  metric: string;
  text: string;
}

/** Figures of one metric and event kind share a request, and a metric that the service lacks needs none. */
async function fetchReadings({ state, inventory, selection }: ViewProps, section: Section, signal: AbortSignal) {
  const recorded = inventory.services.get(state.service) ?? [];
  const requests = new Map<string, ReturnType<typeof fetchAggregates>>();
  const readings = section.figures.map(async ([title, id, statistic, kind]): Promise<Reading[]> => {
    if (!recorded.includes(id)) return [];
    const metric = describeMetric(id, inventory.catalog);
    const matchers = kind ? [...selection.matchers, equal("event_kind", kind)] : selection.matchers;
    const request = requests.get(id + kind) ?? fetchAggregates({ ...selection, metric, matchers }, [], signal);
    requests.set(id + kind, request);
    const unit = statistic === "count" ? "count" : metric.unit;
    return (await request).map((all) => ({ title, metric: id, text: formatValue(all[statistic], unit) }));
  });
  return (await Promise.all(readings)).flat();
}

/** One section of figures. Each leads to its metric's timeline and flame graph. */
export function Aggregates({ section, ...props }: ViewProps & { section: Section }) {
  const query = useQuery((signal) => fetchReadings(props, section, signal), [props.selection]);
  return (
    <Panel title={section.title} query={query}>
      {(readings) =>
        readings.length === 0 ? (
          <MissingEvents events={section.events} />
        ) : (
          <table class="data">
            <tbody>
              {readings.map(({ title, metric, text }) => (
                <tr key={title}>
                  <td>
                    <button
                      type="button"
                      class="plain"
                      onClick={() => props.update({ view: "explore", metric, zoom: [] })}
                    >
                      {title}
                    </button>
                  </td>
                  <td>{text}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )
      }
    </Panel>
  );
}
