//! Tables, views and the statements that write, with every name resolved.

use std::rc::Rc;

use super::{
    query::Mention,
    syntax::{Column, ColumnKind, DataType, Definition, Entry, Tokens},
};

/// A catalog, a database and a name.
pub type Path = [String; 3];

/// A table or a view.
pub struct Relation<'a> {
    pub path: Path,
    pub line: usize,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    Table(Table<'a>),
    View { columns: Vec<String>, query: Query<'a> },
}

#[derive(Clone)]
pub struct Table<'a> {
    pub definition: Definition<'a>,
    /// The options of the Iceberg catalog that holds it.
    pub catalog: Option<Vec<Entry>>,
    /// Whether it has the columns of the query that fills it: it is made by AS SELECT, or exists in its catalog.
    pub takes_query_columns: bool,
}

pub struct Query<'a> {
    pub tokens: Tokens<'a>,
    pub inputs: Vec<(Mention, Rc<Relation<'a>>)>,
}

/// An INSERT, or a SELECT whose rows are printed.
pub struct Write<'a> {
    pub line: usize,
    /// The number of its statement. Those of a statement set share one.
    pub statement: usize,
    /// `None` for a SELECT.
    pub target: Option<Rc<Relation<'a>>>,
    /// Those of its OPTIONS hint.
    pub options: Vec<Entry>,
    /// Columns, each with the literal that fills it.
    pub partition: Vec<(String, String)>,
    pub columns: Option<Vec<String>>,
    pub query: Query<'a>,
}

impl<'a> Relation<'a> {
    pub fn name(&self) -> &str {
        &self.path[2]
    }

    pub fn table(&self) -> Option<&Table<'a>> {
        match &self.body {
            Body::Table(table) => Some(table),
            Body::View { .. } => None,
        }
    }

    /// As an error names it.
    pub fn subject(&self) -> String {
        format!("{} `{}`", if self.table().is_some() { "table" } else { "view" }, self.name())
    }
}

impl<'a> Table<'a> {
    /// The columns that its records hold.
    pub fn physical(&self) -> impl Iterator<Item = (&Column<'a>, &DataType)> {
        self.definition.columns.iter().filter_map(|column| match &column.kind {
            ColumnKind::Physical(data_type) => Some((column, data_type)),
            _ => None,
        })
    }

    /// The columns that are NOT NULL, or part of the primary key.
    pub fn not_null(&self) -> Vec<String> {
        let is_key = |column: &Column| self.definition.primary_key.contains(&column.name);
        self.physical().filter(|(it, to)| !to.is_nullable || is_key(it)).map(|(it, _)| it.name.clone()).collect()
    }

    /// The value of the first of `keys` that it has, before any hint.
    pub fn option(&self, keys: &[&str]) -> Option<&str> {
        let find = |key: &&str| self.definition.options.iter().rfind(|entry| entry.key == *key);
        keys.iter().find_map(find).map(|entry| entry.value.as_str())
    }

    pub fn connector(&self) -> Option<&str> {
        self.option(&["connector", "connector.type"])
    }
}
