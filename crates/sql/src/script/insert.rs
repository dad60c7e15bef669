//! Writes the step that gives a sink its rows: each query's columns go by position, under the table's names and types.

use datafusion::arrow::datatypes::Schema;

use super::{
    origin::Sql,
    relation::{Table, Write},
    remark::{Result, refuse},
    settings::JobSettings,
    syntax::{Column, ColumnKind, DataType, quote},
};

/// One INSERT or SELECT.
pub struct Branch<'a> {
    line: usize,
    query: String,
    query_line: usize,
    /// The names that the query's columns get. `None` if they keep their own.
    pub names: Option<Vec<String>>,
    /// The columns of the table, each with its value before any cast. Empty if the table lists none.
    values: Vec<(&'a Column<'a>, &'a DataType, String)>,
}

impl<'a> Branch<'a> {
    /// `query` is the text of the write's query.
    pub fn new(write: &Write, table: Option<&'a Table<'a>>, query: String) -> Result<Self> {
        let (line, query_line) = (write.line, write.query.tokens[0].line);
        let mut branch = Self { line, query, query_line, names: write.columns.clone(), values: Vec::new() };
        let Some(table) = table.filter(|table| !table.takes_query_columns) else {
            return match write.partition[..] {
                [] => Ok(branch),
                _ => refuse(line, "PARTITION needs a table whose columns the script lists; select the value instead"),
            };
        };
        let columns = table.definition.columns.iter().filter_map(|column| Some((column, column.written_type()?)));
        let literal = |name: &str| write.partition.iter().find(|(column, _)| column == name).map(|(_, value)| value);
        let open: Vec<_> = columns.clone().map(|(it, _)| it.name.clone()).filter(|it| literal(it).is_none()).collect();
        if let Some((name, _)) =
            write.partition.iter().find(|(name, _)| !table.definition.partitioned_by.contains(name))
        {
            return refuse(line, format!("`{name}` is not in the table's PARTITIONED BY"));
        }
        if open.is_empty() {
            return refuse(line, "the table has no column for the query to fill; list its columns in CREATE TABLE");
        }
        let names = branch.names.get_or_insert(open.clone());
        for (at, name) in names.iter().enumerate() {
            if !open.contains(name) || names[..at].contains(name) {
                return refuse(
                    line,
                    format!("`{name}` cannot be written here; list each of these once at most: {}", open.join(", ")),
                );
            }
        }
        for (column, data_type) in columns {
            let is_required = !data_type.is_nullable || table.definition.primary_key.contains(&column.name);
            let value = match literal(&column.name) {
                Some(literal) => literal.clone(),
                None if names.contains(&column.name) => quote(&column.name),
                None if is_required => {
                    return refuse(line, format!("`{}` cannot be null, so list it too", column.name));
                }
                None => "NULL".into(),
            };
            branch.values.push((column, data_type, value));
        }
        Ok(branch)
    }

    /// A query whose columns are those of the table as they come, and then as they are cast.
    pub fn probe(&self) -> Sql {
        let raw = self.values.iter().map(|(column, _, value)| match *value == quote(&column.name) {
            true => value.clone(),
            false => format!("0 AS {}", quote(&column.name)),
        });
        let cast =
            self.values.iter().enumerate().map(|(at, (_, to, value))| format!("{} AS `{at}-cast`", cast(value, to)));
        let mut sql = Sql::default();
        self.select(&raw.chain(cast).collect::<Vec<_>>(), &mut sql);
        sql
    }

    /// Refuses text for a column of another type, as Flink does. It is how columns in the wrong order show.
    pub fn check_types(&self, probed: &Schema, mut is_valid: impl FnMut(Sql) -> bool) -> Result<()> {
        let is_text = |at: usize| probed.field(at).data_type().is_string();
        // A bare NULL leaves a step as text too, but only it combines with a number.
        let mut is_null = |at: usize| {
            let mut sql = Sql::default();
            self.select(&[format!("COALESCE({}, 0)", self.values[at].2)], &mut sql);
            is_valid(sql)
        };
        match (0..self.values.len()).find(|&at| is_text(at) && !is_text(self.values.len() + at) && !is_null(at)) {
            Some(at) => {
                let (Column { name, .. }, DataType { text, .. }, _) = &self.values[at];
                let advice = "columns go by position, so put them in the table's order, or add a CAST";
                refuse(self.line, format!("`{name}` is {text}, but the query gives it text; {advice}"))
            }
            None => Ok(()),
        }
    }

    /// `probed` are the columns of [`Self::probe`].
    pub fn write(&self, probed: &Schema, not_null: &[String], job: &JobSettings, sql: &mut Sql) {
        let columns = self.values.iter().enumerate().map(|(at, (column, to, value))| {
            let name = quote(&column.name);
            // A cast hides from the planner that a column is the result's key, so there is none that does nothing.
            let is_same = probed.field(at).data_type() == probed.field(self.values.len() + at).data_type();
            let upper = to.text.to_ascii_uppercase().replace(' ', "");
            let has_limit = ["TIME", "CHAR(", "BINARY("].iter().any(|part| upper.contains(part));
            match &column.kind {
                ColumnKind::Metadata { key, .. } if key == "timestamp" && job.time_zone.is_some() => {
                    format!("CAST({} AS TIMESTAMP_LTZ(3)) AS {name}", cast(value, to))
                }
                _ if *value == name && is_same && !has_limit => name,
                _ => format!("{} AS {name}", cast(value, to)),
            }
        });
        self.select(&columns.collect::<Vec<_>>(), sql);
        let given = not_null.iter().filter(|name| self.names.as_ref().is_some_and(|names| names.contains(name)));
        let tests: Vec<_> = given.map(|name| format!("{} IS NOT NULL", quote(name))).collect();
        if job.drops_nulls && !tests.is_empty() {
            sql.add_generated(&format!("WHERE {}", tests.join(" AND ")), self.line);
        }
    }

    /// Whether its SQL can be one side of a UNION ALL as it is.
    pub fn is_wrapped(&self) -> bool {
        self.names.is_some()
    }

    fn select(&self, columns: &[String], sql: &mut Sql) {
        let list = if columns.is_empty() { "*".into() } else { columns.join(", ") };
        renamed(&list, (&self.query, self.query_line), self.names.as_deref(), self.line, sql);
    }
}

/// Adds `query`, which comes with its line. If it has new `names` for its columns, `list` selects from them.
pub fn renamed(list: &str, query: (&str, usize), names: Option<&[String]>, line: usize, sql: &mut Sql) {
    let Some(names) = names else { return sql.add(query.0, query.1) };
    sql.add_generated(&format!("SELECT {list} FROM ("), line);
    sql.add(query.0, query.1);
    sql.add_generated(
        &format!(") AS `query` ({})", names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ")),
        line,
    );
}

fn cast(value: &str, to: &DataType) -> String {
    format!("CAST({value} AS {})", to.text)
}
