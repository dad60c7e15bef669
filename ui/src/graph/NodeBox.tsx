import type { Point } from "@dagrejs/dagre";
import type { VNode } from "preact";
import type { GraphNode } from "../api";
import { Icon } from "../common/Icon";
import { compact } from "../format";
import { setQuery } from "../route";
import { NODE } from "./layout";

interface Props {
  node: GraphNode;
  corner: Point | undefined;
  isSelected: boolean;
}

export function NodeBox({ node, corner = { x: 0, y: 0 }, isSelected }: Props): VNode {
  const rate = node.kind === "Sink" ? node.rowsIn : node.rowsOut;
  const [busy, blocked] = [node.busyPercent ?? 0, node.blockedPercent ?? 0];
  const share = blocked > busy ? `${Math.round(blocked)}% blocked` : `${Math.round(busy)}% busy`;
  return (
    <button
      class={node.bottleneck ? "node bottleneck" : "node"}
      style={{ left: `${corner.x}px`, top: `${corner.y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` }}
      aria-pressed={isSelected}
      title={`${node.name} (${node.label})`}
      onClick={() => setQuery({ node: isSelected ? "" : node.id })}
    >
      <strong class="clip">{node.name}</strong>
      <span class="muted clip">
        {node.kind} · {node.label}
      </span>
      <span class="figures">
        <span>
          <b>{compact(rate)}</b> rows/s
        </span>
        <span>{node.busyPercent != null && share}</span>
      </span>
      <span class="meter" aria-hidden="true">
        <span class="busy" style={{ width: `${busy}%` }} />
        <span class="blocked" style={{ width: `${blocked}%` }} />
      </span>
      {node.bottleneck && (
        <span class="flag">
          <Icon name="warning" />
          Bottleneck: {node.bottleneck.toLowerCase()}
        </span>
      )}
    </button>
  );
}
