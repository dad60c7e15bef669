//! Compiles a call of an aggregate function, for GROUP BY or OVER.

use datafusion::{
    arrow::datatypes::DataType,
    common::{Result, plan_datafusion_err, plan_err},
    functions::core::expr_fn::r#struct,
    logical_expr::{
        Expr, cast,
        expr::{AggregateFunctionParams, NullTreatment},
        lit,
        utils::conjunction,
        when,
    },
};

use super::{
    builder::{Builder, stored_type},
    inspect::{constant, number},
    keyed::Side,
    time::require_order,
};
use crate::{
    error::{refuse, unsupported_type},
    expr::describe::describe,
    keyed::{Call, CallFunction, SortKey},
    types,
};

/// Adds what the call reads to the arguments of `side`. `result` is the type that SQL expects.
pub fn compile(
    builder: &mut Builder,
    side: &mut Side,
    name: &str,
    call: &AggregateFunctionParams,
    result: &DataType,
) -> Result<Call> {
    use CallFunction::*;
    let function = function(builder, name, call)?;
    let mut value = match (&function, call.args.as_slice()) {
        (_, []) => lit(true),
        (Count, [Expr::Literal(value, _)]) if !value.is_null() => lit(true),
        (Count, values @ [_, _, ..]) => {
            let has_all = conjunction(values.iter().cloned().map(Expr::is_not_null)).unwrap_or(lit(true));
            when(has_all, r#struct(values.to_vec())).end()?
        }
        (Variance { .. } | Percentile { .. }, [value, ..]) => cast(value.clone(), DataType::Float64),
        (_, [value, ..]) => value.clone(),
    };
    let arguments: Vec<_> = call.args.iter().map(describe).collect();
    let text = format!("{name}({}{})", if call.distinct { "DISTINCT " } else { "" }, arguments.join(", "));
    let skips_nulls = !matches!(function, First | Last | Array)
        || name == "any_value"
        || call.null_treatment == Some(NullTreatment::IgnoreNulls);
    if let Some(filter) = &call.filter {
        value = when(Expr::clone(filter), value).end()?;
    }
    let has_order = matches!(function, First | Last | Array | Text(_));
    if has_order && call.order_by.is_empty() {
        require_order(builder, side.rows);
    }
    let input_type = stored_type(&value, &side.rows.columns)?;
    let result_type = match function {
        Count | ApproximateDistinct => DataType::Int64,
        Variance { .. } | Percentile { .. } => DataType::Float64,
        Min | Max | First | Last => input_type.clone(),
        Array => streamjob_batch::array_of(input_type.clone()),
        Text(_) => DataType::Utf8,
        Sum | Avg => types::state_type(result).ok_or_else(|| unsupported_type(&text, result))?,
    };
    Ok(Call {
        argument: side.argument(value),
        filter: call.filter.as_deref().filter(|_| !skips_nulls).map(|filter| side.argument(filter.clone())),
        order: side.sort_keys(if has_order { &call.order_by } else { &[] }),
        is_distinct: call.distinct && !matches!(function, Min | Max),
        name: text,
        function,
        skips_nulls,
        input_type,
        result_type,
    })
}

fn function(builder: &Builder, name: &str, call: &AggregateFunctionParams) -> Result<CallFunction> {
    use CallFunction::*;
    let is_approximate = name.starts_with("approx_");
    Ok(match name {
        "count" => Count,
        "sum" => Sum,
        "avg" => Avg,
        "min" | "bool_and" => Min,
        "max" | "bool_or" => Max,
        "first_value" | "any_value" => First,
        "last_value" => Last,
        "array_agg" => Array,
        "string_agg" => {
            let separator = call.args.get(1).map(|it| constant(it, builder.catalog)).transpose()?.flatten();
            let separator = separator.ok_or_else(|| plan_datafusion_err!("string_agg() takes a constant separator"))?;
            Text(separator.try_as_str().flatten().unwrap_or_default().to_owned())
        }
        "var" | "var_pop" | "stddev" | "stddev_pop" => {
            Variance { is_sample: !name.ends_with("_pop"), is_root: name.starts_with("stddev") }
        }
        "approx_distinct" => ApproximateDistinct,
        "median" | "approx_median" => Percentile { fraction: 0.5, is_approximate },
        "percentile_cont" | "approx_percentile_cont" => {
            let fraction = call.args.get(1).map(|it| number(it, builder.catalog)).transpose()?.flatten();
            let Some(fraction) = fraction.filter(|it| (0.0..=1.0).contains(it) && call.args.len() == 2) else {
                return plan_err!("write {name}(0.9) WITHIN GROUP (ORDER BY x), with one constant from 0 to 1");
            };
            let is_descending = call.order_by.first().is_some_and(|order| !order.asc);
            Percentile { fraction: if is_descending { 1.0 - fraction } else { fraction }, is_approximate }
        }
        _ => return refuse(&format!("{name}()"), "compute it from other aggregates, or in a function step"),
    })
}

/// All that the state of `call` depends on, beside its arguments' values.
pub fn words(call: &Call) -> String {
    let filter = call.filter.map(|filter| format!(" if ${filter}")).unwrap_or_default();
    let nulls = if call.skips_nulls { "" } else { " with nulls" };
    format!("{} of ${}{filter}{nulls}{}", call.name, call.argument, order_words(&call.order))
}

pub fn order_words(order: &[SortKey]) -> String {
    let words = order.iter().map(|key| {
        let (way, nulls) = (if key.descending { "down" } else { "up" }, if key.nulls_first { "first" } else { "last" });
        format!(" ${} {way} nulls {nulls}", key.argument)
    });
    words.collect()
}
