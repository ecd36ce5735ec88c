import { useState } from "preact/hooks";
import { showRange } from "../model/state";
import { formatRange, localIso, padded, type Range } from "../model/time";
import { Menu } from "./Menu";
import type { Update } from "./useUrlState";

const PRESETS = new Map([
  ["now-5m", "Last 5 minutes"],
  ["now-15m", "Last 15 minutes"],
  ["now-1h", "Last hour"],
  ["now-6h", "Last 6 hours"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
]);

function RangeForm({ range, onPick }: { range: Range; onPick: (range: Range) => void }) {
  const [from, setFrom] = useState(localIso(range.from));
  const [until, setUntil] = useState(localIso(range.until));
  const input = { type: "datetime-local", step: 1, required: true };
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        onPick({ from: Math.max(1, Date.parse(from)), until: Date.parse(until) });
      }}
    >
      <label>
        From <input {...input} value={from} onInput={(event) => setFrom(event.currentTarget.value)} />
      </label>
      <label>
        Until <input {...input} value={until} min={from} onInput={(event) => setUntil(event.currentTarget.value)} />
      </label>
      <button type="submit" class="primary">
        Apply
      </button>
    </form>
  );
}

interface Props {
  /** The start as the address spells it, which tells a preset from a fixed range. */
  from: string;
  range: Range;
  extent: Range;
  update: Update;
}

export function RangePicker({ from, range, extent, update }: Props) {
  const half = Math.ceil((range.until - range.from) / 2);
  const wider = { from: Math.max(1, range.from - half), until: range.until + half };
  return (
    <>
      <Menu label={`${PRESETS.get(from) ?? formatRange(range)} ▾`} name="Time range" align="right">
        {(close) => {
          const pick = (picked: Parameters<typeof showRange>[0]) => {
            update(showRange(picked));
            close();
          };
          return (
            <div class="range-picker">
              <div class="choices">
                {[...PRESETS].map(([start, title]) => (
                  <button type="button" key={start} onClick={() => pick({ from: start, until: "now" })}>
                    {title}
                  </button>
                ))}
                <button type="button" onClick={() => pick(padded(extent))}>
                  All data
                </button>
              </div>
              <RangeForm range={range} onPick={pick} />
            </div>
          );
        }}
      </Menu>
      <button type="button" title="Show twice as long a range" onClick={() => update(showRange(wider))}>
        Widen
      </button>
    </>
  );
}
