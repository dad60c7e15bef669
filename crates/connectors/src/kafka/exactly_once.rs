//! The Kafka sink with `delivery: ExactlyOnce`. Rows wait in the checkpoint's own files.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use streamjob_api::{Failure, KafkaSink};
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Barrier, Context};
use tokio::sync::Mutex;

use super::{
    access::Access,
    encoder::Encoder,
    publish::{Publisher, StagedMessages},
    staged::StagedValues,
    transaction::Route,
    values::ValueEncoder,
};
use crate::{
    BadRecord, SharedPolicy, SinkWriter, Staged,
    connector::{Committer, SinkParts, StagedOutput},
    data_loss::Loss,
    row_files::RowFiles,
};

/// A publisher whose transactional id ends in `owner`.
fn publisher(sink: &str, spec: &KafkaSink, access: &Access, owner: &str) -> Publisher {
    let transactional_id = format!("{}.{owner}", spec.transactional_id_prefix());
    let route = Route { topic: spec.topic.clone(), marker_topic: spec.marker_topic().into(), transactional_id };
    Publisher::new(format!("sink {sink}"), access.clone(), route)
}

/// Uses an id that no job publishes under, so it fences none.
pub async fn probe(sink: &str, spec: &KafkaSink, context: &Context) -> Result<(), Failure> {
    publisher(sink, spec, &Access::for_sink(spec, context), "check").open(true).await
}

pub async fn open(
    sink: &str,
    spec: &KafkaSink,
    encoder: Encoder,
    values: Option<ValueEncoder>,
    context: &Context,
    policy: SharedPolicy,
) -> Result<SinkParts, Failure> {
    let access = Access::for_sink(spec, context);
    let of_part = |part: usize| publisher(sink, spec, &access, &format!("{}.{sink}.{part}", context.lineage));
    let (worker, workers) = (context.worker as usize, context.order.spec.parallelism as usize);
    let mut publisher = of_part(worker);
    publisher.open(false).await?;
    // Fences the workers that a scale-down removed. An open transaction of theirs would keep everyone from
    // reading markers.
    let parts = context.restored.as_ref().map_or(0, |restored| restored.parts.len());
    for part in (worker..parts).step_by(workers).skip(1) {
        of_part(part).open(false).await?;
    }
    let last = StagedMessages {
        sink: sink.into(),
        // Publishing needs nothing of the format, and a release that knows no formats would refuse its fields.
        spec: KafkaSink {
            format: None,
            registry: None,
            avro_schema: None,
            protobuf: None,
            delimiter: None,
            flink_format: None,
            key_format: None,
            ..spec.clone()
        },
        encoder,
        transactional_id: publisher.route.transactional_id.clone(),
        marker_topic_id: None,
        checkpoint: 0,
        previous: 0,
    };
    let publisher = Arc::new(Mutex::new(publisher));
    let writer = ExactlyOnceWriter { rows: RowFiles::new(sink, context), values, last, publisher: publisher.clone() };
    Ok(SinkParts { writer: Box::new(writer), committer: Some(Box::new(TopicCommitter { publisher, policy })) })
}

struct ExactlyOnceWriter {
    rows: RowFiles,
    values: Option<ValueEncoder>,
    /// What was staged last. Before that, its checkpoint is 0.
    last: StagedMessages,
    /// The committer's. Only `stage` reads it, and that never runs during a publish.
    publisher: Arc<Mutex<Publisher>>,
}

#[async_trait]
impl SinkWriter for ExactlyOnceWriter {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        let (rows, skipped) = match &mut self.values {
            Some(values) => values.encode(&rows).await?,
            None => (rows, Vec::new()),
        };
        if rows.num_rows() > 0 {
            self.rows.write(&rows).await?;
        }
        Ok(skipped)
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure> {
        let files = self.rows.finish().await?;
        if files.is_empty() {
            return Ok(None);
        }
        let publisher = self.publisher.lock().await;
        self.last.previous = self.last.checkpoint.max(publisher.published());
        self.last.checkpoint = barrier.id;
        self.last.marker_topic_id.clone_from(&publisher.marker_topic_id);
        Ok(Some(match self.values {
            Some(_) => StagedValues(self.last.clone()).to_staged(files),
            None => self.last.to_staged(files),
        }))
    }
}

struct TopicCommitter {
    publisher: Arc<Mutex<Publisher>>,
    policy: SharedPolicy,
}

#[async_trait]
impl Committer for TopicCommitter {
    async fn publish(
        &mut self,
        output: &dyn StagedOutput,
        files: &[StateFile],
        loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        let with_values = output.downcast::<StagedValues>().map(|staged| &staged.0);
        let Some(staged) = with_values.or(output.downcast::<StagedMessages>()) else { return Ok(None) };
        let own = &mut *self.publisher.lock().await;
        let has_moved = staged.marker_topic_id.is_some() && staged.marker_topic_id == own.marker_topic_id;
        if staged.spec.brokers != own.access.brokers && !has_moved {
            return Ok(None);
        }
        let route = staged.route();
        if route == own.route {
            return own.publish(staged, files, loss, &self.policy).await.map(Some);
        }
        let takes_own_id = route.transactional_id == own.route.transactional_id;
        let mut other = Publisher::new(own.who.clone(), own.access.clone(), route);
        let skipped = other.publish(staged, files, loss, &self.policy).await?;
        // The other producer has fenced ours.
        if takes_own_id {
            *own = Publisher::new(own.who.clone(), own.access.clone(), own.route.clone());
            own.open(false).await?;
        }
        Ok(Some(skipped))
    }
}
