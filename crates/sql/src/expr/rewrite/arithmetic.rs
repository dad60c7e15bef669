//! Integer and decimal arithmetic that fails on overflow. DataFusion's integers wrap around, and its
//! decimals may outgrow their precision.

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, Datum, Scalar},
        compute::kernels::numeric,
        datatypes::{DataType, Decimal128Type},
        error::ArrowError,
    },
    common::{DFSchema, Result, ScalarValue},
    logical_expr::{
        BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
        Signature, Volatility, lit,
    },
    physical_expr_common::datum::apply,
};

pub fn rewrite(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    use Operator::*;
    let call = |op, returns, left, right| {
        let function = Checked { op, returns, signature: Signature::any(2, Volatility::Immutable) };
        ScalarUDF::new_from_impl(function).call(vec![left, right])
    };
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
            // Arrow truncates a quotient, so it is computed to one more digit and then rounded.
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

    /// Leaves out the arguments. DataFusion builds this name at every level whenever it asks for a type,
    /// which would be slow in a long chain of operators.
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
