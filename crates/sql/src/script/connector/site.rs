//! What a connector's translation works with: one use of a table.

use std::collections::BTreeMap;

use streamjob_api::Names;

use crate::script::{
    options::Options,
    relation::{Relation, Table},
    remark::{Notes, Result, refuse},
    secrets::Secrets,
    settings::JobSettings,
    syntax::{Column, ColumnKind, DataType, Entry, quote},
};

pub struct Site<'a> {
    pub relation: &'a Relation<'a>,
    pub table: &'a Table<'a>,
    /// The table's, and over them those of its hint.
    pub options: Options<'a>,
    pub job: &'a JobSettings,
    /// For each metadata column that the connector can read, its part of the source's schema.
    pub metadata: BTreeMap<String, String>,
    /// Whether that schema has columns that the table lacks.
    pub has_hidden_columns: bool,
    job_name: &'a str,
    secrets: &'a mut Secrets,
}

impl<'a> Site<'a> {
    /// `None` for a view.
    pub fn new(
        relation: &'a Relation<'a>,
        hinted: &[Entry],
        (job_name, job): (&'a str, &'a JobSettings),
        notes: &'a Notes,
        secrets: &'a mut Secrets,
    ) -> Option<Self> {
        let table = relation.table()?;
        let entries = table.catalog.iter().flatten().chain(&table.definition.options).chain(hinted);
        let options = Options::new(entries.cloned(), relation.line, notes);
        Some(Self {
            relation,
            table,
            options,
            job,
            metadata: BTreeMap::new(),
            has_hidden_columns: false,
            job_name,
            secrets,
        })
    }

    /// Moves `values` to a Secret, which is named after the job, the table and `suffix`. `None` if there are none.
    pub fn secret(&mut self, suffix: &str, values: &[(&str, Option<String>)]) -> Option<String> {
        self.secrets.add(&format!("{}-{}-{suffix}", self.job_name, self.relation.name()), values)
    }

    /// The Secret with the keys that the script sets for S3.
    pub fn bucket_secret(&mut self) -> Option<String> {
        self.secrets.add(&format!("{}-s3", self.job_name), &self.job.bucket.keys)
    }

    pub fn refuse<T>(&self, problem: &str) -> Result<T> {
        refuse(self.options.line, problem)
    }

    pub fn primary_key(&self) -> Option<Names> {
        names(&self.table.definition.primary_key)
    }

    /// The primary key of a table whose records are changes.
    pub fn key_of_changes(&self) -> Result<Names> {
        let problem = "its records are changes, so it needs a key; add PRIMARY KEY (...) NOT ENFORCED";
        self.primary_key().map_or_else(|| self.refuse(problem), Ok)
    }

    /// For a destination that can only append, as Flink does too.
    pub fn refuse_updates(&self, updates: bool, advice: &str) -> Result<()> {
        let batch = if self.job.is_batch { ", also in batch mode, which runs as a stream here" } else { "" };
        match updates {
            true => self.refuse(&format!("the query updates its rows{batch}, and the table can only append; {advice}")),
            false => Ok(()),
        }
    }

    /// Each metadata column, with its key and its type.
    pub fn metadata_columns(&self) -> impl Iterator<Item = (&'a Column<'a>, &'a str, &'a DataType)> + use<'a> {
        self.table.definition.columns.iter().filter_map(|column| match &column.kind {
            ColumnKind::Metadata { data_type, key, .. } => Some((column, key.as_str(), data_type)),
            _ => None,
        })
    }

    /// Has a metadata column read, and returns the name of the column that the connector is to fill. Unless the
    /// declared type `fits`, that is a hidden one of the type `own`.
    pub fn read_metadata(&mut self, column: &str, declared: &DataType, fits: bool, own: &str) -> String {
        let (name, hidden) = (quote(column), format!("{column}-metadata"));
        let text = match fits {
            true => format!("{name} {}", declared.text),
            false => format!("{0} {own}, {name} AS CAST({0} AS {1})", quote(&hidden), declared.text),
        };
        self.metadata.insert(column.into(), text);
        self.has_hidden_columns |= !fits;
        if fits { column.into() } else { hidden }
    }

    /// The column that is written to each of `keys`, if there is one. Other metadata must be VIRTUAL.
    pub fn written_metadata<const N: usize>(&self, keys: &[&str; N]) -> Result<[Option<String>; N]> {
        let written: Vec<_> = self.metadata_columns().filter(|(column, ..)| column.written_type().is_some()).collect();
        if let Some((column, key, _)) = written.iter().find(|(_, key, _)| !keys.contains(key)) {
            return refuse(
                column.line,
                format!("the metadata '{key}' cannot be written; declare `{}` VIRTUAL", column.name),
            );
        }
        Ok(keys.map(|wanted| written.iter().find(|(_, key, _)| *key == wanted).map(|(column, ..)| column.name.clone())))
    }
}

/// `None` for an empty list.
pub fn names(list: &[String]) -> Option<Names> {
    (!list.is_empty()).then(|| Names(list.to_vec()))
}
