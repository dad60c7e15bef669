//! Asks what an expression is: a column, a constant, the present time.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{RecordBatch, RecordBatchOptions},
        datatypes::{DataType, Schema, TimeUnit},
    },
    common::{Column, DFSchema, Result, ScalarValue, tree_node::TreeNode},
    logical_expr::{Expr, ExprSchemable},
};

use crate::{
    catalog::Catalog, expr::compile::compile, functions::read_time, state::lineage::preserves_value,
    types::MICROS_PER_DAY,
};

pub fn all_columns(columns: &DFSchema) -> Vec<Expr> {
    columns.columns().into_iter().map(Expr::Column).collect()
}

pub fn column_at(columns: &DFSchema, index: usize) -> Expr {
    Expr::Column(Column::from(columns.qualified_field(index)))
}

/// `expr` without its aliases, and without the casts around it that `is_harmless` allows.
fn strip<'a>(expr: &'a Expr, columns: &DFSchema, is_harmless: fn(&DataType, &DataType) -> bool) -> &'a Expr {
    match expr {
        Expr::Alias(alias) => strip(&alias.expr, columns, is_harmless),
        Expr::Cast(cast)
            if cast.expr.get_type(columns).is_ok_and(|from| is_harmless(&from, cast.field.data_type())) =>
        {
            strip(&cast.expr, columns, is_harmless)
        }
        other => other,
    }
}

/// Whether a cast changes at most the zone in which a time is shown.
fn is_same(from: &DataType, to: &DataType) -> bool {
    let is_time = |it: &DataType| matches!(it, DataType::Timestamp(TimeUnit::Microsecond, Some(_)));
    from == to || is_time(from) && is_time(to)
}

/// `expr` without what leaves its value as it is.
pub fn plain<'a>(expr: &'a Expr, columns: &DFSchema) -> &'a Expr {
    strip(expr, columns, is_same)
}

/// The column that `expr` selects unchanged.
pub fn unchanged(expr: &Expr, columns: &DFSchema) -> Option<usize> {
    columns.maybe_index_of_column(plain(expr, columns).try_as_col()?)
}

/// The column that `expr` selects, unchanged or cast so that different values stay different.
pub fn widened(expr: &Expr, columns: &DFSchema) -> Option<usize> {
    let is_exact = |from: &DataType, to: &DataType| {
        is_same(from, to) || preserves_value(from, to) && (!to.is_floating() || from.primitive_width() < Some(8))
    };
    columns.maybe_index_of_column(strip(expr, columns, is_exact).try_as_col()?)
}

/// Whether `expr` is `PROCTIME()` or `now()`.
pub fn is_now(expr: &Expr, columns: &DFSchema) -> bool {
    matches!(plain(expr, columns), Expr::ScalarFunction(call) if call.name() == read_time::NAME)
}

/// Whether the value of `expr` depends on when it is computed.
pub fn reads_clock(expr: &Expr) -> bool {
    let names = [read_time::NAME, "current_date", "current_time"];
    expr.exists(|it| Ok(matches!(it, Expr::ScalarFunction(call) if names.contains(&call.name())))).unwrap_or_default()
}

/// Whether `expr` reads no columns but `columns`.
pub fn is_over(expr: &Expr, columns: &DFSchema) -> bool {
    expr.column_refs().into_iter().all(|column| columns.has_column(column))
}

/// The value of `expr`, if it is the same for every row.
pub fn constant(expr: &Expr, catalog: &Catalog) -> Result<Option<ScalarValue>> {
    if expr.any_column_refs() || reads_clock(expr) {
        return Ok(None);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?;
    let value = compile(expr, &Arc::new(DFSchema::empty()), catalog)?.evaluate(&row)?.into_array(1)?;
    ScalarValue::try_from_array(&value, 0).map(Some)
}

/// The value of `expr`, if it is a constant number.
pub fn number(expr: &Expr, catalog: &Catalog) -> Result<Option<f64>> {
    let number = constant(expr, catalog)?.filter(|value| value.data_type().is_numeric());
    Ok(match number.map(|number| number.cast_to(&DataType::Float64)).transpose()? {
        Some(ScalarValue::Float64(number)) => number,
        _ => None,
    })
}

/// A time, or an interval without months, in microseconds.
pub fn micros(value: &ScalarValue) -> Option<i64> {
    use ScalarValue::*;
    let days = |days: i32| i64::from(days).saturating_mul(MICROS_PER_DAY);
    match value {
        IntervalMonthDayNano(Some(it)) if it.months == 0 => Some(days(it.days).saturating_add(it.nanoseconds / 1000)),
        IntervalDayTime(Some(it)) => Some(days(it.days).saturating_add(i64::from(it.milliseconds) * 1000)),
        TimestampMicrosecond(micros, _) | DurationMicrosecond(micros) => *micros,
        Time64Microsecond(micros) => *micros,
        Time64Nanosecond(nanos) => nanos.map(|nanos| nanos / 1000),
        DurationMillisecond(millis) => millis.map(|millis| millis.saturating_mul(1000)),
        _ => None,
    }
}
