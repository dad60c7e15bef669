//! Makes casts between floats and decimals give the nearest value, by casting to text first.

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchema, Result},
    logical_expr::{Cast, Expr, ExprSchemable, TryCast, cast},
};

pub fn rewrite(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = &mut expr
        && casts_through_text(&expr.get_type(schema)?, field.data_type())
    {
        **expr = cast(std::mem::take(expr), DataType::Utf8);
    }
    Ok(expr)
}

/// Whether a cast must go through text. Arrow's direct cast multiplies or divides in floating point,
/// and so can miss the nearest value.
pub fn casts_through_text(from: &DataType, to: &DataType) -> bool {
    match from {
        DataType::Decimal128(_, scale) => to.is_floating() && *scale > 6,
        _ => from.is_floating() && to.is_decimal(),
    }
}
