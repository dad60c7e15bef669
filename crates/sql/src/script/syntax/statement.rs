//! Statements as they are written.

use super::token::Token;
use crate::script::remark::{Result, refuse};

pub type Tokens<'a> = &'a [Token<'a>];

/// A name, with its database and catalog if it has them.
#[derive(Clone, Debug)]
pub struct Name {
    pub parts: Vec<String>,
    pub line: usize,
}

/// An option of a table, or a setting.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub value: String,
    pub line: usize,
}

pub enum Statement<'a> {
    CreateTable(Creation, Box<CreateTable<'a>>),
    CreateView(Creation, Vec<String>, Tokens<'a>),
    CreateCatalog(Creation, Vec<Entry>),
    /// `ALTER TABLE ... SET`
    SetOptions(Name, Vec<Entry>),
    Drop {
        name: Name,
        is_temporary: bool,
        if_exists: bool,
    },
    UseCatalog(Name),
    UseDatabase(Name),
    Set(Entry),
    /// Of one setting, or of all.
    Reset(Option<String>),
    /// One INSERT, or those of a statement set.
    Inserts(Vec<Insert<'a>>),
    Select(Tokens<'a>),
    /// One that is no part of a job, with its line and what to note about it.
    Passed(usize, String),
}

/// What every CREATE starts with.
pub struct Creation {
    pub name: Name,
    pub is_temporary: bool,
    pub if_not_exists: bool,
    pub or_replace: bool,
}

pub struct CreateTable<'a> {
    pub definition: Definition<'a>,
    pub like: Option<Like>,
    /// `AS SELECT`
    pub query: Option<Tokens<'a>>,
}

#[derive(Clone, Default)]
pub struct Definition<'a> {
    pub columns: Vec<Column<'a>>,
    pub watermark: Option<Watermark<'a>>,
    pub primary_key: Vec<String>,
    pub partitioned_by: Vec<String>,
    pub options: Vec<Entry>,
}

#[derive(Clone)]
pub struct Column<'a> {
    pub name: String,
    pub line: usize,
    pub kind: ColumnKind<'a>,
}

#[derive(Clone)]
pub enum ColumnKind<'a> {
    Physical(DataType),
    Metadata { data_type: DataType, key: String, is_virtual: bool },
    Computed(Tokens<'a>),
}

#[derive(Clone)]
pub struct DataType {
    /// In Flink's spelling, without a NOT NULL of its own.
    pub text: String,
    pub is_nullable: bool,
}

#[derive(Clone)]
pub struct Watermark<'a> {
    pub column: String,
    pub expression: Tokens<'a>,
    pub line: usize,
}

pub struct Like {
    pub table: Name,
    /// In upper case and in their order, such as `EXCLUDING` and `ALL`.
    pub rules: Vec<(String, String)>,
}

pub struct Insert<'a> {
    pub line: usize,
    pub table: Name,
    pub hints: Vec<Token<'a>>,
    /// Columns, each with the literal that fills it.
    pub partition: Vec<(String, String)>,
    pub columns: Option<Vec<String>>,
    pub query: Tokens<'a>,
}

impl Definition<'_> {
    /// Refuses a key or a partition that is no column of the table's records. `line` is the table's.
    pub fn check_columns(&self, line: usize) -> Result<()> {
        let has = |name: &&String| {
            self.columns.iter().any(|it| it.name == **name && matches!(it.kind, ColumnKind::Physical(_)))
        };
        for (clause, names) in [("PRIMARY KEY", &self.primary_key), ("PARTITIONED BY", &self.partitioned_by)] {
            if let Some(name) = names.iter().find(|name| !has(name)) {
                return refuse(line, format!("{clause} names `{name}`, but the table's records have no such column"));
            }
        }
        Ok(())
    }
}

impl Column<'_> {
    /// `None` if an INSERT gives it no value.
    pub fn written_type(&self) -> Option<&DataType> {
        match &self.kind {
            ColumnKind::Physical(data_type) | ColumnKind::Metadata { data_type, is_virtual: false, .. } => {
                Some(data_type)
            }
            _ => None,
        }
    }
}

impl DataType {
    /// Its first word in upper case, such as `VARCHAR`.
    pub fn root(&self) -> String {
        let mut words = self.text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        words.next().unwrap_or_default().to_ascii_uppercase()
    }

    pub fn is_text_or_bytes(&self) -> bool {
        ["STRING", "VARCHAR", "CHAR", "BYTES", "VARBINARY", "BINARY"].contains(&self.root().as_str())
    }

    /// The first number in its parentheses: a length or a precision.
    pub fn size(&self) -> Option<u32> {
        let rest = self.text[self.root().len()..].trim_start().strip_prefix('(')?;
        rest.split([',', ')']).next()?.trim().parse().ok()
    }
}
