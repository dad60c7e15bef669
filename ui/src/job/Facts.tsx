import type { ComponentChildren, VNode } from "preact";
import type { Job } from "../api";
import { Time } from "../common/Time";
import { compact, count } from "../format";

/** The job's figures. Those that it does not have are left out. */
export function Facts({ job }: { job: Job }): VNode {
  const { records } = job;
  const facts: [name: string, value: ComponentChildren, detail?: string | null][] = [
    ["Phase", job.phase],
    ["Attempt", count(job.attempt)],
    ["Workers", `${job.workers} of ${job.parallelism}`],
    ["Restarts", count(job.restarts), job.strategy],
    ["Rows/s", job.rowsPerSecond != null && compact(job.rowsPerSecond)],
    ["Lag", job.lag != null && compact(job.lag), `${count(job.lag)} records`],
    ["Checkpoint", job.hasCheckpointing ? <Time time={job.lastCheckpointTime} ago /> : "Off"],
    ["Read", records && compact(records.read), `${count(records?.read)} records`],
    ["Written", records && compact(records.written), `${count(records?.written)} rows`],
    ["Skipped", !!records?.skipped && compact(records.skipped), `${count(records?.skipped)} bad records`],
    ["Late", !!records?.late && compact(records.late), `${count(records?.late)} rows`],
  ];
  return (
    <dl class="facts">
      {facts.map(
        ([name, value, detail]) =>
          value && (
            <div key={name} title={detail ?? undefined}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
