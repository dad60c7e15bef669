//! Asks a lookup table for the keys of each batch, and gives each row the array of its matches.

use std::{rc::Rc, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, ListArray, StructArray, UInt32Array},
    buffer::OffsetBuffer,
    compute::{take, take_record_batch},
    datatypes::{Field, Schema},
    error::ArrowError,
};
use async_trait::async_trait;
use datafusion::common::HashMap;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_connectors::{Found, LookupTable};
use streamjob_sql as sql;
use streamjob_worker::crashed;

use super::{
    contract::{Context, Delivery, Distribution, Operator},
    evaluate::passing,
    rows::Encoded,
};
use crate::errors::Stage;

/// One batch that goes out has at most this many matches, unless one row has more.
const PIECE_MATCHES: usize = 1 << 16;

pub struct Lookup {
    pub plan: Arc<sql::Lookup>,
    pub table: Box<dyn LookupTable>,
    /// The table's, for messages.
    pub name: String,
}

impl Lookup {
    /// The table's rows for `batch`, and for each row of `batch` the indices of those with its key.
    async fn find(&mut self, batch: &Batch, context: &Context) -> Result<(StructArray, Vec<Rc<[u32]>>), Failure> {
        let (of_table, own): (Vec<_>, Vec<_>) = self.plan.key.iter().copied().unzip();
        let (keys, columns) = (Encoded::new(batch, &own)?, batch.columns().project(&own).map_err(crashed)?);
        let asks = |row: &usize| batch.weight(*row) > 0 && columns.columns().iter().all(|column| column.is_valid(*row));
        let mut matches = HashMap::<_, Vec<u32>>::new();
        let distinct = (0..batch.len()).filter(asks).filter(|&row| matches.insert(keys.get(row), Vec::new()).is_none());
        let distinct = take_record_batch(&columns, &UInt32Array::from_iter_values(distinct.map(|row| row as u32)))
            .map_err(crashed)?;
        let Found { rows, bad } = self.table.get(distinct).await?;
        context.errors.skip(Stage::Reading, &self.name, &bad).await?;

        let (schema, columns, count) = rows.into_parts();
        let found = Batch::new(streamjob_batch::nullable(&schema), columns, count).map_err(crashed)?;
        let found_keys = Encoded::new(&found, &of_table)?;
        (0..count)
            .for_each(|row| matches.get_mut(found_keys.get(row)).into_iter().for_each(|rows| rows.push(row as u32)));
        let matches: HashMap<_, Rc<[u32]>> = matches.into_iter().map(|(key, rows)| (key, rows.into())).collect();
        let of_rows =
            (0..batch.len()).map(|row| if asks(&row) { matches[keys.get(row)].clone() } else { Rc::default() });
        Ok((found.columns().clone().into(), of_rows.collect()))
    }

    /// `batch` with the array of each row's `matches` among `found` that meet the condition.
    async fn attach(
        &self,
        batch: Batch,
        found: &StructArray,
        matches: &[Rc<[u32]>],
        context: &Context,
    ) -> Result<Batch, Failure> {
        let mut pairs: Vec<_> =
            (0..).zip(matches).flat_map(|(row, own)| own.iter().map(move |found| (row, *found))).collect();
        let matched =
            |pairs: &[(u32, u32)]| take(found, &UInt32Array::from_iter_values(pairs.iter().map(|pair| pair.1)), None);
        if let Some(condition) = &self.plan.condition {
            let rows = batch.take(&UInt32Array::from_iter_values(pairs.iter().map(|pair| pair.0)));
            let both = rows.and_then(|rows| extended(&rows, matched(&pairs)?)).map_err(crashed)?;
            let mut passes = passing(condition, both, context).await?.into_iter();
            pairs.retain(|_| passes.next() == Some(true));
        }
        let mut lengths = vec![0; batch.len()];
        pairs.iter().for_each(|pair| lengths[pair.0 as usize] += 1);
        let field = Arc::new(Field::new_list_field(found.data_type().clone(), true));
        let arrays =
            matched(&pairs).and_then(|rows| ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), rows, None));
        let columns = [batch.columns().columns(), &[Arc::new(arrays.map_err(crashed)?) as ArrayRef]].concat();
        batch.with_columns(self.plan.schema.clone(), columns).map_err(crashed)
    }
}

/// `batch` with one more column.
fn extended(batch: &Batch, column: ArrayRef) -> Result<Batch, ArrowError> {
    let (schema, mut columns, _) = batch.columns().clone().into_parts();
    let fields = [&schema.fields()[..], &[Arc::new(Field::new("match", column.data_type().clone(), true))]].concat();
    columns.push(column);
    batch.with_columns(Arc::new(Schema::new(fields)), columns)
}

#[async_trait(?Send)]
impl Operator for Lookup {
    fn inputs(&self) -> Vec<Distribution> {
        vec![Distribution::Local]
    }

    fn delivery(&self) -> Delivery {
        Delivery::EachEpoch
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        let ((found, matches), mut start) = (self.find(&batch, context).await?, 0);
        while start < batch.len() {
            let mut room = PIECE_MATCHES;
            let fitting =
                matches[start..].iter().take_while(|own| room.checked_sub(own.len()).map(|left| room = left).is_some());
            let count = fitting.count().max(1);
            let piece = self.attach(batch.slice(start, count), &found, &matches[start..start + count], context).await?;
            context.emit(piece);
            context.flush().await;
            start += count;
        }
        Ok(())
    }
}
