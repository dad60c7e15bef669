//! Reads the arguments of a call that stands for a window.

use datafusion::{
    arrow::{array::timezone::Tz, datatypes::DataType},
    common::{DFSchema, Result, ScalarValue, plan_datafusion_err, plan_err},
    logical_expr::{Expr, ExprSchemable},
};

use super::inspect::{constant, micros};
use crate::{
    catalog::Catalog,
    functions::window::{WINDOW_COLUMNS, is_window},
    literal::text_of,
    types::{MICROS_PER_DAY, UTC, is_timestamp},
    window::{MILLISECOND, Window, Windows},
};

/// A row belongs to this many windows at most.
const MAX_OVERLAP: i64 = 10_000;
const MAX_SIZE: i64 = 36_500 * MICROS_PER_DAY;

const USAGE: &str = "write tumble(column, INTERVAL '1 minute'), hop(column, INTERVAL '10 seconds', INTERVAL '1 minute') \
    or session(column, INTERVAL '5 minutes'); the first two may end in an offset or a time zone";

/// A call, split into which column of its windows it gives, and what says which windows those are.
#[derive(Clone, Copy, PartialEq)]
pub struct WindowCall<'a> {
    /// 0 for the start, 1 for the end and 2 for the time.
    pub column: usize,
    /// Whether it is `tumble`, `hop` or `session`.
    pub is_short: bool,
    pub kind: &'a str,
    pub arguments: &'a [Expr],
}

pub enum Spec<'a> {
    Fixed(Windows),
    Session { gap: i64, partition: &'a [Expr], zone: Option<Tz> },
}

impl<'a> WindowCall<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let Expr::ScalarFunction(call) = expr else { return None };
        if is_window(call.name()) {
            return Some(Self { column: 0, is_short: true, kind: call.name(), arguments: &call.args });
        }
        let column = WINDOW_COLUMNS.iter().position(|name| *name == call.name())?;
        let (kind, arguments) = call.args.split_first()?;
        Some(Self { column, is_short: false, kind: text_of(kind)?, arguments })
    }

    /// Its time and its windows.
    pub fn parse(self, columns: &DFSchema, catalog: &Catalog) -> Result<(&'a Expr, Spec<'a>)> {
        let name = self.kind;
        let wrong_number = || plan_err!("{name}() has the wrong number of arguments; {USAGE}");
        let lengths = if matches!(name, "hop" | "cumulate") { 2 } else { 1 };
        let Some(([time, lengths @ ..], rest)) = self.arguments.split_at_checked(1 + lengths) else {
            return wrong_number();
        };
        let lengths = lengths.iter().map(|it| length(it, catalog)).collect::<Result<Vec<_>>>()?;
        let window = Window { slide: lengths[0], size: lengths[lengths.len() - 1] };
        // In Flink's dialect, the type of a TIMESTAMP_LTZ has the job's zone.
        let own_zone = match time.get_type(columns)? {
            DataType::Timestamp(_, Some(zone)) if *zone != *UTC && !self.is_short => Some(zone.parse()?),
            _ => None,
        };
        if name == "session" {
            let session = Spec::Session { gap: window.size, partition: rest, zone: own_zone };
            return if self.is_short && !rest.is_empty() { wrong_number() } else { Ok((time, session)) };
        }
        let (offset, zone) = match rest {
            [] => (None, None),
            [zone] if text_of(zone).is_some() => (None, text_of(zone)),
            [offset] => (Some(offset), None),
            [offset, zone] if text_of(zone).is_some() => (Some(offset), text_of(zone)),
            _ => return wrong_number(),
        };
        let unknown = |zone| plan_datafusion_err!("'{zone}' is not a time zone; write a name such as 'Europe/Berlin'");
        let zone = zone.map(|zone| zone.parse::<Tz>().map_err(|_| unknown(zone))).transpose()?;
        let is_cumulative = name == "cumulate";
        let between_starts = if is_cumulative { window.size } else { window.slide };
        let offset = offset.map_or(Ok(0), |offset| interval(offset, catalog))? % between_starts;
        if window.slide > window.size {
            return plan_err!(
                "{name}() slides further than its size, which would leave rows out; the slide comes first"
            );
        }
        if window.size / window.slide > MAX_OVERLAP {
            return plan_err!("{name}() would put each row in more than {MAX_OVERLAP} windows; use a longer slide");
        }
        if is_cumulative && window.size % window.slide != 0 {
            return plan_err!("the size of cumulate() must be a multiple of its step");
        }
        let shows_local = own_zone.is_some();
        Ok((time, Spec::Fixed(Windows { window, is_cumulative, offset, zone: zone.or(own_zone), shows_local })))
    }
}

fn interval(expr: &Expr, catalog: &Catalog) -> Result<i64> {
    let value = constant(expr, catalog)?.filter(|value| !is_timestamp(&value.data_type()));
    match (value.as_ref().and_then(micros), value) {
        (Some(micros), _) => Ok(micros),
        (_, Some(ScalarValue::IntervalMonthDayNano(Some(_)) | ScalarValue::IntervalYearMonth(_))) => {
            plan_err!("months and years differ in length; give a window's length in days or less")
        }
        _ => plan_err!("a window's length must be an INTERVAL; {USAGE}"),
    }
}

fn length(expr: &Expr, catalog: &Catalog) -> Result<i64> {
    let micros = Some(interval(expr, catalog)?).filter(|micros| (MILLISECOND..=MAX_SIZE).contains(micros));
    micros.ok_or_else(|| plan_datafusion_err!("a window's length must be from 1 millisecond to 36500 days"))
}
