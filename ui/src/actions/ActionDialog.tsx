import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Action, Job } from "../api";
import { act, type Failure } from "../client";
import { Icon } from "../common/Icon";
import { Sentence } from "../common/Sentence";
import { clock } from "../format";
import { Command } from "./Command";
import { useDryRun } from "./dryRun";
import { effect } from "./effect";
import { RestoreFields } from "./RestoreFields";

const VERBS: Record<Action["action"], [title: string, button: string]> = {
  suspend: ["Suspend", "Suspend"],
  resume: ["Resume", "Resume"],
  restart: ["Restart", "Restart"],
  savepoint: ["Take a savepoint of", "Take savepoint"],
  restore: ["Restore", "Restore"],
};

interface Props {
  job: Job;
  initial: Action;
  onDone: (message: string) => void;
  onClose: () => void;
}

/** Confirms an action. Only what the server has just described in a dry run can be confirmed. */
export function ActionDialog({ job, initial, onDone, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [action, setAction] = useState(initial);
  const [sent, setSent] = useState<{ action: Action; error?: Failure }>();
  // A restore that names nothing means the newest checkpoint, but only once the user has picked that.
  const isChosen = action !== initial || action.action !== "restore" || "checkpoint" in action || "savepoint" in action;
  const [plan, isCurrent] = useDryRun(job, isChosen ? action : undefined);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const isSending = sent !== undefined && !sent.error;
  const canConfirm = isCurrent && plan?.data !== undefined && !isSending;
  async function confirm(event: Event): Promise<void> {
    event.preventDefault();
    if (!canConfirm) return;
    setSent({ action });
    const { data, error } = await act(job, action);
    const doubt = "No answer came, so the request may or may not stand. Look at the job before you try again.";
    if (error) setSent({ action, error: error.kind === "offline" ? { ...error, message: doubt } : error });
    // After the dialog is closed, its own notice can no longer tell the outcome.
    if (data || !dialog.current?.open)
      onDone(data ? `Requested at ${clock(Date.now())}: ${data.message}` : error.message);
    if (data) dialog.current?.close();
  }

  const [title, button] = VERBS[action.action];
  const { text, isHarmful } = effect(action, job);
  const error = (sent?.action === action ? sent.error : undefined) ?? plan?.error;
  return (
    <dialog ref={dialog} aria-labelledby="dialog-title" onClose={onClose}>
      <form class="stack" onSubmit={(event) => void confirm(event)}>
        <h2 id="dialog-title">
          {title} {job.name}?
        </h2>
        {action.action === "savepoint" && (
          <label class="field">
            Name
            <input
              placeholder="Optional"
              spellcheck={false}
              onInput={(event) => setAction({ ...action, name: event.currentTarget.value.trim() || undefined })}
            />
          </label>
        )}
        {action.action === "restore" && (
          <RestoreFields job={job} action={action} isChosen={isChosen} onChange={setAction} />
        )}
        {isChosen && !plan && <p class="muted">Checking…</p>}
        {plan?.data && (
          <>
            <p>
              <Sentence text={plan.data.message} />
            </p>
            <p class={isHarmful ? "notice warn" : "notice info"}>
              <Icon name={isHarmful ? "warning" : "info"} />
              {text}
            </p>
            {plan.data.command && <Command text={plan.data.command} />}
          </>
        )}
        {error && (
          <p class="notice bad" role="alert">
            <Icon name={error.kind === "forbidden" ? "lock" : "stop"} />
            <span>
              <Sentence text={error.message} />
            </span>
          </p>
        )}
        <div class="toolbar">
          <button type="button" class="push" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={isHarmful ? "primary harmful" : "primary"} disabled={!canConfirm}>
            {button}
          </button>
        </div>
      </form>
    </dialog>
  );
}
