import type { VNode } from "preact";
import type { Action, Job } from "../api";
import { HealthBadge } from "../common/Health";
import { Sentence } from "../common/Sentence";
import { Time } from "../common/Time";
import { jobLink } from "../route";

export function Header({ job, onAsk }: { job: Job; onAsk: (action: Action) => void }): VNode {
  return (
    <header class="job-header">
      <div class="title">
        <h1>{job.name}</h1>
        <HealthBadge health={job.health} />
      </div>
      <div class="toolbar" role="group" aria-label="Actions">
        <button onClick={() => onAsk({ action: job.suspended ? "resume" : "suspend" })}>
          {job.suspended ? "Resume" : "Suspend"}
        </button>
        <button onClick={() => onAsk({ action: "restart" })}>Restart</button>
        <button onClick={() => onAsk({ action: "savepoint" })}>Savepoint</button>
        <button onClick={() => onAsk({ action: "restore" })}>Restore</button>
      </div>
      <p class="message">
        <Sentence text={job.message} />{" "}
        {job.nextRestartTime && (
          <>
            · next restart <Time time={job.nextRestartTime} ago />
          </>
        )}
        {job.phase === "Failed" && (
          <>
            · <a href={jobLink(job, "timeline")}>See the first cause</a>
          </>
        )}
      </p>
    </header>
  );
}
