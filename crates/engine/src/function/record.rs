//! A record on its way to the worker that owns its key.

use datafusion::arrow::array::RecordBatch;
use streamjob_api::Failure;
use streamjob_connectors::{BadRecord, format};
use streamjob_sql::Call;
use streamjob_state as state;
use streamjob_state::{
    codec::{Cursor, DecodeError, put_bytes},
    value::Column,
};
use streamjob_worker::crashed;

use crate::rows::Position;

pub struct Record<'a> {
    pub key: &'a [u8],
    /// The key's columns, and all columns, as JSON objects.
    pub key_json: &'a [u8],
    pub json: &'a [u8],
    pub position: Position<'a>,
}

impl<'a> Record<'a> {
    pub fn read_all(parcels: &'a [Vec<u8>]) -> Result<Vec<Self>, DecodeError> {
        let mut records = Vec::new();
        for mut parcel in parcels.iter().map(|parcel| Cursor(parcel)) {
            while !parcel.is_empty() {
                let (key, key_json, json) = (parcel.bytes()?, parcel.bytes()?, parcel.bytes()?);
                let place = std::str::from_utf8(parcel.bytes()?).map_err(|_| DecodeError)?;
                records.push(Self { key, key_json, json, position: Position { place, number: parcel.i64()? } });
            }
        }
        Ok(records)
    }

    pub fn bad(&self, step: &str, error: &str) -> BadRecord {
        BadRecord {
            position: self.position.to_string(),
            raw: self.json.to_vec(),
            error: format!("function `{step}`: {error}"),
        }
    }
}

/// What to send to each of `workers`. Records without a key stay `here`.
pub fn route(plan: &Call, rows: &RecordBatch, here: usize, workers: usize) -> Result<Vec<Vec<u8>>, Failure> {
    let (mut values, mut keys) = (Vec::new(), Vec::new());
    format::json_lines(&format::columns_only(rows)?, &mut values)?;
    if !plan.key.is_empty() {
        format::json_lines(&rows.project(&plan.key).map_err(crashed)?, &mut keys)?;
    }
    let columns = plan.key.iter().map(|&column| Column::new(rows.column(column)));
    let columns = columns.collect::<Result<Vec<_>, _>>().map_err(crashed)?;

    let (mut parcels, mut key) = (vec![Vec::new(); workers], Vec::new());
    let mut keys = keys.split(|byte| *byte == b'\n');
    for (row, json) in (0..rows.num_rows()).zip(values.split(|byte| *byte == b'\n')) {
        key.clear();
        columns.iter().for_each(|column| column.get(row).write(&mut key));
        let parcel = &mut parcels[if key.is_empty() { here } else { state::owner(state::hash(&key), workers) }];
        let position = Position::of(rows, row);
        for field in [&key, keys.next().unwrap_or_default(), json, position.place.as_bytes()] {
            put_bytes(parcel, field);
        }
        parcel.extend_from_slice(&position.number.to_le_bytes());
    }
    Ok(parcels)
}
