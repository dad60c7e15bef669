//! Takes some records through the function, over as many calls as their errors need.

use std::collections::{HashMap, VecDeque};

use serde_json::value::RawValue;
use streamjob_api::{Failure, Reason};
use streamjob_batch::{Batch, plain, shorten};
use streamjob_connectors::format::{JsonDecoder, Rows};
use streamjob_sql::FunctionCall;
use streamjob_state::Key;
use streamjob_worker::{clock::now, crashed};

use super::{
    endpoint::{CallError, Endpoint},
    poison::{POISON_ERROR, PoisonRecords, Standing},
    record::{Clock, Record, Timer},
    timers,
    wire::{self, Answer, Outcome},
};
use crate::{
    errors::{Stage, describe},
    operator::contract::Context,
};

/// The records of one key that have no result yet.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<usize>,
    /// How often the first of them has had a transient error.
    tries: u32,
}

impl Queue {
    /// A retry goes alone: the records behind it may not be processed before it anyway.
    fn due(&self) -> impl Iterator<Item = usize> {
        self.waiting.iter().copied().take(if self.tries > 0 { 1 } else { usize::MAX })
    }
}

pub struct Calls<'a> {
    plan: &'a FunctionCall,
    endpoint: &'a mut Endpoint,
    poison: &'a mut PoisonRecords,
    records: &'a [Record<'a>],
    context: &'a Context,
    /// By record.
    rows: Vec<Vec<Box<RawValue>>>,
    /// If the records are timers: a timer that one of them sets before this time is due already.
    due_before: i64,
    due: Vec<Record<'static>>,
}

