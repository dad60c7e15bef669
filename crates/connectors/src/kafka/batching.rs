//! How many messages are sent together, and which one caused a refusal.
//!
//! A broker refuses a whole batch for one message, or for the batch's size, and does not say what
//! the topic's limit is. So only a message that was sent alone is rejected, and batches shrink until they fit.

use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::{access::Access, encoder::Message, error::describe};

/// The most messages that are on their way at a time.
const MAX_IN_FLIGHT: usize = 1 << 16;
/// librdkafka's default, which is just under a topic's.
const BATCH_BYTES: usize = 1_000_000;
const GROWTH: usize = 4;

/// The messages that were not delivered, by their index among those sent, in order.
pub type Undelivered = Vec<(usize, KafkaError)>;

#[derive(Debug, PartialEq)]
pub enum RefusalAction {
    /// The one message that was sent is a bad record, for this reason.
    Reject(String),
    /// Send again, as many as [`Batching::take`] now allows.
    Resend,
    /// The same, with a new producer that has the new `batch_bytes`.
    Reconnect,
}

pub struct Batching {
    /// The producer's `batch.size`. A larger message is a batch of its own.
    pub batch_bytes: usize,
    window: usize,
    largest_accepted: usize,
    /// Whether the window ends just before a message that was refused.
    is_refused_next: bool,
}

impl Batching {
    pub fn new(access: &Access) -> Self {
        let most = access.number("message.max.bytes").unwrap_or(usize::MAX);
        let batch_bytes = access.number("batch.size").unwrap_or(BATCH_BYTES).min(most);
        Self { batch_bytes, window: MAX_IN_FLIGHT, largest_accepted: 0, is_refused_next: false }
    }

    /// How many of `messages` to send next. One that may be too large goes alone, so that no other is sent twice.
    pub fn take(&self, messages: &[Message]) -> usize {
        let is_safe = |message: &&Message| message.bytes < self.batch_bytes || message.bytes <= self.largest_accepted;
        messages.iter().take(self.window).take_while(is_safe).count().max(1)
    }

    pub fn accepted(&mut self, sent: &[Message]) {
        if sent.is_empty() {
            return;
        }
        self.largest_accepted = sent.iter().map(|message| message.bytes).fold(self.largest_accepted, usize::max);
        let is_refused_next = std::mem::take(&mut self.is_refused_next);
        self.window = if is_refused_next { 1 } else { (self.window * GROWTH).min(MAX_IN_FLIGHT) };
    }

    /// Shrinks the window after a failure. Brokers that are slow or throttle us may never take this many
    /// messages within the timeout, and each failed transaction leaves its messages in the topic, aborted.
    pub fn failed(&mut self, sent: usize) {
        self.window = sent.div_ceil(GROWTH).max(1);
    }

    /// `None` if no message is at fault. The first `kept` of `sent` will not be sent again.
    pub fn refused(&mut self, sent: &[Message], undelivered: &Undelivered, kept: usize) -> Option<RefusalAction> {
        let (refused, error) = undelivered.iter().find(|(_, error)| is_too_large(error) || is_invalid(error))?;
        if sent.len() == 1 {
            return Some(RefusalAction::Reject(describe(error.clone())));
        }
        let too_large =
            undelivered.iter().filter(|(_, error)| is_too_large(error)).map(|(index, _)| sent[*index].bytes);
        let batched: usize = too_large.filter(|bytes| *bytes < self.batch_bytes).sum();
        if batched > 0 {
            self.batch_bytes = (self.batch_bytes.min(batched) / 2).max(1);
            return Some(RefusalAction::Reconnect);
        }
        (self.window, self.is_refused_next) = ((refused - kept).max(1), *refused > kept);
        Some(RefusalAction::Resend)
    }
}

fn is_too_large(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{InvalidMessageSize, MessageBatchTooLarge, MessageSizeTooLarge};
    matches!(error.rdkafka_error_code(), Some(MessageSizeTooLarge | MessageBatchTooLarge | InvalidMessageSize))
}

/// Such as one without a key, in a compacted topic.
fn is_invalid(error: &KafkaError) -> bool {
    error.rdkafka_error_code() == Some(RDKafkaErrorCode::InvalidRecord)
}
