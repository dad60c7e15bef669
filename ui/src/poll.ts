import { useEffect, useState } from "preact/hooks";
import { type Failure, request } from "./client";

/** With both `data` and `error`, the data is stale. With neither, it is loading. */
export interface Poll<T> {
  data?: T;
  /** When `data` came. */
  time?: number;
  error?: Failure;
}

const INTERVAL_MS = 2000;

/**
 * Asks for `path` again and again, or with `once` until the first success. The next request waits for the last one's
 * answer, and a hidden tab asks nothing.
 */
export function usePoll<T>(path: string, { once = false } = {}): Poll<T> {
  const [state, setState] = useState<Poll<T> & { path: string }>({ path });
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;
    let kept: Poll<T> = {};

    async function ask(): Promise<void> {
      const { data, error } = await request<T>(path, { signal });
      if (signal.aborted) return;
      if (!error) kept = { data, time: Date.now() };
      else if (error.kind === "forbidden" || error.kind === "notFound") kept = {};
      setState({ path, ...kept, error });
      if (error || !once) timer = setTimeout(askOnceVisible, INTERVAL_MS);
    }

    function askOnceVisible(): void {
      if (document.hidden) document.addEventListener("visibilitychange", askOnceVisible, { once: true, signal });
      else void ask();
    }

    void ask();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [path, once]);
  return state.path === path ? state : {};
}
