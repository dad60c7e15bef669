//! Runs statements over a manifest's tables, and over the files and topics that they name.

use std::path::Path;

use streamjob_api::{Dialect, Invalid, Pipeline, Step};
use streamjob_engine::embedded::{Run, Selection};
use streamjob_sql::{ResultOrder, tables_read};

use super::{
    Arguments,
    places::{Places, is_place},
};
use crate::cli::{
    caret,
    error::Error,
    manifest,
    output::{escape_controls, print, table},
    result::{self, Ending, View},
    site::OpenJob,
};

/// The name of the query's step. No step of a manifest has a space in its name.
const QUERY: &str = "the query";
const NO_TABLES: &str = "note: a file goes in quotes, as in FROM 'orders.csv', and --file gives a manifest's tables";
const NO_MANIFEST: &str =
    "note: `streamjob init` prints a manifest in which to change types or skip records, for --file";

pub struct Session<'a> {
    arguments: &'a Arguments,
    job: OpenJob,
    places: Places,
}

impl<'a> Session<'a> {
    pub fn open(arguments: &'a Arguments, dialect: Option<Dialect>) -> Result<Self, Error> {
        let job = match &arguments.file {
            Some(file) => arguments.access.open(file)?,
            None => OpenJob::new(Pipeline { dialect, ..Pipeline::default() }, arguments.access.site(Path::new("."))?),
        };
        Ok(Self { arguments, job, places: Places::default() })
    }

    pub async fn execute(&mut self, statement: &str) -> Result<Ending, Error> {
        let text = statement.trim().trim_end_matches(';');
        let (verb, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match (verb.to_ascii_lowercase().as_str(), rest.trim()) {
            ("show", rest) if rest.eq_ignore_ascii_case("tables") => self.show_tables().map(|()| Ending::Input),
            ("describe" | "desc", rest) if rest.split_whitespace().next().is_some() => {
                self.describe(rest).await.map(|()| Ending::Input)
            }
            _ => self.select(statement).await,
        }
    }

    fn show_tables(&self) -> Result<(), Error> {
        let pipeline = &self.job.pipeline;
        let sources = pipeline.sources.iter().map(|source| &source.name).chain(self.places.names());
        let sources = sources.map(|name| [escape_controls(name), "source".into()]);
        let steps = pipeline.steps.iter().map(|step| [step.name.clone(), "step".into()]);
        print(&table([["NAME".into(), "KIND".into()]].into_iter().chain(sources).chain(steps)))
    }

    /// `what` is a table or a query.
    async fn describe(&mut self, what: &str) -> Result<(), Error> {
        let is_query = what
            .split_whitespace()
            .next()
            .is_some_and(|word| ["select", "with"].iter().any(|verb| word.eq_ignore_ascii_case(verb)));
        let run = self.plan(&if is_query { what.into() } else { format!("SELECT * FROM {what}") }).await?;
        let columns = run.outputs[0].schema.fields().iter();
        let columns =
            columns.map(|column| [escape_controls(column.name()), streamjob_sql::types::name(column.data_type())]);
        print(&table([["COLUMN".into(), "TYPE".into()]].into_iter().chain(columns)))
    }

    async fn select(&mut self, sql: &str) -> Result<Ending, Error> {
        let order = ResultOrder::of(sql, self.job.pipeline.dialect.unwrap_or_default());
        let mut run = self.plan(&order.sql).await?;
        let columns = order.columns(&run.outputs[0].schema).map_err(Error::Input)?;
        if !columns.is_empty() {
            run.outputs[0].order = columns;
        }
        let Arguments { access, output, time_limit, file, .. } = self.arguments;
        let view = View { is_json: output.is_json(), time_limit: *time_limit, row_limit: order.limit };
        result::show(run, self.job.site.clone(), access.wait, &view).await.map_err(|error| match error {
            Error::Other(message) if file.is_none() && message.contains("onError") => {
                Error::Other(format!("{message}\n{NO_MANIFEST}"))
            }
            error => error,
        })
    }

    async fn plan(&mut self, sql: &str) -> Result<Run, Error> {
        let mut pipeline = self.job.pipeline.clone();
        let mut names = tables_read(sql, pipeline.dialect.unwrap_or_default());
        names.retain(|name| is_place(name) && pipeline.input(Some(name), pipeline.steps.len(), "").is_err());
        if names.is_empty() && self.arguments.query.is_some() && self.arguments.options != Default::default() {
            return Err(Error::Input(
                "options such as --format apply to a place that the query names, and it names none".into(),
            ));
        }
        for name in &names {
            if let Some(other) = names.iter().find(|other| *other != name && other.eq_ignore_ascii_case(name)) {
                return Err(Error::Input(format!("'{name}' and '{other}' differ only in letter case; rename one")));
            }
            pipeline.sources.push(self.places.source(name, sql, self.arguments).await?);
        }
        let field = format!("spec.pipeline.steps[{}]", pipeline.steps.len());
        pipeline.steps.push(Step { name: QUERY.into(), sql: Some(sql.into()), ..Step::default() });
        let after_from = sql.split_whitespace().skip_while(|word| !word.eq_ignore_ascii_case("from")).nth(1);
        let lacks_table = pipeline.sources.is_empty() && after_from.is_some_and(|name| !name.starts_with(['\'', '(']));
        let refuse = |invalid: Invalid| match &self.arguments.file {
            Some(file) if !invalid.field.starts_with(&field) => manifest::refuse(file, &invalid),
            _ if lacks_table => Error::Input(format!("{}\n{NO_TABLES}", caret::in_sql(&invalid, sql))),
            _ => Error::Input(caret::in_sql(&invalid, sql)),
        };
        let selection = Selection::new(&pipeline, &[], &[QUERY], false).map_err(refuse)?;
        self.arguments.access.plan(selection, &self.job.site, refuse).await
    }
}
