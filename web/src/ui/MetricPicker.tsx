import type { Metric } from "../model/metrics";

interface Props {
  metric: Metric;
  metrics: Metric[];
  onChange: (id: string) => void;
}

export function MetricPicker({ metric, metrics, onChange }: Props) {
  const offered = metrics.some(({ id }) => id === metric.id) ? metrics : [metric, ...metrics];
  const groups = [...new Set(offered.map(({ group }) => group))];
  // Two profilers can send the same type under different IDs.
  const titleOf = ({ id, title, group }: Metric): string =>
    offered.some((other) => other.id !== id && other.title === title && other.group === group)
      ? id
      : `${group} · ${title}`;
  return (
    <label class="field">
      <span>Metric</span>
      <select aria-label="Metric" value={metric.id} onChange={(event) => onChange(event.currentTarget.value)}>
        {groups.map((name) => (
          <optgroup key={name} label={name}>
            {offered
              .filter(({ group }) => group === name)
              .map((option) => (
                <option key={option.id} value={option.id} title={option.description}>
                  {titleOf(option)}
                </option>
              ))}
          </optgroup>
        ))}
      </select>
    </label>
  );
}
