//! An expression together with what the typing pass has found out about it.

use datafusion::{
    arrow::datatypes::DataType,
    common::tree_node::TreeNode,
    logical_expr::{Expr, cast},
};

use crate::{literal::LiteralColumn, types};

/// An expression whose own operands have their final types.
#[derive(Clone)]
pub struct Operand {
    pub expr: Expr,
    pub data_type: DataType,
    /// For a DOUBLE that is one only because of literals: the same expression in DECIMAL.
    pub exact: Option<Box<Operand>>,
}

/// Why operands need a common type.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// They are compared with each other.
    Compare,
    /// One of them becomes the result.
    Choose,
}

impl Operand {
    pub fn new(expr: Expr, data_type: DataType) -> Self {
        Self { expr, data_type, exact: None }
    }

    pub fn cast(&mut self, to: &DataType) {
        if self.data_type != *to {
            *self = Self::new(cast(std::mem::take(&mut self.expr), to.clone()), to.clone());
        }
    }

    /// What is known of a column that this expression computes.
    pub fn literal_column(&self) -> Option<LiteralColumn> {
        let is_constant = |expr: &Expr| {
            let varies = expr.exists(|expr| Ok(matches!(expr, Expr::Column(_) | Expr::AggregateFunction(_))));
            varies.is_ok_and(|varies| !varies)
        };
        match &self.exact {
            Some(exact) if is_constant(&exact.expr) => Some(LiteralColumn::ExactValue(exact.expr.clone())),
            Some(exact) => Some(LiteralColumn::ExactType(exact.data_type.clone())),
            None => ((self.data_type.is_string() || types::is_interval(&self.data_type)) && is_constant(&self.expr))
                .then(|| LiteralColumn::Constant(self.expr.clone().unalias())),
        }
    }
}
