/** Label matchers and their text, which is the same in a selector and in the page's address. */

export const OPERATORS = ["=", "!=", "=~", "!~"] as const;
export type Operator = (typeof OPERATORS)[number];

export interface Matcher {
  name: string;
  op: Operator;
  value: string;
}

export const THREAD = "__thread__";
/** The filter bar treats span and trace IDs as labels, though the server takes them beside the selector. */
export const SPAN = "__span__";
export const TRACE = "__trace__";

const SAMPLE_FILTER_TITLES = new Map([
  [THREAD, "thread"],
  [SPAN, "span ID"],
  [TRACE, "trace ID"],
]);
export const SAMPLE_FILTERS = [...SAMPLE_FILTER_TITLES.keys()];

export function labelTitle(name: string): string {
  return SAMPLE_FILTER_TITLES.get(name) ?? name;
}

export function equal(name: string, value: string): Matcher {
  return { name, op: "=", value };
}

export function isIdFilter(name: string): boolean {
  return name === SPAN || name === TRACE;
}

/** Every escape that JSON writes is also one of the selector grammar. */
export function formatMatcher({ name, op, value }: Matcher): string {
  return `${/^[A-Za-z_]\w*$/.test(name) ? name : JSON.stringify(name)}${op}${JSON.stringify(value)}`;
}

/** Reads what `formatMatcher` wrote. */
export function parseMatcher(text: string): Matcher | undefined {
  const [, name, op, value] = /^(\w+|"(?:[^"\\]|\\.)*")(=~|!~|!=|=)(".*")$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) return undefined;
  try {
    return { name: name.startsWith('"') ? JSON.parse(name) : name, op: op as Operator, value: JSON.parse(value) };
  } catch {
    return undefined;
  }
}

export function formatSelector(matchers: Matcher[]): string {
  const labels = matchers.filter((matcher) => !isIdFilter(matcher.name));
  return `{${labels.map(formatMatcher).join(",")}}`;
}

export function valuesOf(matchers: Matcher[], name: string): string[] {
  return matchers.filter((matcher) => matcher.name === name).map((matcher) => matcher.value);
}
