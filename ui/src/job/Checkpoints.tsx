import type { VNode } from "preact";
import type { Action, Checkpoint, Job } from "../api";
import { Card } from "../common/Card";
import { Placeholder } from "../common/Placeholder";
import { type Column, Table } from "../common/Table";
import { Time } from "../common/Time";
import { bytes, millis } from "../format";

export function Checkpoints({ job, onAsk }: { job: Job; onAsk: (action: Action) => void }): VNode {
  const columns: Column<Checkpoint>[] = [
    { title: "ID", cell: (it) => it.id },
    { title: "Committed", class: "grow", cell: (it) => <Time time={it.time} /> },
    { title: "Size", class: "number", cell: (it) => bytes(it.bytes) },
    { title: "Duration", class: "number", cell: (it) => millis(it.millis) },
    {
      title: "Action",
      class: "number",
      cell: ({ id }) => (
        <button
          class="link"
          aria-label={`Restore checkpoint ${id}`}
          onClick={() => onAsk({ action: "restore", checkpoint: id })}
        >
          Restore
        </button>
      ),
    },
  ];
  return (
    <Card title="Checkpoints">
      {job.checkpoints.length > 0 ? (
        <Table label="Checkpoints" columns={columns} rows={job.checkpoints.toReversed()} rowKey={(it) => it.id} />
      ) : job.hasCheckpointing ? (
        <Placeholder title="No checkpoint has been committed yet" />
      ) : (
        <Placeholder title="This job takes no checkpoints">
          Set <code>spec.checkpointing</code> to keep its state across restarts.
        </Placeholder>
      )}
    </Card>
  );
}
