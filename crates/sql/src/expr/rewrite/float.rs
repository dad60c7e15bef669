//! Makes floats compare as in SQL, which has one zero, and one NaN that is above all numbers.
//!
//! Arrow orders zeros and NaNs by their sign, and `Infinity - Infinity` is a negative NaN.

use datafusion::{
    arrow::{
        array::{AsArray, Float64Array},
        datatypes::{DataType, Float64Type},
    },
    common::{DFSchema, Result},
    logical_expr::{Expr, ExprSchemable},
};

use crate::{expr::children, functions::scalar::Function};

pub fn rewrite(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let compared = match &expr {
        Expr::ScalarFunction(call) if ["nullif", "greatest", "least"].contains(&call.name()) => {
            (0..call.args.len()).collect()
        }
        other => children::compared(other),
    };
    children::map_at(expr, &compared, |child| {
        let data_type = child.get_type(schema)?;
        Ok(if data_type.is_floating() { canonical(data_type).call(vec![child]) } else { child })
    })
}

/// Turns -0.0 into 0.0, and every NaN into the positive one.
fn canonical(data_type: DataType) -> Function {
    Function::new("canonical", data_type, |numbers| {
        let doubles = streamjob_batch::cast(&numbers[0], &DataType::Float64)?;
        let doubles: Float64Array =
            doubles.as_primitive::<Float64Type>().unary(|number| if number.is_nan() { f64::NAN } else { number + 0.0 });
        Ok(streamjob_batch::cast(&doubles, numbers[0].data_type())?)
    })
}
