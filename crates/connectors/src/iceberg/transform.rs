//! Partition transforms.

use std::{fmt, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryBuilder, RecordBatch},
    buffer::NullBuffer,
};
use k8s_openapi::jiff::{Span, civil};
use streamjob_api::{Failure, Reason};

use super::{schema::Primitive, value};

const MICROS_PER_HOUR: i128 = 3_600_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
    Void,
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(count) => write!(f, "bucket[{count}]"),
            Self::Truncate(width) => write!(f, "truncate[{width}]"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

impl Transform {
    /// Reads it as a partition spec has it.
    pub fn parse(name: &str) -> Option<Self> {
        let number = |start| {
            let number: i32 = name.strip_prefix(start)?.strip_suffix(']')?.parse().ok()?;
            u32::try_from(number).ok().filter(|number| *number > 0)
        };
        let plain = [Self::Identity, Self::Year, Self::Month, Self::Day, Self::Hour, Self::Void];
        let plain = plain.into_iter().find(|it| it.to_string() == name);
        plain.or(number("bucket[").map(Self::Bucket)).or(number("truncate[").map(Self::Truncate))
    }

    /// `None` if it does not apply to a `source` of this type.
    pub fn result_type(self, source: Primitive) -> Option<Primitive> {
        use Primitive::*;
        match (self, source) {
            (Self::Identity | Self::Void, _) | (Self::Truncate(_), Int | Long | Decimal(..) | String | Binary) => {
                Some(source)
            }
            (Self::Bucket(_), Boolean | Float | Double) => None,
            (Self::Bucket(_), _) | (Self::Year | Self::Month, Date | Timestamp | Timestamptz) => Some(Int),
            (Self::Day, Date | Timestamp | Timestamptz) => Some(Date),
            (Self::Hour, Timestamp | Timestamptz) => Some(Int),
            _ => None,
        }
    }

    /// Replaces a `value` of the type `source` by its partition's. `None` for a date beyond the calendar.
    fn apply(self, source: Primitive, value: &mut Vec<u8>) -> Option<()> {
        let number = || value::integer(value, source);
        let days = || if source == Primitive::Date { number() } else { number().div_euclid(24 * MICROS_PER_HOUR) };
        let date = || civil::date(1970, 1, 1).checked_add(Span::new().try_days(days() as i64).ok()?).ok();
        let result = match self {
            Self::Identity | Self::Void => return Some(()),
            Self::Truncate(width) if value::is_integer(source) => number() - number().rem_euclid(width.into()),
            Self::Truncate(width) => {
                let starts_unit = |byte: &u8| source != Primitive::String || byte & 0xc0 != 0x80;
                let end = value.iter().enumerate().filter(|(_, byte)| starts_unit(byte)).nth(width as usize);
                value.truncate(end.map_or(usize::MAX, |(at, _)| at));
                return Some(());
            }
            Self::Bucket(count) => {
                // So that an int which is promoted to a long stays in its bucket.
                let widened =
                    matches!(source, Primitive::Int | Primitive::Date).then(|| (number() as i64).to_le_bytes());
                let mut hashed: &[u8] = widened.as_ref().map_or(value, |bytes| bytes);
                ((murmur3::murmur3_32(&mut hashed, 0).ok()? & 0x7fff_ffff) % count).into()
            }
            Self::Year => i128::from(date()?.year()) - 1970,
            Self::Month => date().map(|date| (i128::from(date.year()) - 1970) * 12 + i128::from(date.month()) - 1)?,
            Self::Day => days(),
            Self::Hour => number().div_euclid(MICROS_PER_HOUR),
        };
        value.clear();
        value::write_integer(result, self.result_type(source)?, value);
        Some(())
    }
}

/// One field of a partition spec, for rows that have the table's columns.
pub struct Partitioner {
    pub name: String,
    pub transform: Transform,
    /// The source's index at each level of structs.
    pub path: Vec<usize>,
    pub source: Primitive,
    pub result: Primitive,
}

impl Partitioner {
    /// Each row's value, as a `Binary` column in Iceberg's binary form.
    pub fn values(&self, rows: &RecordBatch) -> Result<ArrayRef, Failure> {
        let mut column = rows.column(self.path[0]);
        let mut nulls = column.nulls().cloned();
        for &index in &self.path[1..] {
            column = column.as_struct().column(index);
            nulls = NullBuffer::union(nulls.as_ref(), column.nulls());
        }
        let (mut values, mut value) = (BinaryBuilder::new(), Vec::new());
        for row in 0..rows.num_rows() {
            if self.transform == Transform::Void || nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                values.append_null();
                continue;
            }
            value.clear();
            value::write(column, self.source, row, &mut value);
            self.transform.apply(self.source, &mut value).ok_or_else(|| {
                Failure::new(Reason::BadRecord, format!("partition `{}`: the year is beyond 9999", self.name))
            })?;
            values.append_value(&value);
        }
        Ok(Arc::new(values.finish()))
    }
}
