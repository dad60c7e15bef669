//! Reads several sorted sources as one, in which each key has its newest record.

use streamjob_api::Failure;
use tokio::runtime::Handle;

use crate::{
    key::Position,
    records::{CHUNK_BYTES, Record, Records},
    task::Task,
};

/// Records in order, some at a time. Reading may block.
pub type Chunks = Box<dyn Iterator<Item = Result<Records, Failure>> + Send>;

struct Source {
    chunks: Chunks,
    chunk: Records,
    next: usize,
}

impl Source {
    /// The position of its next record, if it has one.
    fn fill(&mut self) -> Result<Option<Position>, Failure> {
        while self.next >= self.chunk.len() {
            let Some(chunk) = self.chunks.next().transpose()? else { return Ok(None) };
            (self.chunk, self.next) = (chunk, 0);
        }
        Ok(Some(self.chunk.get(self.next).0))
    }

    fn record(&self) -> Record<'_> {
        self.chunk.get(self.next).1
    }
}

pub struct Merged {
    unopened: Vec<Chunks>,
    sources: Vec<Source>,
    /// Each source that has records left, with the position of its next. The first to come is last.
    order: Vec<(Position, usize)>,
}

impl Merged {
    /// `sources` are oldest first.
    pub fn new(sources: impl IntoIterator<Item = Chunks>) -> Self {
        Self { unopened: sources.into_iter().collect(), sources: Vec::new(), order: Vec::new() }
    }

    /// Gives `each` the next record, which may be a removal. False at the end.
    #[inline]
    pub fn step(&mut self, each: impl FnOnce(Position, Record) -> Result<(), Failure>) -> Result<bool, Failure> {
        for chunks in std::mem::take(&mut self.unopened) {
            self.sources.push(Source { chunks, chunk: Records::default(), next: 0 });
            self.enqueue(self.sources.len() - 1)?;
        }
        let Some((position, newest)) = self.order.pop() else { return Ok(false) };
        each(position, self.sources[newest].record())?;
        while let Some(&(_, older)) = self.order.last().filter(|(other, older)| {
            *other == position && self.sources[*older].record().key.bytes == self.sources[newest].record().key.bytes
        }) {
            self.order.pop();
            self.advance(older)?;
        }
        self.advance(newest).map(|()| true)
    }

    fn advance(&mut self, source: usize) -> Result<(), Failure> {
        self.sources[source].next += 1;
        self.enqueue(source)
    }

    #[inline]
    fn enqueue(&mut self, source: usize) -> Result<(), Failure> {
        let Some(position) = self.sources[source].fill()? else { return Ok(()) };
        let key = |source: usize| self.sources[source].record().key.bytes;
        let is_later = |&(other_position, other): &(Position, usize)| {
            other_position.cmp(&position).then_with(|| key(other).cmp(key(source)).then(source.cmp(&other))).is_gt()
        };
        self.order.insert(self.order.iter().rposition(is_later).map_or(0, |at| at + 1), (position, source));
        Ok(())
    }

    /// The next records that have a value which was written at `deadline` or later. Empty at the end.
    pub fn next_live(&mut self, deadline: u64) -> Result<Records, Failure> {
        let (mut records, mut has_more) = (Records::default(), true);
        while has_more && records.memory() < 4 * CHUNK_BYTES {
            has_more = self.step(|position, record| {
                if !record.value.is_empty() && record.written_at >= deadline {
                    records.push_at(position, record);
                }
                Ok(())
            })?;
        }
        Ok(records)
    }
}

/// Entries of a table as they were when the scan began. It keeps the files that it reads.
pub struct Scan {
    merged: Option<Merged>,
    deadline: u64,
    runtime: Handle,
}

impl Scan {
    pub(crate) fn new(merged: Merged, deadline: u64, runtime: &Handle) -> Self {
        Self { merged: Some(merged), deadline, runtime: runtime.clone() }
    }

    /// The next entries, by their time. `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Records>, Failure> {
        let (Some(mut merged), deadline) = (self.merged.take(), self.deadline) else { return Ok(None) };
        let (records, merged) = Task::spawn(&self.runtime, move |_| Ok((merged.next_live(deadline)?, merged))).await?;
        self.merged = (!merged.order.is_empty()).then_some(merged);
        Ok((!records.is_empty()).then_some(records))
    }
}
