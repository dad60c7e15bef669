//! `tumble` and `hop`. Times are microseconds, and windows are aligned to 1970-01-01T00:00:00Z.

use std::{collections::BTreeSet, sync::Arc};

use datafusion::{
    arrow::datatypes::DataType,
    common::{Result, ScalarValue, internal_err, plan_datafusion_err, plan_err},
    logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility},
};

use super::types::{self, DAY};

/// Each row is folded into this many windows at most.
const MAX_OVERLAP: i64 = 10_000;
const MAX_SIZE: i64 = 36_500 * DAY;

const USAGE: &str =
    "write tumble(column, INTERVAL '1 minute') or hop(column, INTERVAL '10 seconds', INTERVAL '1 minute')";

/// Windows of `size` that start at every multiple of `slide`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub slide: i64,
    pub size: i64,
}

impl Window {
    /// The start of the last window that holds `time`.
    pub fn last_start(self, time: i64) -> i64 {
        time.saturating_sub(time.rem_euclid(self.slide))
    }

    /// The start of the first window that ends after `time`.
    pub fn first_start(self, time: i64) -> i64 {
        match time {
            i64::MIN | i64::MAX => time,
            _ => self.last_start(time.saturating_sub(self.size)).saturating_add(self.slide),
        }
    }

    /// The widest grid that holds the lines of `grid` and the ends of these windows.
    pub fn refine(self, grid: i64) -> i64 {
        fn gcd(a: i64, b: i64) -> i64 {
            if b == 0 { a } else { gcd(b, a % b) }
        }
        gcd(gcd(self.size, self.slide), grid)
    }

    /// Reads a call of `tumble` or `hop` as its time and its windows.
    pub(super) fn parse<'a>(name: &str, arguments: &'a [Expr]) -> Result<(&'a Expr, Self)> {
        let (time, window) = match (name, arguments) {
            ("tumble", [time, size]) => (time, Self { slide: micros(size)?, size: micros(size)? }),
            ("hop", [time, slide, size]) => (time, Self { slide: micros(slide)?, size: micros(size)? }),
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
}

fn micros(interval: &Expr) -> Result<i64> {
    let Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(interval)), _) = interval else {
        return plan_err!("a window's length must be an INTERVAL; {USAGE}");
    };
    if interval.months != 0 {
        return plan_err!("months and years differ in length; give a window's length in days or less");
    }
    let micros = i64::from(interval.days).saturating_mul(DAY).saturating_add(interval.nanoseconds / 1000);
    let fits = (1000..=MAX_SIZE).contains(&micros);
    fits.then_some(micros)
        .ok_or_else(|| plan_datafusion_err!("a window's length must be from 1 millisecond to 36500 days"))
}

/// Where a stream's watermark comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clock {
    pub sources: BTreeSet<usize>,
    /// The windows that the rows went through, whose starts are now their times.
    pub through: Vec<Window>,
}

impl Clock {
    pub(super) fn of_source(source: usize) -> Self {
        Self { sources: [source].into(), through: Vec::new() }
    }

    /// The stream's watermark, given that of its sources.
    pub fn read(&self, watermark: i64) -> i64 {
        self.through.iter().fold(watermark, |watermark, window| window.first_start(watermark))
    }
}

pub(super) fn is_window(function: &str) -> bool {
    matches!(function, "tumble" | "hop")
}

pub(super) fn functions() -> [Arc<ScalarUDF>; 2] {
    let signature = Signature::variadic_any(Volatility::Immutable);
    ["tumble", "hop"].map(|name| Arc::new(ScalarUDF::new_from_impl(Marker { name, signature: signature.clone() })))
}

/// Gives the planner a name and a type. The grouping works out the value.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Marker {
    name: &'static str,
    signature: Signature,
}

impl ScalarUDFImpl for Marker {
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
