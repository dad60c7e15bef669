//! Names for the columns and relations that the planner adds to a query.

use datafusion::{common::Column, logical_expr::Expr};

/// What each begins with.
pub const GENERATED: &str = "__sql_";

#[derive(Default)]
pub struct Names(usize);

impl Names {
    pub fn fresh(&mut self) -> String {
        self.0 += 1;
        format!("{GENERATED}{}", self.0)
    }

    /// `expr` under a new name, and the column that this makes.
    pub fn name(&mut self, expr: Expr) -> (Expr, Expr) {
        let name = self.fresh();
        (expr.unalias().alias(&name), Expr::Column(Column::from_name(name)))
    }
}
