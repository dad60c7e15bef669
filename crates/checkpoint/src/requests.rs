//! Runs requests to the store side by side.

use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream, stream::BoxStream};

use super::error::Result;

/// How many requests run side by side. Each copy among them holds up to `LARGEST_PUT` in memory.
pub(super) const AT_ONCE: usize = 4;

/// Runs a few requests at a time, and keeps their order.
pub(super) fn together<'a, T: Send + 'a>(requests: Vec<BoxFuture<'a, Result<T>>>) -> BoxFuture<'a, Result<Vec<T>>> {
    Box::pin(in_order(requests).try_collect())
}

pub(super) fn in_order<'a, T: Send + 'a>(requests: Vec<BoxFuture<'a, T>>) -> BoxStream<'a, T> {
    stream::iter(requests).buffered(AT_ONCE).boxed()
}
