//! The resource and the messages that carry it: types, defaults and validation. No I/O.

mod attempt_marker;
mod autoscaling;
mod checkpointing;
pub mod containers;
mod crd;
mod datagen;
mod duration;
mod failure;
mod file;
mod flink;
mod flink_format;
mod format;
mod function_failure;
mod iceberg;
mod invalid;
mod job;
mod kafka;
mod kafka_client;
mod limits;
mod load;
mod lookup;
mod names;
mod nearest;
mod notice;
mod on_error;
mod pipeline;
mod position;
mod postgres;
mod program;
pub mod protocol;
mod savepoint;
mod sink;
mod size;
mod source;
mod state;
mod status;
mod step;
mod strategy;
mod wait_for;

pub use attempt_marker::AttemptMarker;
pub use autoscaling::*;
pub use checkpointing::*;
pub use crd::crds;
pub use datagen::*;
pub use duration::*;
pub use failure::*;
pub use file::*;
pub use flink::*;
pub use flink_format::FlinkFormat;
pub use format::*;
pub use function_failure::{function_start_failure, has_function_log};
pub use iceberg::*;
pub use invalid::*;
pub use job::*;
pub use k8s_openapi::jiff::Timestamp;
pub use kafka::*;
pub use kafka_client::*;
pub use load::*;
pub use lookup::*;
pub use names::*;
pub use nearest::{nearest, suggestion};
pub use notice::*;
pub use on_error::*;
pub use pipeline::*;
pub use position::Position;
pub use postgres::*;
pub use program::*;
pub use savepoint::*;
use serde_json::Value;
pub use sink::*;
pub use size::*;
pub use source::*;
pub use state::*;
pub use status::*;
pub use step::*;
pub use strategy::*;

/// `value` as JSON without its absent fields, so that a worker of an older release, which refuses
/// fields it does not know, can read a spec that does not use them.
pub fn compact(value: &impl serde::Serialize) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                // These hold the user's own JSON, in which a null means something.
                let own = |name: &str| matches!(name, "podTemplate" | "note");
                fields.iter_mut().filter(|(name, _)| !own(name)).for_each(|(_, field)| strip(field));
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut value = serde_json::json!(value);
    strip(&mut value);
    value
}

/// The schema of an object that the API server stores without looking inside.
fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
