import type { VNode } from "preact";
import type { Job, Worker } from "../api";
import { jobPath } from "../client";
import { Card } from "../common/Card";
import { Loaded } from "../common/Loaded";
import { Placeholder } from "../common/Placeholder";
import { type Column, Table } from "../common/Table";
import { UNKNOWN } from "../format";
import { usePoll } from "../poll";
import { jobLink } from "../route";

export function Workers({ job }: { job: Job }): VNode {
  const poll = usePoll<Worker[]>(`${jobPath(job)}/workers`);
  const columns: Column<Worker>[] = [
    { title: "Worker", cell: (it) => it.index },
    { title: "Attempt", cell: (it) => it.attempt },
    { title: "Name", cell: (it) => it.name },
    { title: "Node", class: "wide", cell: (it) => it.node ?? UNKNOWN },
    { title: "State", class: "grow", cell: (it) => it.state },
    { title: "Log", cell: (it) => <a href={`${jobLink(job, "logs")}?worker=${it.index}`}>Show log</a> },
  ];
  return (
    <Card title="Workers">
      <Loaded poll={poll} what="the workers">
        {(workers) =>
          workers.length === 0 ? (
            <Placeholder title="The job has no workers now" />
          ) : (
            <Table label="Workers" columns={columns} rows={workers} rowKey={(it) => it.name} />
          )
        }
      </Loaded>
    </Card>
  );
}
