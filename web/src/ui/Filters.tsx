import { useEffect, useId, useRef, useState } from "preact/hooks";
import { fetchLabelNames, fetchLabelValues } from "../api/metadata";
import type { Selection } from "../api/selection";
import {
  formatMatcher,
  isIdFilter,
  labelTitle,
  type Matcher,
  OPERATORS,
  type Operator,
  SAMPLE_FILTERS,
} from "../model/selector";
import { Menu } from "./Menu";
import { ErrorMessage } from "./Panel";
import { Select } from "./Select";
import { useQuery } from "./useQuery";

const MAX_COMPLETIONS = 200;

interface FormProps {
  selection: Selection;
  names: string[];
  onAdd: (matcher: Matcher) => void;
}

function FilterForm({ selection, names, onAdd }: FormProps) {
  const [name, setName] = useState(names[0] ?? "");
  const [op, setOp] = useState<Operator>("=");
  const [value, setValue] = useState("");
  const form = useRef<HTMLFormElement>(null);
  const listId = useId();
  const byId = isIdFilter(name);
  const values = useQuery(async (signal) => (byId ? [] : fetchLabelValues(selection, name, signal)), [selection, name]);
  const completions = values.data?.filter((candidate) => candidate.toLowerCase().includes(value.toLowerCase())) ?? [];
  useEffect(() => form.current?.querySelector("select")?.focus(), []);

  return (
    <form
      class="row"
      ref={form}
      onSubmit={(event) => {
        event.preventDefault();
        onAdd(byId ? { name, op: "=", value: value.trim() } : { name, op, value });
      }}
    >
      <Select label="Label" value={name} options={names} titleOf={labelTitle} onChange={setName} />
      {!byId && (
        <Select label="Match" value={op} options={[...OPERATORS]} onChange={(next) => setOp(next as Operator)} />
      )}
      <input
        aria-label="Value"
        placeholder={byId ? "hex digits" : "value"}
        list={listId}
        value={value}
        onInput={(event) => setValue(event.currentTarget.value)}
      />
      <datalist id={listId}>
        {completions.slice(0, MAX_COMPLETIONS).map((completion) => (
          <option key={completion} value={completion} />
        ))}
      </datalist>
      <button type="submit" class="primary">
        Add
      </button>
    </form>
  );
}

function NewFilter({ selection, bySample, onAdd }: Omit<FormProps, "names"> & { bySample: boolean }) {
  const { data, error } = useQuery((signal) => fetchLabelNames(selection, signal), [selection]);
  if (error !== undefined) return <ErrorMessage error={error} />;
  if (!data) return <span class="muted">Loading…</span>;
  return <FilterForm selection={selection} names={bySample ? [...data, ...SAMPLE_FILTERS] : data} onAdd={onAdd} />;
}

interface Props {
  /** Where completions come from. */
  selection: Selection;
  filters: Matcher[];
  /** Whether to offer thread, span and trace beside the labels. */
  bySample: boolean;
  onChange: (filters: Matcher[]) => void;
}

export function Filters({ selection, filters, bySample, onChange }: Props) {
  return (
    <div class="filters">
      {filters.map((filter) => (
        <span class="chip" key={formatMatcher(filter)}>
          <span class="code">
            {labelTitle(filter.name)} <span class="muted">{filter.op}</span> {filter.value || '""'}
          </span>
          <button
            type="button"
            aria-label={`Remove the filter on ${labelTitle(filter.name)}`}
            onClick={() => onChange(filters.filter((other) => other !== filter))}
          >
            ×
          </button>
        </span>
      ))}
      <Menu label="+ Filter">
        {(close) => (
          <NewFilter
            selection={selection}
            bySample={bySample}
            onAdd={(added) => {
              onChange([...filters.filter((other) => formatMatcher(other) !== formatMatcher(added)), added]);
              close();
            }}
          />
        )}
      </Menu>
    </div>
  );
}
