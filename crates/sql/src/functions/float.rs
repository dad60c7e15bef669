//! SQL has one zero, and one NaN that is above all numbers. Arrow tells both apart by their sign,
//! and `Infinity - Infinity` is a negative NaN.

use datafusion::{
    arrow::{
        array::{AsArray, Float64Array},
        datatypes::{DataType, Float64Type},
    },
    common::{DFSchema, Result},
    logical_expr::{Expr, ExprSchemable},
};

use super::Function;
use crate::typing;

/// Rewrites one node, whose operands have been coerced.
pub fn rewrite(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let compared = match &expr {
        Expr::ScalarFunction(call) if ["nullif", "greatest", "least"].contains(&call.name()) => {
            (0..call.args.len()).collect()
        }
        other => typing::compared(other),
    };
    typing::map_places(expr, &compared, |child| {
        let data_type = child.get_type(schema)?;
        Ok(if data_type.is_floating() { canonical(data_type).call(vec![child]) } else { child })
    })
}

fn canonical(data_type: DataType) -> Function {
    Function::new("canonical", data_type, |numbers| {
        let doubles = streamjob_batch::cast(&numbers[0], &DataType::Float64)?;
        let doubles: Float64Array =
            doubles.as_primitive::<Float64Type>().unary(|number| if number.is_nan() { f64::NAN } else { number + 0.0 });
        Ok(streamjob_batch::cast(&doubles, numbers[0].data_type())?)
    })
}
