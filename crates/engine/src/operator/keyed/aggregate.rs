//! GROUP BY with any aggregates, over appends or changes.
//!
//! A key's summary is its number of rows, the results that it last emitted, and each aggregate's accumulator.

use std::sync::Arc;

use streamjob_api::Failure;
use streamjob_sql::{Call, Keyed};
use streamjob_state::codec::{Cursor, put_bytes};

use super::{
    accumulator::{Accumulator, Site, overflow},
    logic::{Group, Logic},
    output::Output,
    row::{numbered, numbers},
};

pub struct Aggregate {
    pub calls: Vec<Call>,
    pub plan: Arc<Keyed>,
}

impl Logic for Aggregate {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let Group { key, changes, maps: [map, _], is_closing, .. } = group;
        let ([mut rows, had_row], rest) = numbers(map.summary())?;
        let mut rest = Cursor(rest);
        let emitted = if had_row == 1 { Some(rest.bytes()?.to_vec()) } else { None };
        let mut accumulators =
            self.calls.iter().map(|_| Accumulator::read(&mut rest)).collect::<Result<Vec<_>, _>>()?;
        let sites =
            || self.calls.iter().enumerate().map(|(at, call)| Site::new(call, at, self.plan.inputs[0].retracts));
        for change in changes[0] {
            // The row that it retracts has expired.
            if rows + change.weight < 0 {
                continue;
            }
            rows += change.weight;
            for (accumulator, site) in accumulators.iter_mut().zip(sites()) {
                accumulator.add(site, change.row, change.weight, map).await?;
            }
        }

        let mut results = (rows > 0 && (*is_closing || !self.plan.closes)).then(Vec::new);
        for (accumulator, site) in accumulators.iter_mut().zip(sites()) {
            if let Some(values) = &mut results
                && !accumulator.result(site, map, values).await?
            {
                out.skip(key, &overflow(site.call)).await?;
                results = None;
            }
        }
        // What follows must not forget a key that is in use.
        if results != emitted || !self.plan.retracts && self.plan.ttl(0).is_some() {
            for (values, weight) in [(emitted.as_ref().filter(|_| self.plan.retracts), -1), (results.as_ref(), 1)] {
                out.push(&[key, values.map_or(&[], |it| it)], if values.is_some() { weight } else { 0 }).await?;
            }
        }
        if rows == 0 {
            return map.clear().await;
        }
        let mut summary = numbered(&[rows, results.is_some().into()], &[]);
        results.inspect(|results| put_bytes(&mut summary, results));
        accumulators.iter().for_each(|accumulator| accumulator.write(&mut summary));
        map.set_summary(summary);
        Ok(())
    }
}
