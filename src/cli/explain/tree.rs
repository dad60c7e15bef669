//! Draws a pipeline as a tree from each sink down to the sources.

use std::collections::BTreeSet;

use streamjob_engine::{
    outline::{Bound, Emits, Role, State},
    script::with_script_terms,
};

use super::node::Node;
use crate::cli::check::column_list;

pub fn draw(nodes: &[Node], is_script: bool) -> String {
    let mut tree = Tree { nodes, is_script, shown: BTreeSet::new(), text: String::new() };
    for sink in nodes.iter().filter(|node| node.is_sink()) {
        tree.text += if tree.text.is_empty() { "" } else { "\n" };
        tree.add(sink, "", "");
    }
    // A step comes after those that it reads.
    for node in nodes.iter().rev().filter(|node| !node.is_sink()) {
        if !tree.shown.contains(&*node.outline.name) {
            tree.text += "\nread by no sink:\n";
            tree.add(node, "", "");
        }
    }
    tree.text
}

struct Tree<'a> {
    nodes: &'a [Node],
    is_script: bool,
    /// Sources and steps.
    shown: BTreeSet<&'a str>,
    text: String,
}

impl<'a> Tree<'a> {
    /// `branch` stands before the node's first line, and `margin` before all that is below it.
    fn add(&mut self, node: &'a Node, branch: &str, margin: &str) {
        let (name, operations) = (&node.outline.name, &node.outline.operations);
        let role = node.outline.role;
        if !node.is_sink() && !self.shown.insert(name) {
            self.text += &format!("{branch}{role} {name} (see above)\n");
            return;
        }
        let otherwise = if operations.is_empty() { "select".into() } else { operations.join(", ") };
        self.text += &format!("{branch}{role} {name}: {}\n", node.connector.as_ref().unwrap_or(&otherwise));
        let trunk = if node.inputs.is_empty() { "   " } else { "│  " };
        for (label, fact) in self.facts(node) {
            self.text += &format!("{margin}{trunk}{label:12}{}\n", fact.replace('\n', " "));
        }
        let nodes = self.nodes;
        for (at, name) in node.inputs.iter().enumerate() {
            let (branch, below) = if at + 1 < node.inputs.len() { ("├─ ", "│  ") } else { ("└─ ", "   ") };
            if let Some(input) = nodes.iter().find(|it| !it.is_sink() && it.outline.name == *name) {
                self.add(input, &format!("{margin}{branch}"), &format!("{margin}{below}"));
            }
        }
    }

    fn facts(&self, Node { outline, .. }: &Node) -> Vec<(&'static str, String)> {
        let is_sink = outline.role == Role::Sink;
        let emits = match outline.emits {
            Emits::Appends => "appends",
            Emits::Updates => "updates",
            Emits::Retracts => "updates and retracts",
        };
        let mut facts = vec![(if is_sink { "takes" } else { "emits" }, emits.to_owned())];
        facts.extend((!is_sink).then(|| ("columns", column_list(outline))));
        let key =
            outline.key.as_ref().map(|key| if key.is_empty() { "none: it is one row".into() } else { key.join(", ") });
        facts.extend(key.map(|key| ("key", key)));
        facts.extend(
            (!is_sink && !outline.event_time.is_empty()).then(|| ("event time", outline.event_time.join(", "))),
        );
        facts.extend(outline.state.iter().map(|state| ("state", self.state(state))));
        facts.extend((outline.role == Role::Step && outline.state.is_empty()).then(|| ("state", "none".into())));
        facts
    }

    fn state(&self, State { keeps, bound }: &State) -> String {
        let bound = match bound {
            Bound::Fixed => "bounded, since it does not grow".into(),
            Bound::Watermark => "bounded by the watermark".into(),
            Bound::StateTtl { state_ttl } => format!("bounded by stateTtl ({state_ttl})"),
            Bound::Table => "bounded by the size of the table".into(),
            Bound::Input => "grows with the rows that its input holds".into(),
            Bound::Function => "unbounded unless the function clears it, or stateTtl is set".into(),
            Bound::Unbounded { way_out } if self.is_script => format!("UNBOUNDED: {}", with_script_terms(way_out)),
            Bound::Unbounded { way_out } => format!("UNBOUNDED: {way_out}"),
        };
        format!("{keeps}; {bound}")
    }
}
