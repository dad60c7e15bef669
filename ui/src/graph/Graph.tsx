import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { GraphNode } from "../api";
import { useWidth } from "../common/hooks";
import { moveFocus, useKeys } from "../keys";
import { layOut } from "./layout";
import { NodeBox } from "./NodeBox";

/** A graph that would have to be smaller than this scrolls instead. */
const LEAST_ZOOM = 0.72;
const UPRIGHT_BELOW = 640;

export function Graph({ nodes, selected }: { nodes: GraphNode[]; selected: string | null }): VNode {
  const [frame, room] = useWidth();
  const isUpright = room < UPRIGHT_BELOW;
  // Rates change with every poll, and the shape only with an edit.
  const shape = JSON.stringify(nodes.map(({ id, inputs }) => [id, inputs]));
  const { width, height, corners, edges } = useMemo(() => layOut(nodes, isUpright), [shape, isUpright]);
  const [next, previous] = [() => moveFocus(".node", 1), () => moveFocus(".node", -1)];
  useKeys({ j: next, k: previous, ArrowRight: next, ArrowLeft: previous });
  const zoom = Math.min(Math.max(room / width, LEAST_ZOOM), 1);
  return (
    <div class="graph" ref={frame}>
      {room > 0 && (
        <div class="canvas" style={{ width: `${width}px`, height: `${height}px`, zoom }}>
          <svg width={width} height={height} aria-hidden="true">
            <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto">
              <path d="M0 0L8 4L0 8z" />
            </marker>
            {edges.map((path) => (
              <path key={path} class="edge" d={path} marker-end="url(#arrow)" />
            ))}
          </svg>
          {nodes.map((node, index) => (
            <NodeBox key={node.id} node={node} corner={corners[index]} isSelected={node.id === selected} />
          ))}
        </div>
      )}
    </div>
  );
}
