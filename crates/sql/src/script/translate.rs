//! Puts the job together.

use std::rc::Rc;

use streamjob_api::{Dialect, Invalid, Names, Pipeline, Sink, SinkEnvelope, Spec, StdoutSink, Step, StreamJob};

use super::{
    connector::{self, Site},
    insert::{Branch, renamed},
    origin::{Origins, Sql},
    probe::{Probed, probe},
    relation::{Body, Relation, Write},
    remark::{Notes, Remark, Result, refuse},
    secrets::{Secrets, object_name},
    session::Session,
    settings::{self, JobSettings},
    source::{no_input, source},
    syntax::{Entry, quote, statements, tokenize},
    usage::{Input, Output, Usage},
};

pub struct Imported {
    /// It has passed its validation.
    pub job: StreamJob,
    /// The Secrets that the job names.
    pub secrets: Secrets,
    /// What was not carried over, and changes no answer.
    pub notes: Vec<Remark>,
    origins: Origins,
}

impl Imported {
    /// Says which line of the script is at fault for a field of the job.
    pub fn locate(&self, invalid: &Invalid) -> Remark {
        self.origins.locate(invalid)
    }
}

/// What the job is called. It is made a name that Kubernetes takes.
#[derive(Clone, Copy)]
pub enum JobName<'a> {
    Exactly(&'a str),
    /// Unless the script sets `pipeline.name`.
    ByDefault(&'a str),
}

pub fn import(script: &str, name: JobName) -> Result<Imported> {
    let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (tokens, notes) = (tokenize(&script, 1)?, Notes::default());
    let Session { writes, settings, defined, .. } = Session::run(statements(&tokens)?, &notes)?;
    if writes.is_empty() {
        return refuse(
            tokens.last().map_or(1, |it| it.line),
            "the script ends without an INSERT INTO or a SELECT to run",
        );
    }
    let (mut spec, mut origins) = (Spec::default(), Origins::new(&script));
    let job = settings::apply(&settings, &mut spec, &mut origins, &notes)?;
    let name = object_name(match name {
        JobName::Exactly(name) => name,
        JobName::ByDefault(name) => job.name.as_deref().unwrap_or(name),
    });
    refuse_reading_own_output(&writes)?;
    let usage = Usage::of(writes)?;
    let targets = usage.outputs.iter().flat_map(|output| &output.writes[0].target);
    let used: Vec<_> = usage.inputs.iter().map(|input| &input.relation).chain(targets).collect();
    for unused in defined.iter().filter(|relation| !used.iter().any(|used| Rc::ptr_eq(used, relation))) {
        notes.add(unused.line, format!("{} is neither read nor written, and is left out", unused.subject()));
    }

    let (time_zone, state_ttl) = (job.time_zone.clone(), job.state_ttl);
    let pipeline = Pipeline { dialect: Some(Dialect::Flink), time_zone, state_ttl, ..Pipeline::default() };
    let secrets = Secrets::default();
    let mut builder = Builder { name: &name, job: &job, notes: &notes, usage: &usage, pipeline, origins, secrets };
    usage.inputs.iter().try_for_each(|input| builder.add_input(input))?;
    if builder.pipeline.sources.is_empty() {
        builder.pipeline.sources.push(no_input());
    }
    usage.outputs.iter().try_for_each(|output| builder.add_output(output))?;
    let Builder { pipeline, origins, mut secrets, .. } = builder;
    let storage = spec.checkpointing.as_mut().and_then(|checkpointing| checkpointing.storage.as_mut());
    if let Some(storage) = storage.filter(|storage| storage.url.starts_with("s3://")) {
        (storage.endpoint, storage.region) = (job.bucket.endpoint.clone(), job.bucket.region.clone());
        storage.secret_name = secrets.add(&format!("{name}-s3"), &job.bucket.keys);
    }
    spec.pipeline = Some(pipeline);
    spec.validate().map_err(|invalid| origins.locate(&invalid))?;
    Ok(Imported { job: StreamJob::new(&name, spec), secrets, notes: notes.into_vec(), origins })
}

/// Flink's client can run one INSERT after another has finished. Here all run at once.
fn refuse_reading_own_output(writes: &[Write]) -> Result<()> {
    fn place<'a>(relation: &'a Relation) -> Option<[Option<&'a str>; 3]> {
        let table = relation.table().filter(|table| table.option(&["source.monitor-interval"]).is_none())?;
        let keys = [["path", "connector.path"], ["url", "connector.url"], ["table-name", "connector.table"]];
        let plain = |place: &'a str| place.trim_start_matches("file://").trim_start_matches("./").trim_end_matches('/');
        matches!(table.connector(), Some("filesystem" | "jdbc"))
            .then(|| keys.map(|keys| table.option(&keys).map(plain)))
    }
    for (at, write) in writes.iter().enumerate() {
        let usage = Usage::reading(&write.query)?;
        for input in usage.iter().filter(|input| !input.is_lookup && place(&input.relation).is_some()) {
            let fills = |earlier: &&Write| earlier.target.as_deref().and_then(place) == place(&input.relation);
            if let Some(earlier) = writes[..at].iter().filter(|it| it.statement < write.statement).find(fills) {
                let problem =
                    "but all statements run at once, as one job; read a view of that query, or split the script";
                return refuse(write.line, format!("this reads what line {} writes, {problem}", earlier.line));
            }
        }
    }
    Ok(())
}

struct Builder<'a> {
    name: &'a str,
    job: &'a JobSettings,
    notes: &'a Notes,
    usage: &'a Usage<'a>,
    pipeline: Pipeline,
    origins: Origins,
    secrets: Secrets,
}

