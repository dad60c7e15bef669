import type { VNode } from "preact";
import type { BadRecord, Job } from "../api";
import { jobPath } from "../client";
import { Card } from "../common/Card";
import { Loaded } from "../common/Loaded";
import { Placeholder } from "../common/Placeholder";
import { type Column, Table } from "../common/Table";
import { Time } from "../common/Time";
import { plural, UNKNOWN } from "../format";
import { usePoll } from "../poll";

const COLUMNS: Column<BadRecord>[] = [
  { title: "Time", cell: (it) => <Time time={it.time} /> },
  { title: "Worker", class: "wide", cell: (it) => it.worker ?? UNKNOWN },
  { title: "Record", class: "grow", cell: (it) => <samp>{it.text}</samp> },
];

export function BadRecords({ job }: { job: Job }): VNode {
  const poll = usePoll<BadRecord[]>(`${jobPath(job)}/bad-records`);
  const skipped = job.records?.skipped ?? 0;
  return (
    <Card title="Bad records" aside={skipped > 0 && `The job has skipped ${plural(skipped, "record")} in all`}>
      <Loaded poll={poll} what="the bad records">
        {(records) =>
          records.length === 0 ? (
            <Placeholder title="No bad records in the workers' recent logs" />
          ) : (
            <Table label="Bad records" columns={COLUMNS} rows={records} rowKey={(_, index) => index} />
          )
        }
      </Loaded>
    </Card>
  );
}
