import type { VNode } from "preact";
import type { Action, Job, Savepoint } from "../api";
import { jobPath } from "../client";
import { Card } from "../common/Card";
import { Loaded } from "../common/Loaded";
import { Placeholder } from "../common/Placeholder";
import { Sentence } from "../common/Sentence";
import { type Column, Table } from "../common/Table";
import { Time } from "../common/Time";
import { usePoll } from "../poll";

export function Savepoints({ job, onAsk }: { job: Job; onAsk: (action: Action) => void }): VNode {
  const poll = usePoll<Savepoint[]>(`${jobPath(job)}/savepoints`);
  const columns: Column<Savepoint>[] = [
    { title: "Name", cell: (it) => it.name },
    { title: "Created", class: "wide", cell: (it) => <Time time={it.created} /> },
    { title: "State", cell: (it) => (it.ready ? "Ready" : "Not ready") },
    {
      title: "Details",
      class: "grow",
      cell: (it) => <Sentence text={(it.ready ? it.url : null) ?? it.message ?? ""} />,
    },
    {
      title: "Action",
      class: "number",
      cell: ({ name, ready }) => (
        <button
          class="link"
          disabled={!ready}
          aria-label={`Restore savepoint ${name}`}
          onClick={() => onAsk({ action: "restore", savepoint: name })}
        >
          Restore
        </button>
      ),
    },
  ];
  return (
    <Card title="Savepoints">
      <Loaded poll={poll} what="the savepoints">
        {(savepoints) =>
          savepoints.length === 0 ? (
            <Placeholder title="No savepoints">A savepoint is a checkpoint that stays until you delete it.</Placeholder>
          ) : (
            <Table label="Savepoints" columns={columns} rows={savepoints} rowKey={(it) => it.name} />
          )
        }
      </Loaded>
    </Card>
  );
}
