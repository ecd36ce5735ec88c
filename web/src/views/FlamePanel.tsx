import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { FlameGraph } from "../flame/FlameGraph";
import type { Formats } from "../flame/FrameDetails";
import { type FlameTree, follow, isEmpty, matchedTotal } from "../flame/tree";
import type { State } from "../model/state";
import { formatShare } from "../model/units";
import { Panel } from "../ui/Panel";
import { useQuery } from "../ui/useQuery";
import type { Update } from "../ui/useUrlState";
import { searchFor } from "./context";

interface Props {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  /** Shown when there are no samples. */
  empty: ComponentChildren;
  load: (path: string[], signal: AbortSignal) => Promise<FlameTree>;
  /** Everything that `load` depends on. */
  inputs: unknown[];
  formats: Formats;
  state: State;
  update: Update;
}

function SearchBox({ value, update }: { value: string; update: Update }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== "/" || (event.target as Element).matches("input, select")) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <input
      ref={input}
      type="search"
      aria-label="Search functions"
      placeholder="Search functions  /"
      value={value}
      onInput={(event) => update({ search: event.currentTarget.value }, "replace")}
    />
  );
}

/** A zoom shows at once from the whole graph, and gains its detail when the subtree arrives. */
export function FlamePanel({ title, note, tools, empty, load, inputs, formats, state, update }: Props) {
  const { zoom, search } = state;
  const whole = useQuery((signal) => load([], signal), inputs);
  const part = useQuery(async (signal) => (zoom.length > 0 ? load(zoom, signal) : undefined), [inputs, zoom]);
  const tree = !part.loading && part.data && !isEmpty(part.data) ? part.data : whole.data;
  const focus = tree && follow(tree, zoom);
  const matches = useMemo(() => searchFor(search), [search]);
  const matched = useMemo(
    () => focus?.total && matches && matchedTotal(focus, matches) / focus.total,
    [focus, matches],
  );

  return (
    <Panel
      title={title}
      class="flame-panel"
      note={matches && matched !== undefined ? `${formatShare(matched)} matches` : note}
      query={{ data: whole.data, error: whole.error ?? part.error, loading: whole.loading || part.loading }}
      tools={
        <>
          {zoom.length > 0 && (
            <button type="button" onClick={() => update({ zoom: [] })}>
              Reset zoom
            </button>
          )}
          <SearchBox value={search} update={update} />
          {tools}
        </>
      }
    >
      {(data) =>
        tree && focus && !isEmpty(data) ? (
          <FlameGraph
            tree={tree}
            whole={data.root}
            focus={focus}
            formats={formats}
            matches={matches}
            onZoom={(path) => update({ zoom: path })}
          />
        ) : (
          empty
        )
      }
    </Panel>
  );
}
