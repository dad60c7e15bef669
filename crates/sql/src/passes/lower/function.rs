//! Lowers a function step.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use streamjob_api::{Function, Invalid, Step, require};

use crate::{
    catalog::Catalog,
    graph::Graph,
    plan::{FunctionCall, Op, StateSpec},
    schema,
    state::{
        fingerprint,
        lineage::{self, Lineage},
    },
    stream::{Properties, Stream},
    types,
    usage::Reads,
};

/// `field` is the function's path in the manifest.
pub fn function(
    graph: &mut Graph,
    catalog: &Catalog,
    step: &Step,
    spec: &Function,
    input: &Stream,
    field: &str,
) -> Result<Stream, Invalid> {
    require(
        input.properties.appends(),
        format!("{field}.from"),
        "a function cannot follow rows that change, since it could not take back what it made of them. Group them by a \
         window, or do this where the output is read",
    )?;
    let output = schema::parse(&spec.schema, catalog, field)?;
    let key = spec.key_by().iter().map(|name| schema::find_column(&input.schema, name, &format!("{field}.keyBy")));
    let key = key.collect::<Result<Vec<_>, _>>()?;
    let key_types = key.iter().map(|&column| input.schema.field(column).data_type().clone()).collect();
    let name = step.name.to_ascii_lowercase();
    let state = StateSpec {
        has_sorted_maps: false,
        other_tables: ["timers", "event-time", "processing-time"].map(|table| (format!("{name}/{table}"), None)).into(),
        name,
        fingerprint: fingerprint::of_function(&input.schema, &key),
        definitions: lineage::definitions(&input.lineages, &[], &key),
        ttl: step.state_ttl,
        follows: Vec::new(),
    };
    let has_event_time = !input.properties.event_times.is_empty();
    let call = FunctionCall { spec: spec.clone(), key, key_types, has_event_time, output: output.clone(), state };
    Ok(Stream {
        node: graph.push(&step.name, Op::Function(input.node, Arc::new(call)), Reads::all(input.schema.fields().len())),
        schema: streamjob_batch::plain(&output),
        properties: Properties {
            event_times: event_times(input, &output),
            ..Properties::new(Default::default(), Vec::new())
        },
        lineages: vec![Lineage::new(&step.name, &output)],
    })
}

/// A function passes on the event time if its output has a TIMESTAMP column of the same name.
fn event_times(input: &Stream, output: &Schema) -> Vec<usize> {
    let same = input.properties.event_times.iter().filter_map(|&time| output.column_with_name(input.column_name(time)));
    same.filter(|(_, field)| field.data_type() == &types::timestamp()).map(|(column, _)| column).collect()
}
