//! The passes that make SQL ready to be bound.

use datafusion::{common::Result, sql::sqlparser::ast::Statement};

use super::{check_syntax, clauses, parse};
use crate::catalog::Catalog;

pub fn run(sql: &str, catalog: &Catalog) -> Result<Statement> {
    let mut statement = parse::run(sql, catalog.dialect)?;
    check_syntax::run(&statement)?;
    clauses::run(&mut statement)?;
    Ok(statement)
}
