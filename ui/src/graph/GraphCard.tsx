import type { VNode } from "preact";
import type { Job } from "../api";
import { Card } from "../common/Card";
import { Sentence } from "../common/Sentence";
import { Details } from "./Details";
import { Graph } from "./Graph";

export function GraphCard({ job, selected }: { job: Job; selected: string | null }): VNode {
  const node = job.graph.find(({ id }) => id === selected);
  const load = job.load && job.load.charAt(0).toUpperCase() + job.load.slice(1);
  return (
    <Card title="Graph" aside={load && <Sentence text={load} />}>
      <Graph nodes={job.graph} selected={selected} />
      {node && <Details node={node} />}
    </Card>
  );
}
