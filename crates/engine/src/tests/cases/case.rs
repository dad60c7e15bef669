//! A case: tables, a query, and what is expected of it. docs/contributing.md describes the fields.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use streamjob_api::Pipeline;

use super::table::Table;

pub const SINK: &str = "out";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    #[serde(default)]
    pub tables: BTreeMap<String, Table>,
    /// Those before the one that runs `sql`.
    #[serde(default)]
    pub steps: Vec<Step>,
    pub sql: String,
    /// The same question in the batch engine's SQL, if that cannot run `steps` and `sql`.
    pub batch: Option<String>,
    /// Whether the planner must know that the result only appends.
    #[serde(default)]
    pub appends: bool,
    /// The rows of the tables that do not get seeded ones.
    #[serde(default)]
    pub rows: BTreeMap<String, Vec<Value>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    name: String,
    sql: String,
}

impl Case {
    /// Adds those of a file's `tables` that the SQL names.
    pub fn with_tables(mut self, tables: &BTreeMap<String, Table>) -> Self {
        let texts = self.steps.iter().map(|step| &step.sql).chain([&self.sql]);
        for word in texts.flat_map(|sql| sql.split(|it: char| !it.is_alphanumeric() && it != '_')) {
            if let Some(table) = tables.get(word) {
                self.tables.entry(word.to_owned()).or_insert_with(|| table.clone());
            }
        }
        self
    }

    pub fn pipeline(&self, mut sink: Value) -> Pipeline {
        sink["name"] = SINK.into();
        let sources: Value = self.tables.iter().map(|(name, table)| table.source(name)).collect();
        let steps = self.steps.iter().map(|step| (step.name.as_str(), &step.sql)).chain([("result", &self.sql)]);
        let steps: Value = steps.map(|(name, sql)| json!({"name": name, "sql": sql})).collect();
        serde_json::from_value(json!({"sources": sources, "steps": steps, "sinks": [sink]})).unwrap()
    }

    pub fn batch_sql(&self) -> String {
        let steps: Vec<_> = self.steps.iter().map(|step| format!("{} AS ({})", step.name, step.sql)).collect();
        match &self.batch {
            Some(batch) => batch.clone(),
            None if steps.is_empty() => self.sql.clone(),
            None => format!("WITH {} SELECT * FROM ({})", steps.join(", "), self.sql),
        }
    }

    /// The case as an item of a file's `cases`.
    pub fn to_yaml(&self) -> String {
        let mut lines = vec![format!("  - name: {}", self.name), "tables:".into()];
        lines.extend(self.tables.iter().map(|(name, table)| format!("  {name}: {}", json!(table))));
        lines.extend((!self.steps.is_empty()).then(|| "steps:".into()));
        lines.extend(self.steps.iter().map(|step| format!("  - {{name: {}, sql: {}}}", step.name, json!(step.sql))));
        lines.push(format!("sql: {}", json!(self.sql)));
        lines.extend(self.batch.iter().map(|batch| format!("batch: {}", json!(batch))));
        lines.extend(self.appends.then(|| "appends: true".into()));
        lines.extend((!self.rows.is_empty()).then(|| "rows:".into()));
        lines.extend(self.rows.iter().map(|(name, rows)| format!("  {name}: {}", json!(rows))));
        lines.join("\n    ")
    }
}
