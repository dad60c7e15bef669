//! `tumble` and `hop`, as SQL calls them.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{Result, ScalarValue, internal_err, plan_datafusion_err, plan_err},
    logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility},
};

use crate::{
    types::{self, MICROS_PER_DAY},
    window::Window,
};

/// A row belongs to this many windows at most.
const MAX_OVERLAP: i64 = 10_000;
const MAX_SIZE: i64 = 36_500 * MICROS_PER_DAY;

const USAGE: &str =
    "write tumble(column, INTERVAL '1 minute') or hop(column, INTERVAL '10 seconds', INTERVAL '1 minute')";

pub fn is_window(function: &str) -> bool {
    matches!(function, "tumble" | "hop")
}

pub fn functions() -> [Arc<ScalarUDF>; 2] {
    let signature = Signature::variadic_any(Volatility::Immutable);
    ["tumble", "hop"]
        .map(|name| Arc::new(ScalarUDF::new_from_impl(WindowFunction { name, signature: signature.clone() })))
}

/// Reads a call of `tumble` or `hop` as its time argument and its windows.
pub fn parse<'a>(name: &str, arguments: &'a [Expr]) -> Result<(&'a Expr, Window)> {
    let (time, window) = match (name, arguments) {
        ("tumble", [time, size]) => (time, Window { slide: micros(size)?, size: micros(size)? }),
        ("hop", [time, slide, size]) => (time, Window { slide: micros(slide)?, size: micros(size)? }),
        _ => return plan_err!("{name}() has the wrong number of arguments; {USAGE}"),
    };
    if window.slide > window.size {
        return plan_err!("hop() slides further than its size, which would leave rows out; the slide comes first");
    }
    if window.size / window.slide > MAX_OVERLAP {
        return plan_err!("hop() would put each row in more than {MAX_OVERLAP} windows; use a longer slide");
    }
    Ok((time, window))
}

fn micros(interval: &Expr) -> Result<i64> {
    let Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(interval)), _) = interval else {
        return plan_err!("a window's length must be an INTERVAL; {USAGE}");
    };
    if interval.months != 0 {
        return plan_err!("months and years differ in length; give a window's length in days or less");
    }
    let micros = i64::from(interval.days).saturating_mul(MICROS_PER_DAY).saturating_add(interval.nanoseconds / 1000);
    let fits = (1000..=MAX_SIZE).contains(&micros);
    fits.then_some(micros)
        .ok_or_else(|| plan_datafusion_err!("a window's length must be from 1 millisecond to 36500 days"))
}

/// Tells DataFusion the name and the result type. It is never called: the GROUP BY computes the value.
#[derive(Debug, PartialEq, Eq, Hash)]
struct WindowFunction {
    name: &'static str,
    signature: Signature,
}

impl ScalarUDFImpl for WindowFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(types::timestamp())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("{}() is not evaluated row by row", self.name)
    }
}
