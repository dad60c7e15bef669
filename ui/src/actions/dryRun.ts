import { useEffect, useState } from "preact/hooks";
import type { Action, ActionResult, Job } from "../api";
import { act, type Answer } from "../client";

const TYPING_PAUSE_MS = 200;

/** The latest dry run, and whether it is of this very action. An older one stays in view, so that nothing jumps. */
export function useDryRun(job: Job, action: Action | undefined): [Answer<ActionResult> | undefined, boolean] {
  const [last, setLast] = useState<{ action: Action; answer: Answer<ActionResult> }>();
  useEffect(() => {
    if (!action) return;
    let isWanted = true;
    const ask = async (): Promise<void> => {
      const answer = await act(job, action, { dryRun: true });
      if (isWanted) setLast({ action, answer });
    };
    const timer = setTimeout(() => void ask(), last ? TYPING_PAUSE_MS : 0);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [action]);
  return [last?.answer, last?.action === action];
}
