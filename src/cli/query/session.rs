//! Runs statements over a manifest's tables, and over the files and topics that they name.

use std::path::Path;

use streamjob_api::{Dialect, Duration, Invalid, Pipeline, Step};
use streamjob_engine::embedded::{Run, Selection};
use streamjob_sql::{ResultOrder, tables_read};

use super::Arguments;
use crate::cli::{
    caret,
    error::Error,
    init, manifest,
    output::{print, table},
    result::{self, View},
    site::OpenJob,
};

/// The name of the query's step. No step of a manifest has a space in its name.
const QUERY: &str = "the query";
const NO_TABLES: &str = "note: a file goes in quotes, as in FROM 'orders.csv', and --file gives a manifest's tables";
/// Input that ends can be waited for, so none of its rows need be late.
const ANY_LATENESS: Duration = Duration::from_secs(1000 * 365 * 86_400);

pub struct Session<'a> {
    arguments: &'a Arguments,
    /// The manifest's pipeline, with a further source for each place that a query has named.
    job: OpenJob,
}

impl<'a> Session<'a> {
    pub fn open(arguments: &'a Arguments, dialect: Option<Dialect>) -> Result<Self, Error> {
        let job = match &arguments.file {
            Some(file) => arguments.access.open(file)?,
            None => OpenJob::new(Pipeline { dialect, ..Pipeline::default() }, arguments.access.site(Path::new("."))?),
        };
        Ok(Self { arguments, job })
    }

    pub async fn execute(&mut self, statement: &str) -> Result<(), Error> {
        let text = statement.trim().trim_end_matches(';');
        let (verb, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match (verb.to_ascii_lowercase().as_str(), rest.trim()) {
            ("show", rest) if rest.eq_ignore_ascii_case("tables") => self.show_tables(),
            ("describe" | "desc", rest) if rest.split_whitespace().next().is_some() => self.describe(rest).await,
            _ => self.select(statement).await,
        }
    }

    fn show_tables(&self) -> Result<(), Error> {
        let pipeline = &self.job.pipeline;
        let sources = pipeline.sources.iter().map(|source| [source.name.clone(), "source".into()]);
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
        let columns = columns.map(|column| [column.name().clone(), streamjob_sql::types::name(column.data_type())]);
        print(&table([["COLUMN".into(), "TYPE".into()]].into_iter().chain(columns)))
    }

    async fn select(&mut self, sql: &str) -> Result<(), Error> {
        let order = ResultOrder::of(sql, self.job.pipeline.dialect.unwrap_or_default());
        let mut run = self.plan(&order.sql).await?;
        let columns = order.columns(&run.outputs[0].schema).map_err(Error::Input)?;
        if !columns.is_empty() {
            run.outputs[0].order = columns;
        }
        let Arguments { access, output, time_limit, .. } = self.arguments;
        let view = View { is_json: output.is_json(), time_limit: *time_limit, row_limit: order.limit };
        result::show(run, self.job.site.clone(), access.wait, &view).await
    }

    async fn plan(&mut self, sql: &str) -> Result<Run, Error> {
        for name in tables_read(sql, self.job.pipeline.dialect.unwrap_or_default()) {
            self.add_place(&name).await?;
        }
        let mut pipeline = self.job.pipeline.clone();
        let field = format!("spec.pipeline.steps[{}]", pipeline.steps.len());
        pipeline.steps.push(Step { name: QUERY.into(), sql: Some(sql.into()), ..Step::default() });
        let refuse = |invalid: Invalid| match &self.arguments.file {
            Some(file) if !invalid.field.starts_with(&field) => manifest::refuse(file, &invalid),
            _ if pipeline.sources.is_empty() => Error::Input(format!("{}\n{NO_TABLES}", caret::in_sql(&invalid, sql))),
            _ => Error::Input(caret::in_sql(&invalid, sql)),
        };
        let selection = Selection::new(&pipeline, &[], &[QUERY], false).map_err(refuse)?;
        self.arguments.access.plan(selection, &self.job.site, refuse).await
    }

    /// Adds a source for `name`, if it is a path or a URL that has none yet.
    async fn add_place(&mut self, name: &str) -> Result<(), Error> {
        let Pipeline { sources, steps, .. } = &self.job.pipeline;
        let mut known = sources.iter().map(|source| &source.name).chain(steps.iter().map(|step| &step.name));
        let is_path = name.contains(['/', '.']);
        match known.find(|known| known.eq_ignore_ascii_case(name)) {
            Some(known) if is_path && known != name => {
                return Err(Error::Input(format!("'{name}' and '{known}' differ only in letter case; rename one")));
            }
            None if is_path || Path::new(name).exists() => {}
            _ => return Ok(()),
        }
        // A path in a query starts at the current folder, and one in the manifest at the manifest's.
        let here = self.arguments.access.site(Path::new("."))?;
        let mut source = init::source(name, &init::name_for(name), &here, self.arguments.access.wait).await?;
        source.name = name.into();
        for file in source.file.iter_mut().filter(|file| !streamjob_api::is_bucket(&file.path)) {
            file.path = here.base_dir.join(&file.path).to_string_lossy().into();
        }
        if let (Some(time), None) = (&mut source.event_time, &source.kafka) {
            time.lateness = Some(ANY_LATENESS);
        }
        self.job.pipeline.sources.push(source);
        Ok(())
    }
}
