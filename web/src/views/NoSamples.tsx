import { fetchLatestRange } from "../api/series";
import { showRange } from "../model/state";
import { formatRange, padded } from "../model/time";
import { useQuery } from "../ui/useQuery";
import type { ViewProps } from "./context";

/** Says that a selection is empty, and offers the way to its data if that lies at another time. */
export function NoSamples({ selection, inventory, update }: ViewProps) {
  const everything = { ...selection, range: padded(inventory.extent) };
  const { data: latest } = useQuery((signal) => fetchLatestRange(everything, signal), [everything]);
  return (
    <div class="empty">
      <p>No samples match in this time range.</p>
      {latest && (
        <button type="button" onClick={() => update(showRange(latest))}>
          Show the latest data: {formatRange(latest)}
        </button>
      )}
    </div>
  );
}
