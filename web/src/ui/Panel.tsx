import type { ComponentChildren } from "preact";
import { messageOf } from "../api/http";
import type { Query } from "./useQuery";

interface Props<T> {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  query: Query<T>;
  class?: string;
  children: (data: T) => ComponentChildren;
}

export function ErrorMessage({ error }: { error: unknown }) {
  return (
    <p class="error" role="alert">
      {messageOf(error)}
    </p>
  );
}

/** A titled box that shows one query: its answer, that it is loading, or the server's reason for refusing it. */
export function Panel<T>({ title, note, tools, query, class: extra = "", children }: Props<T>) {
  const { data, error, loading } = query;
  return (
    <section class={`panel ${extra}`} aria-label={title} aria-busy={loading}>
      <header>
        <h2>{title}</h2>
        <span class="note">{note}</span>
        {tools}
      </header>
      <div class="body">
        {error !== undefined && <ErrorMessage error={error} />}
        {data !== undefined && children(data)}
      </div>
    </section>
  );
}
