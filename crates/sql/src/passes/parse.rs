//! Parses a step's SQL into a syntax tree.

mod flink;
mod json;
mod relations;
mod rewrite;
mod tokens;

use datafusion::{
    common::{Result, plan_err},
    sql::sqlparser::{ast::Statement, parser::Parser},
};
use streamjob_api::Dialect;

use crate::dialect;

pub fn run(sql: &str, sql_dialect: Dialect) -> Result<Statement> {
    let tokens = rewrite::run(Parser::new(dialect::SYNTAX).try_with_sql(sql)?, sql_dialect)?;
    match <[_; 1]>::try_from(tokens::parser(relations::run(tokens)?).parse_statements()?) {
        Ok([query @ Statement::Query(_)]) => Ok(query),
        _ => plan_err!("must be one SELECT statement"),
    }
}
