import { useEffect, useMemo } from "preact/hooks";
import type { Inventory } from "../api/metadata";
import { PAUSE } from "../model/jvm";
import { defaultMetric, describeMetric } from "../model/metrics";
import { equal } from "../model/selector";
import type { State } from "../model/state";
import { HOUR, padded, parseInstant } from "../model/time";
import { Filters } from "../ui/Filters";
import { MetricPicker } from "../ui/MetricPicker";
import { RangePicker } from "../ui/RangePicker";
import { Select } from "../ui/Select";
import type { Update } from "../ui/useUrlState";
import { Compare } from "./Compare";
import { Explore } from "./Explore";
import { Jvm } from "./jvm/Jvm";

const VIEW_COMPONENTS = { explore: Explore, compare: Compare, jvm: Jvm };

/** What the address leaves open: the first service, its most telling metric, and the last hour that has data. */
function choicesFor(
  state: State,
  { services, extent }: Inventory,
): Pick<State, "service" | "metric" | "from" | "until"> {
  const service = state.service || ([...services.keys()][0] ?? "");
  const metric = state.metric || defaultMetric(services.get(service) ?? []);
  if (state.from) return { service, metric, from: state.from, until: state.until || "now" };
  if (extent.until > Date.now() - HOUR) return { service, metric, from: "now-1h", until: "now" };
  const { from, until } = padded({ from: Math.max(extent.from, extent.until - HOUR), until: extent.until });
  return { service, metric, from: String(from), until: String(until) };
}

interface Props {
  state: State;
  update: Update;
  inventory: Inventory;
  onRefresh: () => void;
}

/** The controls that all views share, above the chosen view. */
export function Workspace({ state: given, update, inventory, onRefresh }: Props) {
  const { service, metric: metricId, from, until } = choicesFor(given, inventory);
  const state = { ...given, service, metric: metricId, from, until };
  const complete = Boolean(given.service && given.metric && given.from);
  useEffect(() => {
    if (!complete) update({ service, metric: metricId, from, until }, "replace");
  }, [complete, service, metricId, from, until, update]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: a refresh brings a new inventory, and "now" moves with it
  const range = useMemo(() => {
    const now = Date.now();
    return { from: parseInstant(from, now) ?? now - HOUR, until: parseInstant(until, now) ?? now };
  }, [from, until, inventory]);
  const jvm = state.view === "jvm";
  const metric = useMemo(() => describeMetric(jvm ? PAUSE : metricId, inventory.catalog), [jvm, metricId, inventory]);
  const filters = jvm ? state.filters.filter(({ name }) => !name.startsWith("__")) : state.filters;
  const selection = { metric, matchers: [equal("service_name", service), ...filters], range };

  function pickService(next: string): void {
    const kept = inventory.services.get(next)?.includes(metricId) ? metricId : "";
    update({ service: next, metric: kept, filters: [], baseService: "", baseFilters: [], zoom: [], function: "" });
  }

  const View = VIEW_COMPONENTS[state.view];
  return (
    <>
      <div class="toolbar">
        <Select label="Service" value={service} options={[...inventory.services.keys()]} onChange={pickService} />
        {!jvm && (
          <MetricPicker
            metric={metric}
            metrics={(inventory.services.get(service) ?? []).map((id) => describeMetric(id, inventory.catalog))}
            onChange={(id) => update({ metric: id, zoom: [] })}
          />
        )}
        {state.view !== "compare" && (
          <Filters
            selection={selection}
            filters={filters}
            bySample={!jvm}
            onChange={(next) => update({ filters: next })}
          />
        )}
        <span class="spacer" />
        <RangePicker from={from} range={range} extent={inventory.extent} update={update} />
        <button type="button" onClick={onRefresh}>
          Refresh
        </button>
      </div>
      <View key={metric.id} state={state} update={update} inventory={inventory} selection={selection} />
    </>
  );
}
