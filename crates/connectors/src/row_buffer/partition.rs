//! Sorts a batch by partition.

use std::{collections::HashMap, ops::Range};

use arrow::{
    array::{ArrayRef, RecordBatch, UInt32Array},
    compute::take_record_batch,
    row::{self, RowConverter, SortField},
};
use streamjob_api::Failure;
use streamjob_worker::crashed;

/// Rows in which those of one partition are side by side, in the order in which they came.
pub struct Partitioned {
    pub rows: RecordBatch,
    pub partitions: Vec<(String, Range<usize>)>,
}

impl Partitioned {
    pub fn whole(rows: RecordBatch, partition: String) -> Self {
        Self { partitions: vec![(partition, 0..rows.num_rows())], rows }
    }

    /// Rows with equal `values` share a partition. `name` is asked once for each, with one of its rows.
    pub fn by(
        rows: &RecordBatch,
        values: &[ArrayRef],
        mut name: impl FnMut(usize) -> Result<String, Failure>,
    ) -> Result<Self, Failure> {
        if values.is_empty() {
            return Ok(Self::whole(rows.clone(), name(0)?));
        }
        let keys = comparable_rows(values)?;
        let (mut numbers, mut members, mut last) = (HashMap::new(), Vec::<Vec<u32>>::new(), None);
        for (row, key) in keys.iter().enumerate() {
            let number = match last {
                Some((last_key, number)) if last_key == key => number,
                _ => *numbers.entry(key).or_insert(members.len()),
            };
            if number == members.len() {
                members.push(Vec::new());
            }
            members[number].push(row as u32);
            last = Some((key, number));
        }
        let (mut partitions, mut start) = (Vec::new(), 0);
        for rows in &members {
            partitions.push((name(rows[0] as usize)?, start..start + rows.len()));
            start += rows.len();
        }
        let order = members.concat();
        let rows =
            if order.is_sorted() { Ok(rows.clone()) } else { take_record_batch(rows, &UInt32Array::from(order)) };
        Ok(Self { rows: rows.map_err(crashed)?, partitions })
    }
}

/// Each row of `columns` as bytes, which are equal where the values are.
pub fn comparable_rows(columns: &[ArrayRef]) -> Result<row::Rows, Failure> {
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    RowConverter::new(fields).and_then(|converter| converter.convert_columns(columns)).map_err(crashed)
}
