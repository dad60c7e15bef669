//! Checks a datagen source's options against its columns, and makes a generator for each.

use std::ops::RangeInclusive;

use arrow::{
    compute::kernels::cast_utils::parse_decimal,
    datatypes::{DataType, Decimal128Type, Field, Schema},
};
use streamjob_api::{DatagenField, DatagenKind, DatagenNumber, DatagenSource, Invalid, require};
use streamjob_batch::{find_name, map_entry};
use xxhash_rust::xxh3::xxh3_64;

use super::generator::{Generator, Scalar, Values};
use crate::format::MAX_RECORD_BYTES;

const DEFAULT_TEXT_LENGTH: u32 = 100;
const DEFAULT_COLLECTION_SIZE: u32 = 3;
/// A thousand years, which keeps a timestamp within the years that can be written.
const MAX_PAST_MILLIS: u64 = 365_000 * 86_400_000;

pub struct Table {
    pub columns: Vec<Generator>,
    /// How many rows it has, if it ends.
    pub rows: Option<u64>,
    /// About the most that a row takes.
    pub row_bytes: usize,
}

impl Table {
    /// `field` is the source's path in the manifest.
    pub fn new(spec: &DatagenSource, source: &str, schema: &Schema, field: &str) -> Result<Self, Invalid> {
        let (field, unused) = (format!("{field}.datagen.fields"), spec.fields.iter().flatten().collect());
        let mut builder = Builder { source, field: &field, unused, paths: Vec::new(), rows: spec.number_of_rows };
        let columns = schema.fields().iter().map(|column| builder.generator(column, column.name().clone()));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        if let Some((name, _)) = builder.unused.first() {
            let problem = format!("names no column that is generated; write one of: {}", builder.paths.join(", "));
            return Err(Invalid::new(format!("{field}.{name}"), problem));
        }
        let row_bytes = columns.iter().map(most_bytes).fold(0, usize::saturating_add);
        let problem =
            format!("a row would be longer than the limit of {} MiB; lower a `length`", MAX_RECORD_BYTES >> 20);
        require(row_bytes <= MAX_RECORD_BYTES, &field, problem)?;
        Ok(Self { columns, rows: builder.rows, row_bytes })
    }
}

fn most_bytes(generator: &Generator) -> usize {
    let of_scalar = |scalar: &Scalar| match scalar {
        Scalar::Text(lengths) | Scalar::Bytes(lengths) => lengths.end() + 4,
        _ => 8,
    };
    match &generator.values {
        Values::Scalar(scalar) => of_scalar(scalar),
        Values::Row(fields) => fields.iter().map(most_bytes).fold(0, usize::saturating_add),
        Values::Array(size, element) => most_bytes(element).saturating_mul(*size.max(&1)),
        Values::Map(size, key, value) => most_bytes(value).saturating_add(of_scalar(key)).saturating_mul(*size.max(&1)),
    }
}

struct Builder<'a> {
    source: &'a str,
    field: &'a str,
    /// The entries of `fields` that no column has taken yet.
    unused: Vec<(&'a String, &'a DatagenField)>,
    paths: Vec<String>,
    rows: Option<u64>,
}

impl Builder<'_> {
    fn generator(&mut self, column: &Field, path: String) -> Result<Generator, Invalid> {
        let found =
            find_name(self.unused.iter().map(|(name, _)| name.as_str()), &path).map(|at| self.unused.remove(at));
        let field = format!("{}.{}", self.field, found.map_or(&path, |(name, _)| name));
        let (options, data_type) = (found.map(|(_, options)| options.clone()).unwrap_or_default(), column.data_type());
        self.paths.push(path.clone());
        let null_rate = options.null_rate.unwrap_or_default();
        require(
            null_rate == 0.0 || column.is_nullable(),
            format!("{field}.nullRate"),
            "the column is NOT NULL; remove it",
        )?;

        let size = options.length.unwrap_or(DEFAULT_COLLECTION_SIZE) as usize;
        let mut inner = |part: &Field, name: &str| self.generator(part, format!("{path}.{name}"));
        let values = match (data_type, map_entry(data_type)) {
            _ if options.kind == Some(DatagenKind::Sequence) => {
                Values::Scalar(self.sequence(&options, data_type, &field)?)
            }
            (_, Some((key, value))) => match inner(key, "key")?.values {
                Values::Scalar(keys) => Values::Map(size, keys, Box::new(inner(value, "value")?)),
                _ => return Err(Invalid::new(field, "the keys of a map must be single values")),
            },
            (DataType::List(element), _) => Values::Array(size, Box::new(inner(element, "element")?)),
            (DataType::Struct(parts), _) => {
                Values::Row(parts.iter().map(|part| inner(part, part.name())).collect::<Result<_, _>>()?)
            }
            _ => Values::Scalar(random(&options, data_type, &field)?),
        };
        let usable: &[&str] = match &values {
            Values::Scalar(Scalar::Exact(..) | Scalar::Float(_)) => &["min", "max", "nullRate"],
            Values::Scalar(Scalar::Text(_) | Scalar::Bytes(_)) => &["length", "varLen", "nullRate"],
            Values::Scalar(Scalar::Timestamp(_)) => &["maxPast", "nullRate"],
            Values::Array(..) | Values::Map(..) => &["length", "nullRate"],
            _ => &["nullRate"],
        };
        if let Some(option) = options.random_options().find(|option| !usable.contains(option)) {
            let problem = format!("does not apply to the column's type, which takes only {}", usable.join(", "));
            return Err(Invalid::new(format!("{field}.{option}"), problem));
        }
        let seed = xxh3_64(format!("{}.{path}", self.source).to_lowercase().as_bytes());
        Ok(Generator { seed, null_rate, values })
    }

    fn sequence(&mut self, options: &DatagenField, data_type: &DataType, field: &str) -> Result<Scalar, Invalid> {
        let is_countable = data_type.is_numeric() || data_type.is_string();
        require(is_countable, format!("{field}.kind"), "a sequence needs a column of numbers or text")?;
        let (start, end) = (options.start.unwrap_or_default(), options.end.unwrap_or_default());
        if let Some((digits, scale)) = exact_range(data_type) {
            let whole = |digits: &i128| digits / 10_i128.pow(scale.unsigned_abs().into());
            let (least, most) = (whole(digits.start()), whole(digits.end()));
            let fits = least <= start.into() && most >= end.into();
            require(fits, field, format!("`start` and `end` must be from {least} to {most}, which the column holds"))?;
        }
        self.rows = Some(end.abs_diff(start).saturating_add(1).min(self.rows.unwrap_or(u64::MAX)));
        Ok(Scalar::Sequence(start))
    }
}

