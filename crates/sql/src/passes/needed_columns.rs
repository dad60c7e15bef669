//! Works out which columns each source must decode: projection pushdown.

use crate::{
    graph::Graph,
    plan::{Map, Node, NodeId, Op},
};

pub fn run(graph: &mut Graph) {
    let Graph { plan, columns_read } = graph;
    // A dead letter must hold the whole row, not only the columns that the SQL reads.
    let needs_whole_rows = plan.dead_letter.is_some();
    for source in &mut plan.sources {
        // NOT NULL is a rule that the user wants checked, whatever the SQL reads.
        let needed = source
            .schema
            .fields()
            .iter()
            .enumerate()
            .map(|(column, field)| needs_whole_rows || !field.is_nullable() || source.time_column == Some(column));
        source.needed = needed.collect();
    }
    for (node, columns) in plan.nodes.iter().zip(columns_read) {
        for source in node.op.inputs().iter().filter_map(|&input| source_of_columns(&plan.nodes, input)) {
            columns.iter().for_each(|&column| plan.sources[source].needed[column] = true);
        }
    }
    for source in plan.sinks.iter().filter_map(|&(input, _)| source_of_columns(&plan.nodes, input)) {
        plan.sources[source].needed.fill(true);
    }
}

/// The source whose columns `node` passes on unchanged, if there is one.
fn source_of_columns(nodes: &[Node], node: NodeId) -> Option<usize> {
    match nodes[node].op {
        Op::Source(source) => Some(source),
        Op::Map(input, Map::Filter(_)) => source_of_columns(nodes, input),
        _ => None,
    }
}
