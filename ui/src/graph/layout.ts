import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { GraphNode } from "../api";

export const NODE = { width: 188, height: 96 };

export interface Layout {
  width: number;
  height: number;
  /** The top left corners, in the order of the nodes. */
  corners: Point[];
  /** SVG paths. */
  edges: string[];
}

/** Lays the nodes out from left to right or, if `isUpright`, from top to bottom. */
export function layOut(nodes: GraphNode[], isUpright: boolean): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: isUpright ? "TB" : "LR", nodesep: 20, ranksep: 48, marginx: 4, marginy: 12 });
  // By position, since a name such as `constructor` is no safe key for the library.
  const keys = new Map(nodes.map((node, index) => [node.id, String(index)]));
  nodes.forEach((_, index) => graph.setNode(String(index), { ...NODE }));
  nodes.forEach((node, index) => {
    for (const from of node.inputs.flatMap((id) => keys.get(id) ?? [])) graph.setEdge(from, String(index), {});
  });
  layout(graph);

  /** The point `side` halves of a node downstream from its centre. */
  function port(key: string, side: number): Point {
    const { x = 0, y = 0 } = graph.node(key);
    return isUpright ? { x, y: y + (side * NODE.height) / 2 } : { x: x + (side * NODE.width) / 2, y };
  }

  const edges = graph.edges().map((edge) => {
    // An edge has a point in each gap and in each rank that it crosses. It runs straight through those ranks.
    const crossings = (graph.edge(edge).points ?? []).slice(1, -1).filter((_, index) => index % 2 === 1);
    const [dx, dy] = isUpright ? [0, NODE.height / 2] : [NODE.width / 2, 0];
    const through = crossings.flatMap(({ x, y }) => [
      { x: x - dx, y: y - dy },
      { x: x + dx, y: y + dy },
    ]);
    return curve([port(edge.v, 1), ...through, port(edge.w, -1)], isUpright);
  });
  const corners = nodes.map((_, index) => {
    const { x, y } = port(String(index), 0);
    return { x: x - NODE.width / 2, y: y - NODE.height / 2 };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, corners, edges };
}

/** A path that leaves and reaches each point in the direction of the flow. */
function curve(points: Point[], isUpright: boolean): string {
  const parts = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    if (!from) return `M${x},${y}`;
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    return isUpright ? `C${from.x},${midY} ${x},${midY} ${x},${y}` : `C${midX},${from.y} ${midX},${y} ${x},${y}`;
  });
  return parts.join("");
}
