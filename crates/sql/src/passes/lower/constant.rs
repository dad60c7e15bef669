//! Lowers VALUES, and the row that gives an aggregate a result where it has no input.

use datafusion::{
    arrow::array::{RecordBatch, RecordBatchOptions, new_empty_array},
    common::{DFSchema, DFSchemaRef, Result, ScalarValue, plan_datafusion_err},
    logical_expr::{Expr, lit},
};

use super::{
    builder::{Builder, Relation, cast_to},
    inspect::constant,
    rows,
};
use crate::{
    expr::describe::describe,
    plan::{NodeId, Op, StateSpec},
    state::lineage::{Lineage, abridged},
    stream::{Properties, Stream},
    usage::Reads,
};

/// With `after`, the rows come at the end of that node's.
pub fn values(
    builder: &mut Builder,
    rows: &[Vec<Expr>],
    columns: DFSchemaRef,
    after: Option<NodeId>,
) -> Result<Relation> {
    let schema = streamjob_batch::nullable(columns.as_arrow());
    let arrays = schema.fields().iter().enumerate().map(|(column, field)| {
        let values = rows.iter().map(|row| {
            let value = constant(&cast_to(&row[column], field.data_type(), &DFSchema::empty())?, builder.catalog)?;
            value.ok_or_else(|| plan_datafusion_err!("VALUES takes constants, not `{}`", describe(&row[column])))
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        if values.is_empty() { Ok(new_empty_array(field.data_type())) } else { ScalarValue::iter_to_array(values) }
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    let batch = RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)?;
    let text = rows.iter().map(|row| row.iter().map(describe).collect::<Vec<_>>().join(", "));
    let fingerprint = match after {
        Some(_) => "end of input".into(),
        None => format!("values {}", abridged(text.collect::<Vec<_>>().join("; "))),
    };
    let state = StateSpec { name: builder.next_state_name(), fingerprint, ..StateSpec::default() };
    let stream = Stream {
        lineages: Vec::from_iter(after.is_none().then(|| Lineage::new(&state.name, &schema))),
        node: builder.push(Op::Constant(after, batch, state), Reads::default()),
        schema,
        properties: Properties::new(Default::default(), Vec::new()),
    };
    Ok(Relation { stream, columns })
}

/// `input`, and at its end one row of nulls. Returns a new column too, which is null only in that row.
pub fn with_last_row(builder: &mut Builder, input: &Relation) -> Result<(Relation, Expr)> {
    let (marked, is_real) = builder.append(input, "row", lit(true))?;
    let nulls = marked.columns.fields().iter().map(|field| ScalarValue::try_from(field.data_type()).map(lit));
    let last = values(builder, &[nulls.collect::<Result<_>>()?], marked.columns.clone(), Some(input.stream.node))?;
    let columns = marked.columns.clone();
    Ok((rows::union(builder, &[marked, last], columns)?, is_real))
}