impl<'a> Builder<'a> {
    /// `None` for a view.
    fn site<'b>(&'b mut self, relation: &'b Relation<'a>, hinted: &[Entry]) -> Option<Site<'b>> {
        Site::new(relation, hinted, (self.name, self.job), self.notes, &mut self.secrets)
    }

    fn add_step(&mut self, name: &str, subject: &str, line: usize, sql: Sql) {
        let step = Step { name: name.into(), sql: Some(sql.text.clone()), ..Step::default() };
        self.origins.add(format!("spec.pipeline.steps[{}]", self.pipeline.steps.len()), subject, line, sql);
        self.origins.add("spec.pipeline.steps", "the job has a step for each view and sink", line, Sql::default());
        self.pipeline.steps.push(step);
    }

    fn add_input(&mut self, input: &'a Input<'a>) -> Result<()> {
        let (relation, mut sql) = (&*input.relation, Sql::default());
        let (subject, line) = (relation.subject(), relation.line);
        if let Body::View { columns, query } = &relation.body {
            let names = Some(&columns[..]).filter(|names| !names.is_empty());
            renamed("*", (&self.usage.text(query), query.tokens[0].line), names, line, &mut sql);
            self.add_step(&input.name, &subject, line, sql);
        } else if let Some(mut site) = self.site(relation, &input.options) {
            let (mut source, schema) = source(&mut site, input.is_lookup).map_err(|it| about(&subject, it))?;
            source.name = input.name.clone();
            let time_line = site.table.definition.watermark.as_ref().map_or(line, |watermark| watermark.line);
            if site.has_hidden_columns {
                source.name += "-source";
                let columns: Vec<_> = site.table.definition.columns.iter().map(|it| quote(&it.name)).collect();
                sql.add(&format!("SELECT {} FROM {}", columns.join(", "), quote(&source.name)), line);
                self.add_step(&input.name, &subject, line, sql);
            }
            let field = format!("spec.pipeline.sources[{}]", self.pipeline.sources.len());
            self.origins.add(
                format!("{field}.eventTime.column"),
                format!("the WATERMARK of {subject}"),
                time_line,
                Sql::default(),
            );
            self.origins.add(field, subject, line, schema);
            self.origins.add("spec.pipeline.sources", "the job has a source for each table", line, Sql::default());
            self.pipeline.sources.push(source);
        }
        Ok(())
    }

    fn add_output(&mut self, output: &'a Output<'a>) -> Result<()> {
        let first = &output.writes[0];
        let (target, line) = (first.target.as_deref(), first.line);
        let table = target.and_then(Relation::table);
        if let Some(view) = target.filter(|_| table.is_none()) {
            return refuse(line, format!("{} cannot be written; insert into a table", view.subject()));
        }
        let subject = target.map_or("SELECT".into(), |table| format!("INSERT INTO `{}`", table.name()));
        let (mut sql, mut updates, not_null) =
            (Sql::default(), false, table.map(|it| it.not_null()).unwrap_or_default());
        for (at, write) in output.writes.iter().enumerate() {
            let branch = Branch::new(write, table, self.usage.text(&write.query)).map_err(|it| about(&subject, it))?;
            let probed = self.probe(branch.probe(), &subject, write.line)?;
            let is_valid = |sql| self.probe(sql, &subject, write.line).is_ok();
            branch.check_types(&probed.schema, is_valid).map_err(|it| about(&subject, it))?;
            updates |= probed.updates;
            let (open, close) = if output.writes.len() > 1 && !branch.is_wrapped() { ("(", ")") } else { ("", "") };
            let before = format!("{}{open}", if at > 0 { "UNION ALL " } else { "" });
            Some(before.trim()).filter(|text| !text.is_empty()).inspect(|text| sql.add(text, write.line));
            branch.write(&probed.schema, &not_null, self.job, &mut sql);
            sql.text += close;
        }
        let step = format!("{}-rows", output.name);
        self.add_step(&step, &subject, line, sql);

        let mut sink = match target.and_then(|table| self.site(table, &first.options)) {
            Some(mut site) => connector::sink(&mut site, updates).map_err(|it| about(&subject, it))?,
            None => {
                let envelope = updates.then_some(SinkEnvelope::Debezium);
                Sink { stdout: Some(StdoutSink::default()), envelope, ..Sink::default() }
            }
        };
        let is_checked = !not_null.is_empty() && !self.job.drops_nulls;
        sink.not_null = is_checked.then_some(Names(not_null));
        (sink.name, sink.from) = (output.name.clone(), Some(step));
        let (subject, line) = target.map_or((subject, line), |table| (table.subject(), table.line));
        self.origins.add(format!("spec.pipeline.sinks[{}]", self.pipeline.sinks.len()), subject, line, Sql::default());
        self.origins.add("spec.pipeline.sinks", "the job has a sink for each table", line, Sql::default());
        self.pipeline.sinks.push(sink);
        Ok(())
    }

    /// Plans `sql` after the sources and the views.
    fn probe(&mut self, sql: Sql, subject: &str, line: usize) -> Result<Probed> {
        self.add_step("probe-of-an-insert", subject, line, sql);
        let mut pipeline = self.pipeline.clone();
        self.pipeline.steps.pop();
        // The key of a table's changes may be left to the database, and is of no matter here.
        for source in pipeline.sources.iter_mut().filter(|it| it.has_changes() && it.primary_key.is_none()) {
            let table = self.usage.inputs.iter().find(|it| it.name == source.name).and_then(|it| it.relation.table());
            source.primary_key =
                table.map(|table| Names(table.physical().take(1).map(|it| it.0.name.clone()).collect()));
        }
        probe(pipeline).map_err(|invalid| self.origins.locate(&invalid))
    }
}

fn about(subject: &str, remark: Remark) -> Remark {
    Remark::new(remark.line, format!("{subject}: {}", remark.text))
}
