//! Finds what each step reads by parsing alone, so also where a source's columns are not known yet.

use datafusion::sql::{parser::Statement, resolve::resolve_table_references};
use streamjob_api::{Dialect, Pipeline, Step};

use crate::{passes::parse, planner::on_own_thread};

/// The names that `sql` reads from, other than those that its `WITH` defines. Empty if it cannot be parsed.
pub fn tables_read(sql: &str, dialect: Dialect) -> Vec<String> {
    let find = || {
        let statement = Statement::Statement(Box::new(parse::run(sql, dialect).ok()?));
        let (tables, _) = resolve_table_references(&statement, true).ok()?;
        Some(tables.iter().filter(|name| name.schema().is_none()).map(|name| name.table().to_owned()).collect())
    };
    on_own_thread(|| Ok(find())).into_iter().flatten().flatten().next().unwrap_or_default()
}

/// For each step, the sources and earlier steps that it reads, as the manifest spells and orders them.
pub fn step_inputs(pipeline: &Pipeline) -> Vec<Vec<String>> {
    let inputs = |(index, step): (usize, &Step)| {
        let read = match (&step.sql, &step.function) {
            (Some(sql), _) => tables_read(sql, pipeline.dialect.unwrap_or_default()),
            (_, Some(function)) => Vec::from_iter(pipeline.input(function.from.as_deref(), index, "").map(Into::into)),
            _ => Vec::new(),
        };
        let sources = pipeline.sources.iter().map(|source| &source.name);
        let names = sources.chain(pipeline.steps[..index].iter().map(|step| &step.name));
        names.filter(|name| read.iter().any(|it| it.eq_ignore_ascii_case(name))).cloned().collect()
    };
    pipeline.steps.iter().enumerate().map(inputs).collect()
}
