//! A time zone, with Java's rules for the times that its clocks skip or show twice. Times are in microseconds.

use std::sync::Arc;

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeZone};
use datafusion::{
    arrow::{
        array::timezone::Tz,
        datatypes::{DataType, TimeUnit},
    },
    common::{Result, exec_datafusion_err},
};
use streamjob_batch::quoted;

use crate::types::{MICROS_PER_DAY, UTC};

#[derive(Clone, Debug)]
pub struct Zone {
    name: Arc<str>,
    rules: Tz,
}

/// What a clock in UTC shows at this time.
pub fn clock(micros: i64) -> Result<NaiveDateTime> {
    let time = DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc());
    time.ok_or_else(|| exec_datafusion_err!("a time is more than 260,000 years from now"))
}

impl Zone {
    /// Takes a name such as `Europe/Berlin`, or an offset such as `GMT+8` or `GMT-03:30`.
    pub fn parse(text: &str) -> Result<Self> {
        let offset = || {
            let (sign, offset) = text.strip_prefix("GMT")?.split_at_checked(1)?;
            let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "00"));
            Some(format!("{sign}{hours:0>2}:{minutes}"))
        };
        let name = offset().unwrap_or_else(|| text.to_owned());
        // To Java, an offset without `GMT` is not the name of a zone.
        let rules = name.parse().ok().filter(|_| !text.starts_with(['+', '-'])).ok_or_else(|| {
            exec_datafusion_err!(
                "{} is not a time zone; write one such as 'Europe/Berlin' or 'GMT+08:00'",
                quoted(text)
            )
        })?;
        Ok(Self { name: name.into(), rules })
    }

    pub fn is_utc(&self) -> bool {
        &*self.name == UTC
    }

    /// The type from which a window reads this zone.
    pub fn arrow(&self) -> DataType {
        DataType::Timestamp(TimeUnit::Microsecond, Some(self.name.clone()))
    }

    pub fn offset(&self, instant: i64) -> Result<i64> {
        Ok(micros(self.rules.offset_from_utc_datetime(&clock(instant)?)))
    }

    pub fn local(&self, instant: i64) -> Result<i64> {
        Ok(self.offset(instant)? + instant)
    }

    /// As in `java.time`, a time that clocks show twice is the earlier one.
    pub fn instant(&self, local: i64) -> Result<i64> {
        Ok(self.instants(local)?.0)
    }

    /// The earlier and the later instant at which clocks show `local`. A skipped time has the offset of before.
    pub fn instants(&self, local: i64) -> Result<(i64, i64)> {
        let (first, last) = match self.rules.offset_from_local_datetime(&clock(local)?) {
            LocalResult::Single(offset) => (micros(offset), micros(offset)),
            LocalResult::Ambiguous(first, last) => (micros(first), micros(last)),
            LocalResult::None => self.offset(local - MICROS_PER_DAY).map(|offset| (offset, offset))?,
        };
        Ok((local - first, local - last))
    }
}

fn micros(offset: impl Offset) -> i64 {
    i64::from(offset.fix().local_minus_utc()) * 1_000_000
}
