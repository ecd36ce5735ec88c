import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";

export interface Query<T> {
  /** The last answer, which stays while the next one loads so that the page does not flicker. */
  data: T | undefined;
  error: unknown;
  loading: boolean;
}

/** Changes when everything should be fetched again: on refresh, after an upload, and with new credentials. */
export const EpochContext = createContext(0);

/** Runs `load` whenever `inputs` differ by value, and cancels a request whose answer is no longer wanted. */
export function useQuery<T>(load: (signal: AbortSignal) => Promise<T>, inputs: unknown[]): Query<T> {
  const key = JSON.stringify([useContext(EpochContext), inputs]);
  const [result, setResult] = useState<{ key?: string; data?: T; error?: unknown }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for everything that `load` reads
  useEffect(() => {
    const controller = new AbortController();
    load(controller.signal).then(
      (data) => controller.signal.aborted || setResult({ key, data }),
      (error: unknown) => controller.signal.aborted || setResult({ key, error }),
    );
    return () => controller.abort();
  }, [key]);
  const loading = result.key !== key;
  return { data: result.data, error: loading ? undefined : result.error, loading };
}