impl<'a> Calls<'a> {
    pub fn new(
        plan: &'a FunctionCall,
        endpoint: &'a mut Endpoint,
        poison: &'a mut PoisonRecords,
        records: &'a [Record<'a>],
        due_before: i64,
        context: &'a Context,
    ) -> Self {
        Self {
            plan,
            endpoint,
            poison,
            records,
            context,
            rows: vec![Vec::new(); records.len()],
            due_before,
            due: Vec::new(),
        }
    }

    /// Returns the rows only once every record has a result, so a failure leaves none.
    /// With them come the timers that must fire next.
    pub async fn run(mut self) -> Result<(Batch, Vec<Record<'static>>), Failure> {
        let (mut queues, mut by_key) = (Vec::<Queue>::new(), HashMap::new());
        for (index, record) in self.records.iter().enumerate() {
            let queue =
                if record.key.is_empty() { queues.len() } else { *by_key.entry(&record.key).or_insert(queues.len()) };
            queues.resize_with(queues.len().max(queue + 1), Queue::default);
            queues[queue].waiting.push_back(index);
        }
        while !queues.is_empty() {
            let retries = queues.iter().filter(|queue| queue.tries > 0).count();
            if retries > 0 {
                self.context.errors.counters.retried(retries as u64);
                tokio::time::sleep(self.context.errors.policy().spec.retry_delay().std()).await;
            }
            let now = now();
            let answers = self.call(&queues, now).await?;
            self.set_timers(&queues, &answers).await?;
            for (queue, answer) in answers.into_iter().enumerate() {
                self.accept(&mut queues[queue], answer, now).await?;
            }
            queues.retain(|queue| !queue.waiting.is_empty());
        }
        Ok((self.decode()?, self.due))
    }

    fn key(&self, queue: &Queue) -> Key<'a> {
        Key::new(&self.records[queue.waiting[0]].key)
    }

    /// Returns an answer for each of `queues`.
    async fn call(&mut self, queues: &[Queue], now: u64) -> Result<Vec<Answer>, Failure> {
        let states = match self.plan.key.as_slice() {
            [] => vec![None; queues.len()],
            _ => {
                self.context
                    .table(0)
                    .await
                    .get_many(&queues.iter().map(|queue| self.key(queue)).collect::<Vec<_>>(), now)
                    .await?
            }
        };
        let groups = queues.iter().zip(states).map(|(queue, state)| wire::Group {
            state,
            records: queue.due().map(|index| &self.records[index]).collect(),
        });
        let groups: Vec<_> = groups.collect();
        let sizes: Vec<_> = groups.iter().map(|group| group.records.len()).collect();
        match self.endpoint.call(wire::request(&groups)).await {
            Ok(body) => wire::reply(&body, &sizes).map_err(|problem| self.malformed(&problem)),
            Err(CallError::Oversized(problem)) => Err(self.malformed(&problem)),
            Err(CallError::Gone(problem)) => Err(crashed(format_args!("function `{}` {problem}", self.context.step))),
            Err(CallError::Died(reason, problem)) => Err(self.died(queues, reason, &problem)),
        }
    }

    fn malformed(&self, problem: &str) -> Failure {
        crashed(format_args!("function `{}` sent a malformed reply: {}", self.context.step, shorten(problem)))
    }

    fn died(&mut self, queues: &[Queue], reason: Reason, problem: &str) -> Failure {
        let sent: Vec<_> = queues.iter().flat_map(Queue::due).map(|index| &self.records[index]).collect();
        self.poison.note_crash(&sent);
        let (first, step, policy) = (sent[0], &self.context.step, self.context.errors.policy());
        if self.poison.standing(first) == Standing::Poison && !policy.allows_skips() {
            return policy.refusal(&first.bad(step, &format!("{POISON_ERROR}, and last {problem}")));
        }
        let others = if sent.len() > 1 { format!(" or one of {} more records", sent.len() - 1) } else { String::new() };
        Failure::new(reason, format!("function `{step}` {problem}, on {}{others}", first.position))
    }

    async fn set_timers(&mut self, queues: &[Queue], answers: &[Answer]) -> Result<(), Failure> {
        let mut changes = Vec::new();
        for (queue, answer) in queues.iter().zip(answers) {
            let record = &self.records[queue.waiting[0]];
            // A timer that is tried again would fire twice if it had also set its successor.
            if record.timer.is_some() && matches!(answer.results[..], [Outcome::Transient(_)]) {
                continue;
            }
            for clock in [Clock::EventTime, Clock::ProcessingTime] {
                changes.extend(answer.timer(clock).map(|time| (record, clock, time)));
            }
        }
        if changes.is_empty() {
            return Ok(());
        } else if self.plan.key.is_empty() {
            return Err(self.malformed("it has timers, which need `keyBy` on the step"));
        }
        timers::fetch(&changes.iter().map(|(record, ..)| Key::new(&record.key)).collect::<Vec<_>>(), self.context)
            .await?;
        for (record, clock, time) in changes {
            let fired = record.timer.filter(|fired| fired.clock == clock);
            match fired.zip(time) {
                _ if clock == Clock::EventTime && time.is_some() && !self.plan.has_event_time => {
                    return Err(self.malformed("it has an event-time timer, which needs `eventTime` on the source, and that column in its input"));
                }
                // At the end of the input, a timer that always sets the next one must stop somewhere. No timer
                // beyond the latest event can have fired earlier, so batching does not change where.
                Some((fired, time))
                    if self.due_before == i64::MAX
                        && (fired.time > self.context.latest_event_time || time <= fired.time) => {}
                Some((fired, time)) if fired.time < time && time < self.due_before => {
                    self.due.push(Timer { clock, time }.record(&record.key, &record.key_json)?);
                }
                _ => timers::set(record, clock, time, self.context).await?,
            }
        }
        Ok(())
    }

    async fn accept(&mut self, queue: &mut Queue, answer: Answer, now: u64) -> Result<(), Failure> {
        let Context { step, errors, .. } = self.context;
        match (answer.state.as_deref().map(RawValue::get), self.plan.key.is_empty()) {
            (None, _) | (Some("null"), true) => {}
            (Some(_), true) => return Err(self.malformed("it has a state, which needs `keyBy` on the step")),
            (Some("null"), false) => self.context.table(0).await.delete(self.key(queue), now).await?,
            (Some(state), false) => self.context.table(0).await.put(self.key(queue), state.as_bytes(), now).await?,
        }
        for outcome in answer.results {
            let index = queue.waiting[0];
            match outcome {
                Outcome::Rows(rows) => self.rows[index] = rows,
                Outcome::Rejected(error) => {
                    errors.skip(Stage::Processing, step, &[self.records[index].bad(step, &error)]).await?
                }
                Outcome::Transient(_) if queue.tries < errors.policy().spec.retry_limit() => {
                    queue.tries += 1;
                    break;
                }
                Outcome::Transient(error) => {
                    let record = self.records[index].bad(step, &format!("{error} (try {0} of {0})", queue.tries + 1));
                    if !errors.policy().try_skip().await {
                        let advice = "To wait longer, raise pipeline.onError.retryLimit; to skip it, skipLimit";
                        return Err(crashed(format_args!("{}. {advice}", describe(&record))));
                    }
                    errors.skipped(Stage::Processing, step, &[record]).await?;
                }
            }
            queue.waiting.pop_front();
            queue.tries = 0;
        }
        Ok(())
    }

    /// The rows in the order of their records, each with its record's position.
    fn decode(&self) -> Result<Batch, Failure> {
        let schema = &self.plan.output;
        let mut rows = Rows::new(schema, &vec![true; schema.fields().len()], None)?;
        let (mut decoder, mut positions) = (JsonDecoder::new(&rows, &[]), Vec::new());
        for (record, results) in self.records.iter().zip(&self.rows) {
            for row in results {
                let decoded = decoder.decode(row.get().as_bytes(), &mut rows).and_then(|()| rows.accept(0));
                decoded.map_err(|error| self.malformed(&format!("a row for {}: {error}", record.position)))?;
                positions.push(record.position);
            }
        }
        let columns = rows.chunk("", "", serde_json::Value::Null)?.rows.columns()[..schema.fields().len()].to_vec();
        Ok(Batch::new(plain(schema), columns, positions.len()).map_err(crashed)?.with_positions(&positions))
    }
}
