//! Errors about a name: a column, a table, a function or a field of a ROW. Each gets the nearest name that there is.

use std::collections::BTreeSet;

use datafusion::{
    arrow::datatypes::{DataType, FieldRef},
    common::{Column, DataFusionError, SchemaError},
    logical_expr::planner::ContextProvider,
    sql::sqlparser::ast::Ident,
};
use streamjob_api::{Dialect, Position, nearest, suggestion};

use super::{
    location::position,
    mentions::{Mentions, Path},
};
use crate::{
    catalog::Catalog,
    error::error_message,
    flink::functions::names as flink_functions,
    passes::{bind, names::GENERATED, syntax_tree},
    types,
};

type Diagnosis = (String, Option<Position>);

/// `None` unless `error` is about a name.
pub fn diagnose(error: &DataFusionError, sql: &str, catalog: &Catalog) -> Option<Diagnosis> {
    let query = Query { sql, catalog, message: error_message(error), mentions: Mentions::of(sql, catalog) };
    match error.find_root() {
        DataFusionError::SchemaError(error, _) => match &**error {
            SchemaError::FieldNotFound { field, valid_fields } => Some(query.unknown_column(field, valid_fields)),
            SchemaError::AmbiguousReference { field } if field.relation.is_none() => {
                let name = &field.name;
                let problem = format!("column `{name}` is ambiguous; write its table before it, as in `t.{name}`");
                Some((problem, query.column(|path| is(path, name))))
            }
            _ => None,
        },
        _ => query.ungrouped().or_else(|| query.table()).or_else(|| query.function()).or_else(|| query.field()),
    }
}

struct Query<'a> {
    sql: &'a str,
    catalog: &'a Catalog,
    message: String,
    mentions: Mentions,
}

fn is(path: &[Ident], name: &str) -> bool {
    path.iter().map(|part| &*part.value).collect::<Vec<_>>().join(".").eq_ignore_ascii_case(name)
}

fn start(path: &Path) -> Option<Position> {
    position(path.first()?.span.start)
}

