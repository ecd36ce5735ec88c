interface Props {
  label: string;
  value: string;
  options: string[];
  titleOf?: (option: string) => string;
  onChange: (value: string) => void;
}

/** A labelled choice. A value from the address that is not on offer still shows. */
export function Select({ label, value, options, titleOf = String, onChange }: Props) {
  return (
    <label class="field">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {[...new Set([...options, value])].map((option) => (
          <option key={option} value={option}>
            {titleOf(option)}
          </option>
        ))}
      </select>
    </label>
  );
}
