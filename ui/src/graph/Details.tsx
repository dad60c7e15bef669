import type { VNode } from "preact";
import type { GraphNode } from "../api";
import { Icon } from "../common/Icon";
import { compact, UNKNOWN } from "../format";
import { setQuery } from "../route";

const ADVICE = {
  Busy: "It limits the job because it is busy. More workers or more CPU would help.",
  Blocked: "It limits the job because it waits for its destination. More workers would not help.",
  Skewed: "It limits the job because one worker has most of its rows. More keys or more even partitions would help.",
};

const percent = (value: number | null | undefined): string => (value == null ? UNKNOWN : `${Math.round(value)}%`);

/** The selected source, step or sink. */
export function Details({ node }: { node: GraphNode }): VNode {
  return (
    <section class="details" aria-label={`${node.kind} ${node.name}`}>
      <div class="toolbar">
        <h3>{node.name}</h3>
        <span class="muted">
          {node.label} · {compact(node.rowsIn)} rows/s in · {compact(node.rowsOut)} rows/s out ·{" "}
          {percent(node.busyPercent)} busy · {percent(node.blockedPercent)} blocked
        </span>
        <button class="quiet push" aria-label="Close the details" onClick={() => setQuery({ node: "" })}>
          <Icon name="close" />
        </button>
      </div>
      {node.bottleneck && <p>{ADVICE[node.bottleneck]}</p>}
      {node.sql && <pre>{node.sql.trim()}</pre>}
    </section>
  );
}