impl Query<'_> {
    fn between(&self, before: &str, after: &str) -> Option<&str> {
        Some(self.message.split_once(before)?.1.split_once(after)?.0)
    }

    /// That of the `candidates` which the binder blames when it keeps positions, or else the only one.
    fn choose<'p>(&self, candidates: impl Iterator<Item = &'p Path>) -> Option<Position> {
        let starts: BTreeSet<_> = candidates.filter_map(start).collect();
        if starts.len() < 2 {
            return starts.first().copied();
        }
        let error = bind::run(syntax_tree::run(self.sql, self.catalog).ok()?, &self.catalog.with_positions()).err()?;
        let blamed = error.diagnostic()?.span?.start;
        let blamed = Position { line: blamed.line as usize, column: blamed.column as usize };
        starts.contains(&blamed).then_some(blamed).filter(|_| error_message(&error) == self.message)
    }

    fn column(&self, is_meant: impl Fn(&Path) -> bool) -> Option<Position> {
        let candidates = self.mentions.columns.iter().filter(|path| is_meant(path));
        // Within one SELECT, a name that no table has, or that two have, is wrong from its first use on.
        let is_same_everywhere = self.mentions.selects == 1 && !self.message.starts_with("Column in ");
        self.choose(candidates.clone()).or_else(|| candidates.filter_map(start).min().filter(|_| is_same_everywhere))
    }

    fn unknown_column(&self, missing: &Column, known: &[Column]) -> Diagnosis {
        let (name, written) = (&missing.name, missing.flat_name());
        let known = known.iter().filter(|it| !it.name.starts_with(GENERATED) && !it.name.contains(char::is_control));
        let of_table: Vec<_> =
            known.clone().filter(|it| missing.relation.is_none() || it.relation == missing.relation).collect();
        let is_in_quotes = |path: &Path| is(path, name) && path[0].quote_style == Some('"');
        let advice = if of_table.is_empty() && missing.relation.is_some() {
            let (tables, table) = (known.clone().filter_map(|it| it.relation.as_ref()), missing.relation.as_ref());
            // The first part may also be a misspelled ROW.
            let row = table.and_then(|table| nearest(table.table(), known.clone().map(|it| &*it.name)));
            let mut same_name = known.filter(|it| it.name == *name).filter_map(|it| it.relation.as_ref());
            let table = table.and_then(|table| nearest(table.table(), tables.map(|it| it.table())));
            match table.or(same_name.next().map(|it| it.table())).or(row) {
                Some(first) => format!("did you mean `{first}.{name}`?"),
                None => "no table in FROM has that name or alias".into(),
            }
        } else {
            match nearest(name, of_table.iter().map(|it| &*it.name)) {
                Some(near) if near.eq_ignore_ascii_case(name) => {
                    format!("letter case matters, so write {}", self.spelling(near))
                }
                None if self.mentions.columns.iter().any(is_in_quotes) => {
                    format!("if it is text, put it in single quotes: '{name}'")
                }
                _ => suggestion(name, of_table.iter().map(|it| &*it.name)),
            }
        };
        (format!("there is no column `{written}`; {advice}"), self.column(|path| is(path, &written)))
    }

    /// How SQL names the column `name`.
    fn spelling(&self, name: &str) -> String {
        match self.catalog.dialect != Dialect::Flink && name.contains(char::is_uppercase) {
            true => types::quote(name),
            false => format!("`{name}`"),
        }
    }

    fn ungrouped(&self) -> Option<Diagnosis> {
        let column = self.between("column \"", "\" must appear in the GROUP BY")?;
        let name = column.split_once('.').map_or(column, |(_, name)| name);
        let problem = format!("column `{name}` must be in GROUP BY, or within an aggregate such as max({name})");
        Some((problem, self.column(|path| is(path, name) || is(path, column))))
    }

    fn table(&self) -> Option<Diagnosis> {
        let name = self.between("no source or earlier step is named `", "`; ")?;
        let defined = self.mentions.defined.iter().map(String::as_str).filter(|it| !it.eq_ignore_ascii_case(name));
        let advice = suggestion(name, defined.chain(self.catalog.table_names()));
        let position = self.choose(self.mentions.tables.iter().filter(|path| is(path, name)));
        Some((format!("no source or earlier step is named `{name}`; {advice}"), position))
    }

    fn function(&self) -> Option<Diagnosis> {
        let calls = |name: &str| self.mentions.functions.iter().filter(|path| is(path, name)).collect::<Vec<_>>();
        let first_call = |name: &str| calls(name).into_iter().filter_map(start).min();
        if let Some(name) = self.between("Invalid function '", "'") {
            if self.catalog.get_window_meta(name).is_some() {
                let problem = format!("{name}() needs an OVER, as in {name}() OVER (PARTITION BY k ORDER BY ts)");
                return Some((problem, self.choose(calls(name).into_iter())));
            }
            let near = nearest(name, self.catalog.function_names());
            let advice = near.map_or("check its spelling, or compute it in a `function` step".into(), |near| {
                format!("did you mean `{near}`?")
            });
            return Some((format!("there is no function `{name}`; {advice}"), first_call(name)));
        }
        let (refusal, rest) = self.message.split_once("; if it is a Java function")?;
        let name = refusal.split(' ').next().filter(|name| !calls(name).is_empty())?;
        Some(match nearest(name, flink_functions::all()) {
            Some(near) if near == name => (self.message.clone(), self.choose(calls(name).into_iter())),
            Some(near) => {
                let refusal = format!("{name} is not one of the supported functions of Flink");
                (format!("{refusal}; did you mean {near}? If it is a Java function{rest}"), first_call(name))
            }
            None => (self.message.clone(), first_call(name)),
        })
    }

    fn field(&self) -> Option<Diagnosis> {
        let name = self.between("Field ", " not found in struct").or(self.between(" has no field `", "`"))?;
        let pairs = self.mentions.columns.iter().flat_map(|path| path.windows(2));
        let uses = pairs.filter(|pair| is(&pair[1..], name)).map(|pair| (pair, self.fields_of(&pair[0].value)));
        let lacking: Vec<_> = uses.filter(|(_, fields)| !fields.contains(&name)).collect();
        // A name that is known to be a ROW's counts before one that may be a table's.
        Some(match lacking.iter().find(|(_, fields)| !fields.is_empty()) {
            Some(([row, field], fields)) => {
                let advice = suggestion(name, fields.iter().copied());
                (format!("`{}` has no field `{name}`; {advice}", row.value), position(field.span.start))
            }
            _ => {
                let only = lacking.first().filter(|_| lacking.len() == 1);
                let problem = match self.message.starts_with("Field ") {
                    true => format!("the ROW has no field `{name}`; check its spelling and its letter case"),
                    false => self.message.clone(),
                };
                (problem, only.and_then(|(pair, _)| position(pair[1].span.start)))
            }
        })
    }

    /// The fields of every ROW that is named `row`, or is within an ARRAY of that name, in any table.
    fn fields_of(&self, row: &str) -> Vec<&str> {
        let mut open: Vec<(&str, &FieldRef)> = self.catalog.columns().map(|it| (it.name().as_str(), it)).collect();
        let mut found = Vec::new();
        while let Some((name, field)) = open.pop() {
            match field.data_type() {
                DataType::List(element) => open.push((name, element)),
                DataType::Struct(fields) => {
                    found.extend(fields.iter().map(|it| it.name().as_str()).filter(|_| name.eq_ignore_ascii_case(row)));
                    open.extend(fields.iter().map(|it| (it.name().as_str(), it)));
                }
                _ => {}
            }
        }
        found
    }
}
