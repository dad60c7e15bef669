//! Which nodes make up a source, a step or a sink.

use std::{fmt, ops::Range};

use serde::Serialize;

use crate::{plan::NodeId, stream::Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Source,
    Step,
    Sink,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Source => "source",
            Self::Step => "step",
            Self::Sink => "sink",
        })
    }
}

/// Is noted while planning, since a finished plan has neither the types nor the properties of its streams.
pub(crate) struct Part {
    pub role: Role,
    pub name: String,
    pub nodes: Range<NodeId>,
    pub stream: Stream,
}
