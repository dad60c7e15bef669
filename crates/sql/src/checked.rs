//! Exact arithmetic that fails on overflow, and casts that round as decimal digits do. DataFusion's
//! integers wrap around, and its decimals may outgrow their precision.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, Datum, Int64Array, Scalar},
        compute::kernels::numeric,
        datatypes::{DataType, Decimal128Type, Int64Type},
        error::ArrowError,
    },
    common::{DFSchema, Result, ScalarValue, exec_err},
    logical_expr::{
        BinaryExpr, Cast, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
        Signature, TryCast, Volatility, cast, lit,
    },
    physical_expr_common::datum::apply,
};

use super::functions::Function;

/// Rewrites one node, whose operands have been coerced. It must run before constants are folded.
pub fn rewrite(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    use Operator::*;
    let call = |op, returns, left, right| {
        let function = Checked { op, returns, signature: Signature::any(2, Volatility::Immutable) };
        ScalarUDF::new_from_impl(function).call(vec![left, right])
    };
    if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = &mut expr
        && goes_by_text(&expr.get_type(schema)?, field.data_type())
    {
        **expr = cast(std::mem::take(expr), DataType::Utf8);
    }
    if let Expr::ScalarFunction(call) = &mut expr
        && let ("lpad" | "rpad", [_, length, ..]) = (call.func.name(), call.args.as_mut_slice())
        && length.get_type(schema)? == DataType::Int64
    {
        *length = Function::new("length", DataType::Int64, padded_length).call(vec![std::mem::take(length)]);
    }
    if !matches!(expr, Expr::BinaryExpr(BinaryExpr { op: Plus | Minus | Multiply | Divide, .. }) | Expr::Negative(_)) {
        return Ok(expr);
    }
    let returns = expr.get_type(schema)?;
    Ok(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if matches!(returns, DataType::Decimal128(..))
                || (op != Divide && returns.is_integer() && left.get_type(schema)? == returns) =>
        {
            call(op, returns, *left, *right)
        }
        Expr::Negative(value) if returns.is_integer() => {
            let zero = lit(ScalarValue::new_zero(&returns)?);
            call(Minus, returns, zero, *value)
        }
        other => other,
    })
}

/// DataFusion reserves room for the sum of the lengths, and ends the process if that is below 0 or huge.
fn padded_length(lengths: &[ArrayRef]) -> Result<ArrayRef> {
    /// As in PostgreSQL. A batch that fails is halved, so only a row that is too long by itself is at fault.
    const MAX_CHARACTERS: i64 = 1 << 28;
    let lengths: Int64Array = lengths[0].as_primitive::<Int64Type>().unary(|length| length.max(0));
    if lengths.iter().flatten().fold(0, i64::saturating_add) >= MAX_CHARACTERS {
        return exec_err!("the length to pad to is too large");
    }
    Ok(Arc::new(lengths))
}

/// Whether Arrow's own cast would miss the nearest value, as it multiplies or divides in floating point.
pub fn goes_by_text(from: &DataType, to: &DataType) -> bool {
    match from {
        DataType::Decimal128(_, scale) => to.is_floating() && *scale > 6,
        _ => from.is_floating() && to.is_decimal(),
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked {
    op: Operator,
    returns: DataType,
    signature: Signature,
}

impl Checked {
    fn kernel(&self, left: &dyn Datum, right: &dyn Datum) -> Result<ArrayRef, ArrowError> {
        let values = match self.op {
            Operator::Plus => numeric::add(left, right)?,
            Operator::Minus => numeric::sub(left, right)?,
            Operator::Multiply => numeric::mul(left, right)?,
            // Arrow cuts a quotient off, so it is worked out to one more digit and then rounded.
            _ => return streamjob_batch::cast(&numeric::div(&*widen(left, 1)?, &*widen(right, 0)?)?, &self.returns),
        };
        if let DataType::Decimal128(precision @ 38, _) = self.returns {
            let overflow = |_| ArrowError::ArithmeticOverflow("a DECIMAL needs more than 38 digits".into());
            values.as_primitive::<Decimal128Type>().validate_decimal_precision(precision).map_err(overflow)?;
        }
        Ok(values)
    }
}

/// A decimal in 256 bits, with `more` decimal places.
fn widen(decimal: &dyn Datum, more: i8) -> Result<Box<dyn Datum>, ArrowError> {
    let (values, is_scalar) = decimal.get();
    let DataType::Decimal128(_, scale) = values.data_type() else {
        return Err(ArrowError::InvalidArgumentError(format!("{} is not a DECIMAL", values.data_type())));
    };
    let values = streamjob_batch::cast(values, &DataType::Decimal256(39, scale + more))?;
    Ok(if is_scalar { Box::new(Scalar::new(values)) } else { Box::new(values) })
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self.op {
            Operator::Plus => "add",
            Operator::Minus => "subtract",
            Operator::Multiply => "multiply",
            _ => "divide",
        }
    }

    /// DataFusion spells this out at each level whenever it asks for a type, which is slow in a long chain.
    fn schema_name(&self, _: &[Expr]) -> Result<String> {
        Ok(self.name().to_owned())
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        apply(&call.args[0], &call.args[1], |left, right| self.kernel(left, right))
    }
}
