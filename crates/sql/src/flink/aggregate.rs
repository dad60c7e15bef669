//! Flink's aggregates, as expressions over DataFusion's, in GROUP BY and in OVER.

use std::sync::Arc;

use datafusion::{
    common::{DFSchema, Result, internal_err},
    functions_aggregate::{
        approx_distinct::approx_distinct_udaf,
        array_agg::array_agg_udaf,
        average::avg_udaf,
        count::count_udaf,
        first_last::{first_value_udaf, last_value_udaf},
        grouping::grouping_udaf,
        min_max::{max_udaf, min_udaf},
        percentile_cont::percentile_cont_udaf,
        stddev::{stddev_pop_udaf, stddev_udaf},
        string_agg::string_agg_udaf,
        sum::sum_udaf,
        variance::{var_pop_udaf, var_samp_udaf},
    },
    functions_window::lead_lag::{lag_udwf, lead_udwf},
    logical_expr::{AggregateUDF, Expr, Operator, WindowFunctionDefinition, expr::NullTreatment, lit},
};

use super::{
    arithmetic,
    call::{Call, Operand},
    functions::{construct, json_writer},
    types::{BIGINT, Type},
};

/// `syntax` appends this to the name of a call that has it.
pub const IGNORE_NULLS: &str = " IGNORE NULLS";

pub fn is_aggregate(name: &str) -> bool {
    let names = "SUM AVG MIN MAX STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP LISTAGG FIRST_VALUE \
        LAST_VALUE ARRAY_AGG APPROX_COUNT_DISTINCT PERCENTILE GROUPING GROUPING_ID LAG LEAD \
        JSON_ARRAYAGG JSON_OBJECTAGG";
    names.split(' ').any(|known| name.split(' ').next() == Some(known))
}

/// A `count` that has the arguments of the call, and its DISTINCT, FILTER and OVER.
struct Template<'a> {
    count: &'a Expr,
    schema: &'a DFSchema,
}

impl Template<'_> {
    fn apply(&self, function: Arc<AggregateUDF>, args: &[&Operand], skips_nulls: bool) -> Result<Operand> {
        let args = args.iter().map(|operand| operand.bare().clone()).collect();
        let (mut expr, nulls) = (self.count.clone(), skips_nulls.then_some(NullTreatment::IgnoreNulls));
        match &mut expr {
            Expr::AggregateFunction(call) => {
                (call.func, call.params.args, call.params.null_treatment) = (function, args, nulls)
            }
            Expr::WindowFunction(call) => {
                (call.fun, call.params.args, call.params.null_treatment) = (function.into(), args, nulls);
            }
            other => return internal_err!("{other} is not an aggregate"),
        }
        Operand::of(expr, self.schema)
    }

    fn of(&self, function: Arc<AggregateUDF>, value: &Operand) -> Result<Operand> {
        self.apply(function, &[value], false)
    }
}

