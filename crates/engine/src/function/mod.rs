//! A function step: the user's process is given records with the state of their keys, and answers
//! with rows and the new state. `docs/functions.md` has the wire format.

mod batch;
mod endpoint;
mod record;
mod suspicion;
mod wire;

use std::{collections::BTreeMap, sync::Arc};

use batch::Batch;
use datafusion::arrow::array::RecordBatch;
use endpoint::Endpoint;
use futures::future::try_join_all;
use record::Record;
pub use record::route;
use streamjob_api::{Failure, Pipeline};
use streamjob_sql::{Call, NodeId, Op, Plan};
use streamjob_state::Store;
use streamjob_worker::{crashed, workload::Context};
use suspicion::{Suspicion, Verdict};

use super::{policy::Stage, step::Referee};

const BATCH_RECORDS: usize = 500;
const BATCH_BYTES: usize = 1 << 20;

pub struct Function {
    pub plan: Arc<Call>,
    step: String,
    endpoint: Endpoint,
    suspicion: Suspicion,
}

impl Function {
    /// Returns once every function of `plan` listens.
    pub async fn start_all(
        pipeline: &Pipeline,
        plan: &Plan,
        context: &Context,
    ) -> Result<BTreeMap<NodeId, Self>, Failure> {
        let calls = plan.nodes.iter().enumerate().filter_map(|(id, node)| match &node.op {
            Op::Function(_, call) => Some((id, call.clone())),
            _ => None,
        });
        let calls: Vec<_> = calls.zip(pipeline.companions()).collect();
        let started = calls.into_iter().map(|((id, plan), companion)| async move {
            let endpoint = Endpoint::start(&companion, plan.spec.timeout(), context).await?;
            let suspicion = Suspicion::new(&companion.step, &plan.spec, context.order.note.as_ref());
            Ok::<_, Failure>((id, Self { plan, step: companion.step, endpoint, suspicion }))
        });
        Ok(try_join_all(started).await?.into_iter().collect())
    }

    /// Runs the records of `parcels` through the function, in order.
    pub fn apply(
        &mut self,
        parcels: &[Vec<u8>],
        mut store: Option<&mut Store>,
        referee: &Referee,
    ) -> Result<Vec<RecordBatch>, Failure> {
        let records = Record::read_all(parcels).map_err(crashed)?;
        let (mut rest, mut results) = (records.as_slice(), Vec::new());
        while !rest.is_empty() {
            let (records, later) = rest.split_at(self.batch_length(rest));
            rest = later;
            let outcome = match self.suspicion.verdict(&records[0]) {
                Verdict::Guilty if referee.tally.policy.allows_skips() => {
                    let record = records[0].bad(&self.step, suspicion::CHARGE);
                    referee.skip(Stage::Processing, &self.step, &[record]).map(|()| None)
                }
                _ => Batch::new(self, records, store.as_deref_mut(), referee).run(),
            };
            results.extend(outcome.map_err(|failure| Failure { note: self.suspicion.note(), ..failure })?);
        }
        Ok(results)
    }

    /// How many of `records` go in one call. A suspect goes alone, so that a crash names it.
    fn batch_length(&self, records: &[Record]) -> usize {
        let mut bytes = 0;
        let fits = |record: &&Record| {
            bytes += record.json.len();
            bytes <= BATCH_BYTES && self.suspicion.verdict(record) == Verdict::Clear
        };
        records.iter().take(BATCH_RECORDS).take_while(fits).count().max(1)
    }
}