/// For an integer or a decimal: the digits that it can hold, and its scale.
fn exact_range(data_type: &DataType) -> Option<(RangeInclusive<i128>, i8)> {
    let bits = data_type.primitive_width()? * 8;
    match *data_type {
        DataType::Decimal128(precision, scale) => {
            Some(10_i128.pow(precision.into()) - 1).map(|most| (-most..=most, scale))
        }
        _ if data_type.is_signed_integer() => Some((-(1 << (bits - 1))..=(1 << (bits - 1)) - 1, 0)),
        _ if data_type.is_unsigned_integer() => Some((0..=(1 << bits) - 1, 0)),
        _ => None,
    }
}

fn random(options: &DatagenField, data_type: &DataType, field: &str) -> Result<Scalar, Invalid> {
    if let Some((held, scale)) = exact_range(data_type) {
        // As in Flink, a decimal or a float is not negative unless `min` says so.
        let least = if data_type.is_integer() { *held.start() } else { 0 };
        let parse = |text: &str| match data_type.is_integer() {
            true => text.parse().ok(),
            false => parse_decimal::<Decimal128Type>(text, 38, scale).ok(),
        };
        let digits = bounds(options, least..=*held.end(), |text| parse(text).filter(|it| held.contains(it)), field)?;
        return Ok(Scalar::Exact(digits, scale));
    }
    let length = options.length.unwrap_or(DEFAULT_TEXT_LENGTH) as usize;
    let lengths = if options.var_len == Some(true) { length.min(1)..=length } else { length..=length };
    Ok(match data_type {
        DataType::Float32 | DataType::Float64 => {
            let largest = if *data_type == DataType::Float32 { f32::MAX.into() } else { f64::MAX };
            let parse = |text: &str| text.parse().ok().filter(|number: &f64| number.abs() <= largest);
            Scalar::Float(bounds(options, 0.0..=largest, parse, field)?)
        }
        DataType::Timestamp(..) => {
            let past = options.max_past.unwrap_or_default().millis();
            require(past <= MAX_PAST_MILLIS, format!("{field}.maxPast"), "must be at most 365000d")?;
            Scalar::Timestamp(past.cast_signed())
        }
        DataType::Boolean => Scalar::Boolean,
        DataType::Date32 => Scalar::Date,
        DataType::Time64(_) => Scalar::Time,
        DataType::Binary => Scalar::Bytes(lengths),
        _ => Scalar::Text(lengths),
    })
}

/// `parse` gives `None` for a number that the column cannot hold.
fn bounds<T: PartialOrd + Copy>(
    options: &DatagenField,
    default: RangeInclusive<T>,
    parse: impl Fn(&str) -> Option<T>,
    field: &str,
) -> Result<RangeInclusive<T>, Invalid> {
    let bound = |name: &str, given: &Option<DatagenNumber>, default: &T| match given {
        Some(DatagenNumber(text)) => parse(text)
            .ok_or_else(|| Invalid::new(format!("{field}.{name}"), format!("the column's type cannot hold {text}"))),
        None => Ok(*default),
    };
    let range = bound("min", &options.min, default.start())?..=bound("max", &options.max, default.end())?;
    require(!range.is_empty(), format!("{field}.min"), "must be set to no more than `max`")?;
    Ok(range)
}
