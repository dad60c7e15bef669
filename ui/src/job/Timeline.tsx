import type { VNode } from "preact";
import type { Job, Timeline as Entries, TimelineEntry } from "../api";
import { jobPath } from "../client";
import { Card } from "../common/Card";
import { Icon, type IconName } from "../common/Icon";
import { Loaded } from "../common/Loaded";
import { Placeholder } from "../common/Placeholder";
import { Sentence } from "../common/Sentence";
import { Time } from "../common/Time";
import { usePoll } from "../poll";

interface Look {
  tone: string;
  icon: IconName;
}

/** What ends an attempt or undoes a change must not look like what begins one. */
const BY_REASON: Partial<Record<string, Look>> = {
  Suspended: { tone: "idle", icon: "pause" },
  Completed: { tone: "idle", icon: "flag" },
  RestartsExhausted: { tone: "bad", icon: "stop" },
  NoRestartStrategy: { tone: "bad", icon: "stop" },
  EditRefused: { tone: "warn", icon: "edit" },
  RolledBack: { tone: "warn", icon: "edit" },
  RescaleRolledBack: { tone: "warn", icon: "scale" },
};

const BY_KIND: Record<TimelineEntry["kind"], Look> = {
  attempt: { tone: "good", icon: "play" },
  failure: { tone: "bad", icon: "cross" },
  rescale: { tone: "info", icon: "scale" },
  edit: { tone: "info", icon: "edit" },
  other: { tone: "idle", icon: "info" },
};

export function Timeline({ job }: { job: Job }): VNode {
  const poll = usePoll<Entries>(`${jobPath(job)}/timeline`);
  return (
    <Card title="Timeline" aside={<Sentence text={poll.data?.note ?? "Newest first"} />}>
      <Loaded poll={poll} what="the timeline">
        {({ entries }) =>
          entries.length === 0 ? (
            <Placeholder title="Nothing has happened yet" />
          ) : (
            <ol class="timeline">
              {entries.map((entry) => (
                <Entry key={[entry.time, entry.reason, entry.worker, entry.message].join()} entry={entry} />
              ))}
            </ol>
          )
        }
      </Loaded>
    </Card>
  );
}

function Entry({ entry }: { entry: TimelineEntry }): VNode {
  const { tone, icon } = BY_REASON[entry.reason] ?? BY_KIND[entry.kind];
  const place = [entry.attempt != null && `attempt ${entry.attempt}`, entry.worker != null && `worker ${entry.worker}`];
  return (
    <li class={tone}>
      <Time time={entry.time} />
      <Icon name={icon} />
      <div>
        <div class="toolbar">
          <strong>{entry.reason}</strong>
          {entry.isFirstCause && <span class="badge">First cause</span>}
          <span class="muted">{place.filter(Boolean).join(", ")}</span>
        </div>
        <p class="message">
          <Sentence text={entry.message} />
        </p>
        {entry.log && (
          <details open={entry.isFirstCause}>
            <summary>The end of the log</summary>
            <pre class="from-end">{entry.log}</pre>
          </details>
        )}
      </div>
    </li>
  );
}
