import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Action, Job, Savepoint } from "../api";
import { jobPath } from "../client";
import { clock } from "../format";
import { usePoll } from "../poll";

type Restore = Extract<Action, { action: "restore" }>;
type Point = Pick<Restore, "checkpoint" | "savepoint" | "empty">;

const key = ({ checkpoint, savepoint, empty }: Point): string => JSON.stringify({ checkpoint, savepoint, empty });

interface Props {
  job: Job;
  action: Restore;
  isChosen: boolean;
  onChange: (action: Restore) => void;
}

export function RestoreFields({ job, action, isChosen, onChange }: Props): VNode {
  // As of the dialog's opening, since a list that moves cannot be chosen from.
  const [checkpoints] = useState(() => job.checkpoints.toReversed());
  const savepoints = usePoll<Savepoint[]>(`${jobPath(job)}/savepoints`, { once: true }).data ?? [];
  const names = new Set(savepoints.filter((it) => it.ready).map((it) => it.name));
  if (action.savepoint) names.add(action.savepoint);
  function choose(value: string): void {
    const point = JSON.parse(value) as Point;
    onChange({ action: "restore", ...point, allowDataLoss: point.empty ? undefined : action.allowDataLoss });
  }
  return (
    <>
      <label class="field">
        Restore from
        <select value={isChosen ? key(action) : ""} onChange={(event) => choose(event.currentTarget.value)}>
          <option value="" disabled>
            Choose…
          </option>
          {[...names].map((savepoint) => (
            <option key={savepoint} value={key({ savepoint })}>
              Savepoint {savepoint}
            </option>
          ))}
          <option value={key({})}>The newest checkpoint</option>
          {checkpoints.map(({ id, time }) => (
            <option key={id} value={key({ checkpoint: id })}>
              Checkpoint {id}, of {clock(time)}
            </option>
          ))}
          <option value={key({ empty: true })}>Nothing: start from the beginning</option>
        </select>
      </label>
      {action.checkpoint != null && job.phase === "Running" && (
        <p class="muted">
          A running job replaces its old checkpoints. Suspend it first to be sure that this one stays.
        </p>
      )}
      <label class="choice">
        <input
          type="checkbox"
          disabled={!isChosen || action.empty}
          checked={action.allowDataLoss ?? false}
          onChange={(event) => onChange({ ...action, allowDataLoss: event.currentTarget.checked })}
        />
        Allow data loss, if input is gone or steps have changed
      </label>
    </>
  );
}
