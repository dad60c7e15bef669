//! A plan while it is being built.

use crate::plan::{Node, NodeId, Op, Plan};

#[derive(Default)]
pub struct Graph {
    pub plan: Plan,
    /// For each node, the columns of its inputs that it reads, as the SQL is written. Its compiled
    /// expressions may read fewer, since they are simplified.
    pub columns_read: Vec<Vec<usize>>,
}

impl Graph {
    pub fn push(&mut self, step: &str, op: Op, columns_read: Vec<usize>) -> NodeId {
        self.plan.nodes.push(Node { step: step.to_owned(), is_result: false, op });
        self.columns_read.push(columns_read);
        self.plan.nodes.len() - 1
    }
}
