//! Makes a DataFusion scalar function of a plain Rust function over arrays.

use std::hash::{Hash, Hasher};

use datafusion::{
    arrow::{
        array::{ArrayRef, new_empty_array},
        datatypes::DataType,
    },
    common::{Result, ScalarValue},
    logical_expr::{
        ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
        expr::schema_name_from_exprs,
    },
};

/// Takes arrays of one length, which is not 0.
pub type Body = fn(&[ArrayRef]) -> Result<ArrayRef>;

/// A function whose caller has already cast the arguments. Fingerprints hold its name.
#[derive(Debug)]
pub struct Function {
    name: &'static str,
    returns: DataType,
    body: Body,
    column_name: Option<fn(&[Expr]) -> String>,
    signature: Signature,
}

impl Function {
    pub fn new(name: &'static str, returns: DataType, body: Body) -> Self {
        Self { name, returns, body, column_name: None, signature: Signature::variadic_any(Volatility::Immutable) }
    }

    /// `column_name` is given the arguments of a call, and names its column if that has no alias.
    pub fn with_column_name(self, column_name: fn(&[Expr]) -> String) -> ScalarUDF {
        ScalarUDF::new_from_impl(Self { column_name: Some(column_name), ..self })
    }

    pub fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::new_from_impl(self).call(arguments)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.returns) == (other.name, &other.returns)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        match self.column_name {
            Some(column_name) => Ok(column_name(arguments)),
            None => Ok(format!("{}({})", self.name, schema_name_from_exprs(arguments)?)),
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let values = if arrays[0].is_empty() { new_empty_array(&self.returns) } else { (self.body)(&arrays)? };
        Ok(if call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?)
        } else {
            ColumnarValue::Array(values)
        })
    }
}
