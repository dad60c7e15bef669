//! The calls that stand for windows: `tumble`, `hop` and `session` in GROUP BY, and those that a window table function
//! is rewritten to. None is evaluated: lowering puts an operation in its place.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{Result, internal_err},
    logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility},
};

use crate::types;

/// They give a window's start.
const GROUP_WINDOWS: [&str; 3] = ["tumble", "hop", "session"];
/// Their first argument is the kind of window, such as 'tumble', and the others are as for that function.
pub const WINDOW_COLUMNS: [&str; 3] = ["_window_start", "_window_end", "_window_time"];
/// Stands in a join's condition for its `FOR SYSTEM_TIME AS OF`.
pub const AS_OF: &str = "_as_of";

pub fn is_window(function: &str) -> bool {
    GROUP_WINDOWS.contains(&function)
}

pub fn functions() -> impl Iterator<Item = Arc<ScalarUDF>> {
    let names = GROUP_WINDOWS.into_iter().chain(WINDOW_COLUMNS).chain([AS_OF]);
    let marker = |name| Marker { name, signature: Signature::variadic_any(Volatility::Immutable) };
    names.map(move |name| Arc::new(ScalarUDF::new_from_impl(marker(name))))
}

/// Tells DataFusion the name and the result type.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Marker {
    name: &'static str,
    signature: Signature,
}

impl ScalarUDFImpl for Marker {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(match (self.name, given) {
            (AS_OF, _) => DataType::Boolean,
            ("_window_time", [_, time @ DataType::Timestamp(..), ..]) => time.clone(),
            _ => types::timestamp(),
        })
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("{}() is not evaluated row by row", self.name)
    }
}
