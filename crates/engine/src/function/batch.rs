//! Takes some records through the function, over as many calls as their errors need.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    sync::Arc,
};

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use serde_json::value::RawValue;
use streamjob_api::{Failure, Reason};
use streamjob_batch::shorten;
use streamjob_connectors::format::{JsonDecoder, Rows};
use streamjob_state::{NO_WINDOW, Store};
use streamjob_worker::crashed;

use super::{
    Function, Record,
    endpoint::Mishap,
    suspicion::{CHARGE, Verdict},
    wire::{self, Answer, Outcome},
};
use crate::{
    policy::{Stage, describe, now},
    step::Referee,
};

/// The records of one key that have no result yet.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<usize>,
    /// How often the first of them has had a passing error.
    tries: u32,
}

impl Queue {
    /// A retry goes alone: the records behind it may not be processed before it anyway.
    fn due(&self) -> impl Iterator<Item = usize> {
        self.waiting.iter().copied().take(if self.tries > 0 { 1 } else { usize::MAX })
    }
}

pub struct Batch<'a> {
    function: &'a mut Function,
    records: &'a [Record<'a>],
    store: Option<&'a mut Store>,
    referee: &'a Referee,
    /// By record.
    rows: Vec<Vec<Box<RawValue>>>,
}

impl<'a> Batch<'a> {
    pub fn new(
        function: &'a mut Function,
        records: &'a [Record<'a>],
        store: Option<&'a mut Store>,
        referee: &'a Referee,
    ) -> Self {
        Self { function, records, store, referee, rows: vec![Vec::new(); records.len()] }
    }

    /// Returns the rows only once every record has a result, so a batch that fails leaves none.
    pub fn run(mut self) -> Result<Option<RecordBatch>, Failure> {
        let (mut queues, mut by_key) = (Vec::<Queue>::new(), HashMap::new());
        for (index, record) in self.records.iter().enumerate() {
            let queue =
                if record.key.is_empty() { queues.len() } else { *by_key.entry(record.key).or_insert(queues.len()) };
            queues.resize_with(queues.len().max(queue + 1), Queue::default);
            queues[queue].waiting.push_back(index);
        }
        while !queues.is_empty() {
            let retries = queues.iter().filter(|queue| queue.tries > 0).count();
            if retries > 0 {
                self.referee.tally.retried(retries as u64);
                std::thread::sleep(self.referee.tally.policy.spec.retry_delay().std());
            }
            let (now, answers) = self.call(&queues)?;
            queues.iter_mut().zip(answers).try_for_each(|(queue, answer)| self.accept(queue, answer, now))?;
            queues.retain(|queue| !queue.waiting.is_empty());
        }
        self.decode()
    }

    fn call(&mut self, queues: &[Queue]) -> Result<(u64, Vec<Answer>), Failure> {
        let now = now();
        let groups = queues.iter().map(|queue| {
            let records: Vec<_> = queue.due().map(|index| &self.records[index]).collect();
            wire::Group { state: self.store.as_ref().and_then(|store| store.get(records[0].key, now)), records }
        });
        let groups: Vec<_> = groups.collect();
        let sizes: Vec<_> = groups.iter().map(|group| group.records.len()).collect();
        let request = wire::request(&groups);
        match self.referee.runtime.block_on(self.function.endpoint.call(request)) {
            Ok(body) => Ok((now, wire::reply(&body, &sizes).map_err(|problem| self.malformed(&problem))?)),
            Err(Mishap::Oversized(problem)) => Err(self.malformed(&problem)),
            Err(Mishap::Gone(problem)) => Err(crashed(format_args!("function `{}` {problem}", self.function.step))),
            Err(Mishap::Died(reason, problem)) => Err(self.died(queues, reason, &problem)),
        }
    }

    fn malformed(&self, problem: &str) -> Failure {
        crashed(format_args!("function `{}` sent a malformed reply: {}", self.function.step, shorten(problem)))
    }

    fn died(&mut self, queues: &[Queue], reason: Reason, problem: &str) -> Failure {
        let sent: Vec<_> = queues.iter().flat_map(Queue::due).map(|index| &self.records[index]).collect();
        let Function { step, suspicion, .. } = self.function;
        suspicion.accuse(&sent);
        let (first, policy) = (sent[0], &self.referee.tally.policy);
        if suspicion.verdict(first) == Verdict::Guilty && !policy.allows_skips() {
            return policy.refusal(&first.bad(step, &format!("{CHARGE}, and last {problem}")));
        }
        let others = if sent.len() > 1 { format!(" or one of {} more records", sent.len() - 1) } else { String::new() };
        Failure::new(reason, format!("function `{step}` {problem}, on {}{others}", first.position))
    }

    fn accept(&mut self, queue: &mut Queue, answer: Answer, now: u64) -> Result<(), Failure> {
        let (step, policy) = (&self.function.step, &self.referee.tally.policy);
        if let Some(state) = answer.state.as_deref().map(RawValue::get) {
            let state = Some(state).filter(|state| *state != "null").unwrap_or_default();
            match &mut self.store {
                Some(store) => {
                    let key = (NO_WINDOW, self.records[queue.waiting[0]].key);
                    let Ok(_) = store.update(key, now, &mut Vec::new(), |_, value| {
                        value.extend_from_slice(state.as_bytes());
                        Ok::<_, Infallible>(())
                    });
                }
                None if state.is_empty() => {}
                None => return Err(self.malformed("it has a state, which needs `keyBy` on the step")),
            }
        }
        for outcome in answer.results {
            let index = queue.waiting[0];
            match outcome {
                Outcome::Rows(rows) => self.rows[index] = rows,
                Outcome::Rejected(error) => {
                    self.referee.skip(Stage::Processing, step, &[self.records[index].bad(step, &error)])?
                }
                Outcome::Passing(_) if queue.tries < policy.spec.retry_limit() => {
                    queue.tries += 1;
                    break;
                }
                Outcome::Passing(error) => {
                    let record = self.records[index].bad(step, &format!("{error} (try {0} of {0})", queue.tries + 1));
                    if !self.referee.runtime.block_on(policy.try_skip()) {
                        let advice = "To wait longer, raise pipeline.onError.retryLimit; to skip it, skipLimit";
                        return Err(crashed(format_args!("{}. {advice}", describe(&record))));
                    }
                    self.referee.skipped(Stage::Processing, step, &[record])?;
                }
            }
            queue.waiting.pop_front();
            queue.tries = 0;
        }
        Ok(())
    }

    /// The rows in the order of their records, each with its record's position.
    fn decode(self) -> Result<Option<RecordBatch>, Failure> {
        let schema = &self.function.plan.output;
        let mut rows = Rows::new(schema, &vec![true; schema.fields().len()], None)?;
        let (mut decoder, mut positions) = (JsonDecoder::new(&rows, &[]), Vec::new());
        for (record, results) in self.records.iter().zip(&self.rows) {
            for row in results {
                let decoded = decoder.decode(row.get().as_bytes(), &mut rows).and_then(|()| rows.accept(0));
                decoded.map_err(|error| self.malformed(&format!("a row for {}: {error}", record.position)))?;
                positions.push(Some(record.position).filter(|position| !position.place.is_empty()));
            }
        }
        if positions.is_empty() {
            return Ok(None);
        }
        let places: StringViewArray =
            positions.iter().map(|position| position.map(|position| position.place)).collect();
        let numbers: Int64Array = positions.iter().map(|position| position.map(|position| position.number)).collect();
        let mut columns = rows.chunk("", "", serde_json::Value::Null)?.rows.columns()[..schema.fields().len()].to_vec();
        columns.extend([Arc::new(places) as ArrayRef, Arc::new(numbers)]);
        RecordBatch::try_new(streamjob_batch::positioned(schema), columns).map(Some).map_err(crashed)
    }
}
