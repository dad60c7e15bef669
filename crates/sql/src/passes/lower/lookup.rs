//! Lowers a join with a lookup table: an array of each row's matches, and then a row for each of those.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        DFSchemaRef, Result, plan_err,
        tree_node::{Transformed, TreeNode},
    },
    functions::core::expr_fn::get_field,
    logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, lit, try_cast, utils::conjunction, when},
};

use super::{
    builder::{Builder, Relation, cast_to, with_columns},
    inspect::{all_columns, is_over, unchanged, widened},
    join::JoinSpec,
    rows,
    time::is_processing_time,
};
use crate::{
    expr::compile::compile,
    keyed::JoinKind,
    plan::{Lookup, Op, Unnest},
    stream::{Properties, Stream},
    usage::{Path, Reads, Usage},
};

/// `right` are the columns of the table `name`, as the join names them. `time` is the expression after `AS OF`.
pub fn lookup(
    builder: &mut Builder,
    left: &Relation,
    name: &str,
    right: &DFSchemaRef,
    spec: &JoinSpec,
    time: &Expr,
) -> Result<Relation> {
    let mut input = rows::retracting(builder, left)?;
    if !is_processing_time(&input, time) {
        return plan_err!(
            "the lookup table `{name}` has only its present rows; write FOR SYSTEM_TIME AS OF PROCTIME()"
        );
    }
    let source = &builder.graph.lookups[name];
    let (table, read, computed) = (source.table, source.read.clone(), source.columns.clone());
    let (mut key, mut rest) = (Vec::<(usize, usize)>::new(), Vec::new());
    for condition in &spec.conditions {
        let as_key = |(value, own): (&Expr, &Expr)| {
            let column = unchanged(&computed[widened(own, right)?], &read)?;
            (is_over(value, &left.columns) && key.iter().all(|known| known.0 != column))
                .then(|| (column, value.clone()))
        };
        let found = match condition {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
                as_key((left, right)).or_else(|| as_key((right, left)))
            }
            _ => None,
        };
        let Some((column, value)) = found else {
            rest.push(condition.clone());
            continue;
        };
        let (data_type, name) = (read.field(column).data_type(), format!("key{column}"));
        let is_exact = value.get_type(&left.columns)? == *data_type;
        rest.extend((!is_exact).then(|| condition.clone()));
        key.push((column, input.width()));
        input = builder.append(&input, &name, if is_exact { value } else { try_cast(value, data_type.clone()) })?.0;
    }
    if key.is_empty() {
        return plan_err!("a join with the lookup table `{name}` must compare one of its columns with `=`");
    }

    let row = DataType::Struct(streamjob_batch::nullable(read.as_arrow()).fields().clone());
    let (with_row, element) = with_columns(&input.columns, [("match", row.clone())])?;
    let (with_array, _) = with_columns(&input.columns, [("match", streamjob_batch::array_of(row))])?;
    let of_table = computed.into_iter().zip(right.fields()).map(|(expr, field)| {
        let is_read = expr.try_as_col().is_some();
        let over_row = expr.transform_up(|expr| match expr {
            Expr::Column(column) => Ok(Transformed::yes(get_field(element[0].clone(), column.name))),
            other => Ok(Transformed::no(other)),
        });
        let value =
            if is_read { over_row?.data } else { when(element[0].clone().is_not_null(), over_row?.data).end()? };
        cast_to(&value, field.data_type(), &with_row)
    });
    let of_table = of_table.collect::<Result<Vec<_>>>()?;
    let condition = conjunction(rest).map(|condition| {
        let replaced =
            condition.transform_up(|expr| match expr.try_as_col().and_then(|it| right.maybe_index_of_column(it)) {
                Some(column) => Ok(Transformed::yes(of_table[column].clone())),
                None => Ok(Transformed::no(expr)),
            });
        replaced.map(|replaced| replaced.data)
    });
    let condition = condition.transpose()?;

    let mut reads = Reads::of(&condition, &with_row).handing_on(input.width());
    reads.always.extend(key.iter().map(|(_, column)| (Path::column(*column), Usage::All)));
    let condition = condition.map(|condition| compile(&condition, &with_row, builder.catalog)).transpose()?;
    let schema = streamjob_batch::nullable(with_array.as_arrow());
    let op = Op::Lookup(input.stream.node, Arc::new(Lookup { table, key, condition, schema: schema.clone() }));
    let defined = [all_columns(&input.columns), vec![lit(format!("lookup in {name}"))]].concat();
    let stream = Stream {
        node: builder.push(op, reads),
        schema,
        properties: Properties { is_paired: false, has_versions: false, ..input.properties().clone() },
        lineages: input.stream.lineages.iter().map(|lineage| lineage.project(&defined, &input.columns)).collect(),
    };
    let mut found = Relation { stream, columns: with_array };
    if found.properties().retracts() {
        found = rows::recall(builder, &found)?;
    }
    let (is_outer, schema) = (spec.kind == JoinKind::Left, streamjob_batch::nullable(with_row.as_arrow()));
    let is_read = vec![true; found.width()];
    let plan = Unnest { arrays: vec![input.width()], keeps_null: is_outer, keeps_empty: is_outer, is_read, schema };
    let mut matched = rows::unnest(builder, &found, plan, with_row)?;
    // Under the other kind of join, rows without a match would not be retracted as they were added.
    if !is_outer {
        let Relation { stream, columns } = &mut matched;
        stream.lineages.iter_mut().for_each(|lineage| *lineage = lineage.filter(&lit("has a match"), columns));
    }
    rows::project(builder, &matched, &[all_columns(&left.columns), of_table].concat(), spec.columns.clone())
}
