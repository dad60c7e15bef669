//! A table of a case, which either appends or changes, and its rows.

use std::{collections::BTreeMap, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray, Int8Array, Int64Array, RecordBatch, UInt32Array, new_null_array},
    compute::{cast, filter_record_batch, take},
    datatypes::{DataType, Field, Schema, SchemaRef},
    json::ReaderBuilder,
    util::display::array_value_to_string,
};
use fastrand::Rng;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};
use streamjob_batch::{Change, own_columns};
use streamjob_connectors::format::json_lines;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::tests::{
    input::{self, EVENT_TIME, LATENESS_SECONDS},
    job::PARTITIONS,
};

/// The last column of a table of changes. It is true in a row that deletes its key.
const DELETED: &str = "deleted";

#[derive(Clone, Deserialize, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Table {
    schema: String,
    /// With one, the rows are upserts and deletes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub primary_key: Vec<String>,
    /// Whether no two rows have the same event time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    distinct_times: bool,
    most_rows: usize,
    /// How many rows it has now and then instead. With 0 it never does.
    large_rows: usize,
}

impl Default for Table {
    fn default() -> Self {
        // With thousands of rows a GROUP BY holds its partial aggregates beyond their epoch.
        Self { schema: String::new(), primary_key: Vec::new(), distinct_times: false, most_rows: 300, large_rows: 9000 }
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(schema) => Ok(Self { schema, ..Self::default() }),
            fields => Self::deserialize(fields).map_err(serde::de::Error::custom),
        }
    }
}

impl Table {
    pub fn source(&self, name: &str) -> Value {
        let mut source = json!({"name": name, "schema": self.schema, "file": {"path": name}});
        if self.has_event_time() {
            source["eventTime"] = json!({"column": EVENT_TIME, "lateness": format!("{LATENESS_SECONDS}s")});
        }
        if !self.primary_key.is_empty() {
            (source["envelope"], source["primaryKey"]) = ("Upsert".into(), json!(self.primary_key));
        }
        source
    }

    fn has_event_time(&self) -> bool {
        self.schema.split(',').any(|column| column.split_whitespace().next() == Some(EVENT_TIME))
    }

    /// The table's rows in order: the `given` ones, or else seeded ones. `read` has the columns that its source reads.
    pub fn rows(&self, read: &SchemaRef, given: Option<&[Value]>, random: &mut Rng) -> RecordBatch {
        let deleted = (!self.primary_key.is_empty()).then(|| Arc::new(Field::new(DELETED, DataType::Boolean, true)));
        let fields: Vec<_> = read.fields()[..own_columns(read)].iter().cloned().chain(deleted).collect();
        let schema = Arc::new(Schema::new(fields));
        if let Some(given) = given {
            let decoder = ReaderBuilder::new(schema.clone()).with_strict_mode(true).with_batch_size(given.len() + 1);
            let mut decoder = decoder.build_decoder().unwrap();
            decoder.serialize(given).unwrap();
            return decoder.flush().unwrap().unwrap_or_else(|| RecordBatch::new_empty(schema));
        }
        let count = match random.u8(..36) {
            0..3 if self.large_rows > 0 => self.large_rows,
            3 => random.usize(..3),
            _ => random.usize(self.most_rows / 4..=self.most_rows),
        };
        let mut columns = input::partition(&schema, count, random).columns().to_vec();
        let mut set = BTreeMap::new();
        if !self.primary_key.is_empty() {
            set = self.make_changes(&mut columns, count, random);
        }
        if self.has_event_time() && (self.distinct_times || !self.primary_key.is_empty()) {
            set.insert(EVENT_TIME, distinct_times(count, self.primary_key.is_empty(), random));
        }
        for (name, values) in set {
            let (at, field) = schema.column_with_name(name).unwrap();
            columns[at] = cast(&values, field.data_type()).unwrap();
        }
        RecordBatch::try_new(schema, columns).unwrap()
    }