/// The only argument of `outer` is the template.
pub fn plan(outer: &Call, schema: &DFSchema) -> Result<Operand> {
    let template = Template { count: &outer.args[0].expr.clone().unalias(), schema };
    let (args, is_over) = match template.count {
        Expr::AggregateFunction(call) => (&call.params.args, false),
        Expr::WindowFunction(call) => (&call.params.args, true),
        other => return internal_err!("{other} is not an aggregate"),
    };
    let args = args.iter().map(|argument| Operand::of(argument.clone(), schema)).collect::<Result<Vec<_>>>()?;
    let call = outer.with(&outer.name, args);
    let (value, kind) = (&call.takes("_+")?.args[0], call.kind(0).clone());
    let as_argument = |result: Operand| Operand::new(result.expr, kind.clone());
    match call.name.as_str() {
        "MIN" if call.fits("_") => template.of(min_udaf(), value).map(as_argument),
        "MAX" if call.fits("_") => template.of(max_udaf(), value).map(as_argument),
        "FIRST_VALUE" if call.fits("_") => template.apply(first_value_udaf(), &[value], true).map(as_argument),
        "LAST_VALUE" if call.fits("_") => template.apply(last_value_udaf(), &[value], true).map(as_argument),
        "SUM" if call.fits("n") => call.cast(&sum(&call, &template)?, &widest(&kind, 0)),
        "AVG" if call.fits("n") && kind.is_approximate() => call.cast(&template.of(avg_udaf(), value)?, &kind),
        "AVG" if call.fits("n") => {
            let (mut sum, count) = (sum(&call, &template)?, template.of(count_udaf(), value)?);
            // In OVER, Flink's sum has the type of what it adds, and so may wrap around.
            if is_over {
                sum = call.cast(&sum, &widest(&kind, 0))?;
            }
            call.cast(&arithmetic::plan(&call.with("AVG", [sum, count]), Operator::Divide)?, &widest(&kind, 6))
        }
        "STDDEV" | "STDDEV_POP" | "STDDEV_SAMP" | "VARIANCE" | "VAR_POP" | "VAR_SAMP" if call.fits("n") => {
            let function = match call.name.as_str() {
                "STDDEV_POP" => stddev_pop_udaf(),
                "VAR_POP" => var_pop_udaf(),
                "VARIANCE" | "VAR_SAMP" => var_samp_udaf(),
                _ => stddev_udaf(),
            };
            call.cast(&template.of(function, &call.cast(value, &Type::Double)?)?, &widest(&kind, 6))
        }
        "LISTAGG" if call.fits("s|s") => {
            let separator = Operand::new(lit(if call.args.len() > 1 { call.text(1)? } else { "," }), Type::Text);
            template.apply(string_agg_udaf(), &[value, &separator], false)
        }
        "ARRAY_AGG" | "ARRAY_AGG IGNORE NULLS" if call.fits("_") => {
            let array = template.apply(array_agg_udaf(), &[value], call.name.ends_with(IGNORE_NULLS))?;
            Ok(Operand::new(array.expr, Type::array(kind)))
        }
        "JSON_ARRAYAGG" | "JSON_ARRAYAGG IGNORE NULLS" if call.fits("_") => {
            let array = template.apply(array_agg_udaf(), &[value], call.name.ends_with(IGNORE_NULLS))?;
            json_writer::of_elements(&call, array.expr)
        }
        "JSON_OBJECTAGG" | "JSON_OBJECTAGG IGNORE NULLS" if call.fits("s_") => {
            let pairs = template.of(array_agg_udaf(), &construct::row(&call))?;
            json_writer::of_members(&call, pairs.expr, call.name.ends_with(IGNORE_NULLS))
        }
        "APPROX_COUNT_DISTINCT" if call.fits("_") => template.of(approx_distinct_udaf(), value),
        "PERCENTILE" if call.fits("nn") => {
            let call = call.cast_all(&Type::Double)?;
            template.apply(percentile_cont_udaf(), &[&call.args[0], &call.args[1]], false)
        }
        "GROUPING" | "GROUPING_ID" => {
            call.cast(&template.apply(grouping_udaf(), &Vec::from_iter(&call.args), false)?, &BIGINT)
        }
        "LAG" | "LEAD" if let Expr::WindowFunction(over) = template.count => {
            let mut over = over.clone();
            over.fun = WindowFunctionDefinition::WindowUDF(if call.name == "LAG" { lag_udwf() } else { lead_udwf() });
            let args = call.takes("_|i_")?.args.iter().zip([&kind, &BIGINT, &kind]);
            over.params.args = args.map(|(it, to)| Ok(call.cast(it, to)?.bare().clone())).collect::<Result<_>>()?;
            Ok(Operand::new(Expr::WindowFunction(over), kind))
        }
        _ => call.mismatch(),
    }
}

/// A DECIMAL gets all 38 digits, and at least `places` after the point.
fn widest(kind: &Type, places: u8) -> Type {
    if let Type::Decimal(_, scale) = kind { Type::Decimal(38, places.max(*scale)) } else { kind.clone() }
}

fn sum(call: &Call, template: &Template) -> Result<Operand> {
    template.of(sum_udaf(), &call.cast(&call.args[0], &widest(call.kind(0), 0))?)
}
