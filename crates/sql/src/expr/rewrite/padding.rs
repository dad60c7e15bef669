//! Limits the length that `lpad` and `rpad` pad to.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, Int64Array},
        datatypes::{DataType, Int64Type},
    },
    common::{DFSchema, Result, exec_err},
    logical_expr::{Expr, ExprSchemable},
};

use crate::functions::scalar::Function;

pub fn rewrite(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Expr::ScalarFunction(call) = &mut expr
        && let ("lpad" | "rpad", [_, length, ..]) = (call.func.name(), call.args.as_mut_slice())
        && length.get_type(schema)? == DataType::Int64
    {
        *length = Function::new("length", DataType::Int64, padded_length).call(vec![std::mem::take(length)]);
    }
    Ok(expr)
}

/// DataFusion reserves room for the sum of the lengths, and ends the process if that is below 0 or huge.
fn padded_length(lengths: &[ArrayRef]) -> Result<ArrayRef> {
    /// As in PostgreSQL. It limits a whole batch, but the engine retries a failed batch in halves,
    /// so only a row that is too long by itself becomes a bad record.
    const MAX_CHARACTERS: i64 = 1 << 28;
    let lengths: Int64Array = lengths[0].as_primitive::<Int64Type>().unary(|length| length.max(0));
    if lengths.iter().flatten().fold(0, i64::saturating_add) >= MAX_CHARACTERS {
        return exec_err!("the length to pad to is too large");
    }
    Ok(Arc::new(lengths))
}