    /// Chooses each row's key and whether it deletes, and returns those columns. An update leaves some of the other
    /// `columns` as they were, or all.
    fn make_changes(&self, columns: &mut [ArrayRef], count: usize, random: &mut Rng) -> BTreeMap<&str, ArrayRef> {
        let keys = 2 + count / [1, 3, 8][random.usize(..3)];
        let keys: Vec<_> = (0..count).map(|_| random.usize(..keys)).collect();
        for column in columns {
            let mut last = BTreeMap::new();
            let rows = keys.iter().zip(0..).map(|(key, row)| {
                *last.entry(key).and_modify(|last| *last = if random.bool() { row } else { *last }).or_insert(row)
            });
            *column = take(column, &UInt32Array::from_iter_values(rows), None).unwrap();
        }
        let deletes = [1, 2, 5][random.usize(..3)];
        let deleted: BooleanArray = (0..count).map(|_| Some(random.u8(..10) < deletes)).collect();
        // Each column of the key is a digit of its number in base 3, and the last has the remaining digits.
        let digits = self.primary_key.iter().enumerate().map(|(place, name)| {
            let base = if place + 1 == self.primary_key.len() { usize::MAX } else { 3 };
            let digits = keys.iter().map(|key| (key / 3usize.pow(place as u32) % base) as i64);
            (name.as_str(), Arc::new(Int64Array::from_iter_values(digits)) as ArrayRef)
        });
        digits.chain([(DELETED, Arc::new(deleted) as ArrayRef)]).collect()
    }

    /// Spreads `rows` over partitions with the columns `read`. A key's changes stay in one.
    pub fn partitions(&self, rows: &RecordBatch, read: &SchemaRef, random: &mut Rng) -> Vec<RecordBatch> {
        let (count, seed, mut columns) = (rows.num_rows(), random.u64(..), rows.columns().to_vec());
        if let Some(deleted) = columns.pop_if(|_| !self.primary_key.is_empty()) {
            let change = |deleted| if deleted == Some(true) { Change::Delete } else { Change::Upsert } as i8;
            columns.push(Arc::new(Int8Array::from_iter_values(deleted.as_boolean().iter().map(change))));
            columns.push(new_null_array(read.fields()[columns.len()].data_type(), count));
        }
        let place = |row: usize| {
            let key = self.primary_key.iter().map(|name| array_value_to_string(&rows[name.as_str()], row).unwrap());
            let key = key.reduce(|left, right| left + &right).unwrap_or_else(|| row.to_string());
            xxh3_64_with_seed(key.as_bytes(), seed) as usize % PARTITIONS
        };
        let places: Vec<_> = (0..count).map(place).collect();
        let all = RecordBatch::try_new(read.clone(), columns).unwrap();
        let partition = |number| filter_record_batch(&all, &places.iter().map(|it| Some(*it == number)).collect());
        (0..PARTITIONS).map(|number| partition(number).unwrap()).collect()
    }
}

fn distinct_times(count: usize, out_of_order: bool, random: &mut Rng) -> ArrayRef {
    let (mut seconds, mut times) = (random.i64(-20..0), Vec::new());
    for _ in 0..count {
        seconds += random.i64(1..=2);
        times.push(seconds * 1_000_000);
    }
    if out_of_order {
        // Three such times lie within the lateness.
        times.chunks_mut(3).for_each(|times| random.shuffle(times));
    }
    Arc::new(Int64Array::from(times))
}

/// The rows as a case lists them.
pub fn objects(rows: &RecordBatch) -> Vec<Value> {
    let mut lines = Vec::new();
    json_lines(rows, &mut lines).unwrap();
    let mut rows: Vec<Value> = serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect();
    for row in rows.iter_mut().filter_map(Value::as_object_mut) {
        row.retain(|name, value| !value.is_null() && (name != DELETED || *value == true));
    }
    rows
}
