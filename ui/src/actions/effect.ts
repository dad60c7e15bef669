import type { Action, Job } from "../api";

export interface Effect {
  /** What will be lost or repeated. */
  text: string;
  isHarmful: boolean;
}

export function effect(action: Action, job: Job): Effect {
  const safe = (text: string): Effect => ({ text, isHarmful: false });
  const harmful = (text: string): Effect => ({ text, isHarmful: true });
  if (action.action === "savepoint") return safe("Nothing is lost or repeated, and the job is not interrupted.");
  if (action.action === "restore") {
    if (action.empty)
      return harmful("All of the job's state is lost, and the output of what it reads again is repeated.");
    const since = "The state that the job has built since then is lost, and the output since then is repeated.";
    const allowed = "Input that is gone, and the state of steps that changed, are lost for good.";
    const losses = [(action.checkpoint != null || action.savepoint) && since, action.allowDataLoss && allowed];
    if (losses.some(Boolean)) return harmful(losses.filter(Boolean).join(" "));
  }
  if (job.hasPendingRestore && (action.action === "resume" || action.action === "restart")) {
    return harmful("A restore is waiting. It replaces the job's state, and output may be repeated.");
  }
  if (!job.hasCheckpointing) {
    return harmful("This job takes no checkpoints, so its state is lost and it may repeat work when it starts again.");
  }
  if (action.action === "resume" || action.action === "restore" || job.phase !== "Running") {
    return safe("Nothing is lost. The next attempt redoes any work since the newest checkpoint.");
  }
  return safe("Nothing is lost. If the last checkpoint fails, the job redoes the work since the one before.");
}
