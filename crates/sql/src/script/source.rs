//! Makes a source of a table: its columns and its event time here, and the rest in its connector's file.

use streamjob_api::{DatagenSource, Duration, EventTime, Source};

use super::{
    connector::{self, Site},
    origin::Sql,
    remark::{Result, refuse},
    syntax::{ColumnKind, quote, text_of},
    watermark,
};

/// In batch mode no row is late, so windows must stay open until the input ends.
const BATCH_LATENESS: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// A pipeline needs a source, even if its queries have only VALUES.
pub fn no_input() -> Source {
    let datagen = Some(DatagenSource { number_of_rows: Some(0), ..DatagenSource::default() });
    Source { name: "no-input".into(), schema: "n INT".into(), datagen, ..Source::default() }
}

/// The source without its name, and its schema.
pub fn source(site: &mut Site, is_lookup: bool) -> Result<(Source, Sql)> {
    let (definition, line) = (&site.table.definition, site.options.line);
    if site.table.takes_query_columns {
        return refuse(line, "a table that AS SELECT fills cannot be read by the same job; read a view of that query");
    }
    let idle_after = site.options.read("scan.watermark.idle-timeout", |it| it.duration())?.or(site.job.idle_after);
    site.options.tuning(&["scan.watermark.*", "scan.parallelism"]);
    let mut source = connector::source(site, is_lookup)?;

    let mut schema = Sql::default();
    for (at, column) in definition.columns.iter().enumerate() {
        let name = quote(&column.name);
        let text = match &column.kind {
            ColumnKind::Physical(it) => format!("{name} {}{}", it.text, if it.is_nullable { "" } else { " NOT NULL" }),
            ColumnKind::Computed(expression) => format!("{name} AS {}", text_of(expression)),
            ColumnKind::Metadata { key, .. } => match site.metadata.get(&column.name) {
                Some(text) => text.clone(),
                None => return refuse(column.line, format!("the metadata '{key}' cannot be read; remove {name}")),
            },
        };
        schema.add(&(text + if at + 1 < definition.columns.len() { "," } else { "" }), column.line);
    }
    source.schema = schema.text.clone();
    if let Some(watermark) = definition.watermark.as_ref().filter(|_| !is_lookup) {
        let unless_zero = |duration: Option<Duration>| duration.filter(|duration| *duration > Duration::ZERO);
        source.event_time = Some(EventTime {
            column: watermark.column.clone(),
            lateness: unless_zero(Some(if site.job.is_batch {
                BATCH_LATENESS
            } else {
                watermark::lateness(watermark)?
            })),
            idle_after: unless_zero(idle_after),
            ..EventTime::default()
        });
    }
    Ok((source, schema))
}
