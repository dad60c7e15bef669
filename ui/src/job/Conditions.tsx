import type { VNode } from "preact";
import type { Condition } from "../api";
import { Card } from "../common/Card";
import { Sentence } from "../common/Sentence";
import { type Column, Table } from "../common/Table";

const COLUMNS: Column<Condition>[] = [
  { title: "Type", cell: (it) => it.type },
  { title: "Status", cell: (it) => it.status },
  { title: "Reason", class: "wide", cell: (it) => it.reason },
  { title: "Message", class: "grow", cell: (it) => <Sentence text={it.message} /> },
];

/** Those that have something to say. */
export function Conditions({ conditions }: { conditions: Condition[] }): VNode | null {
  const rows = conditions.filter((it) => it.message || it.status === "True");
  if (rows.length === 0) return null;
  return (
    <Card title="Conditions">
      <Table label="Conditions" columns={COLUMNS} rows={rows} rowKey={(it) => it.type} />
    </Card>
  );
}
