//! Parses a step's SQL into a syntax tree.

use datafusion::{
    common::{Result, plan_err},
    sql::sqlparser::{ast::Statement, parser::Parser},
};

use crate::dialect;

pub fn run(sql: &str) -> Result<Statement> {
    match <[_; 1]>::try_from(Parser::parse_sql(dialect::SYNTAX, sql)?) {
        Ok([query @ Statement::Query(_)]) => Ok(query),
        _ => plan_err!("must be one SELECT statement"),
    }
}
