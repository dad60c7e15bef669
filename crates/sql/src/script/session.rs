//! Goes through the statements in order, as Flink's SQL client does, and collects what they write.

use std::{collections::BTreeMap, rc::Rc};

use streamjob_api::nearest;

use super::{
    like,
    query::{DEFAULT_CATALOG, DEFAULT_DATABASE, hinted_options, mentions},
    relation::{Body, Path, Query, Relation, Table, Write},
    remark::{Notes, Remark, Result, refuse},
    syntax::{CreateTable, Creation, Definition, Entry, Insert, Name, Statement, Tokens},
};

const MAX_RELATIONS: usize = 2000;

/// What SET has set, by key.
pub type Settings = BTreeMap<String, Entry>;

pub struct Session<'a> {
    pub writes: Vec<Write<'a>>,
    /// Those that were in force for each statement that writes, and then those at the end.
    pub settings: Vec<Settings>,
    /// Every table and view that was ever defined.
    pub defined: Vec<Rc<Relation<'a>>>,
    /// By path, and by whether it is temporary. A temporary one hides the other.
    relations: BTreeMap<(Path, bool), Rc<Relation<'a>>>,
    /// The options of each catalog.
    catalogs: BTreeMap<String, Vec<Entry>>,
    catalog: String,
    database: String,
}

impl<'a> Session<'a> {
    pub fn run(statements: Vec<Statement<'a>>, notes: &Notes) -> Result<Self> {
        let mut session = Self {
            writes: Vec::new(),
            settings: Vec::new(),
            defined: Vec::new(),
            relations: BTreeMap::new(),
            catalogs: [(DEFAULT_CATALOG.into(), Vec::new())].into(),
            catalog: DEFAULT_CATALOG.into(),
            database: DEFAULT_DATABASE.into(),
        };
        let mut settings = Settings::new();
        for statement in statements {
            let written = session.writes.len();
            match statement {
                Statement::Set(entry) => drop(settings.insert(entry.key.clone(), entry)),
                Statement::Reset(key) => settings.retain(|set, _| key.as_ref().is_some_and(|key| key != set)),
                Statement::Passed(line, note) => notes.add(line, note),
                Statement::CreateTable(creation, table) => session.create_table(creation, *table)?,
                Statement::CreateView(creation, columns, query) => {
                    session.create(&creation, Body::View { columns, query: session.query(query)? })?;
                }
                Statement::CreateCatalog(creation, options) => {
                    session.catalogs.entry(creation.name.parts.join(".")).or_insert(options);
                }
                Statement::SetOptions(name, options) => session.set_options(name, options)?,
                Statement::Drop { name, is_temporary, if_exists } => {
                    session.drop(&name, is_temporary, if_exists, notes)?
                }
                Statement::UseCatalog(name) => session.use_catalog(&name)?,
                Statement::UseDatabase(mut name) => {
                    name.parts.push(String::new());
                    [session.catalog, session.database, _] = session.path(&name)?;
                }
                Statement::Inserts(inserts) => inserts.into_iter().try_for_each(|insert| session.insert(insert))?,
                Statement::Select(query) => session.write(query[0].line, None, query)?,
            }
            if session.writes.len() > written {
                session.settings.push(settings.clone());
            }
        }
        session.settings.push(settings);
        Ok(session)
    }

    fn path(&self, name: &Name) -> Result<Path> {
        let path = match &name.parts[..] {
            [name] => [&self.catalog, &self.database, name],
            [database, name] => [&self.catalog, database, name],
            [catalog, database, name] => [catalog, database, name],
            _ => return refuse(name.line, "a name has at most three parts: a catalog, a database and a table"),
        };
        self.catalog_options(path[0], name.line)?;
        Ok(path.map(String::clone))
    }

    fn catalog_options(&self, catalog: &str, line: usize) -> Result<&[Entry]> {
        let unknown = || Remark::new(line, format!("there is no catalog `{catalog}`; add its CREATE CATALOG"));
        self.catalogs.get(catalog).map(Vec::as_slice).ok_or_else(unknown)
    }

    /// The options of the catalog of `path`, if that is Iceberg's.
    fn iceberg(&self, path: &Path) -> Option<Vec<Entry>> {
        self.catalogs
            .get(&path[0])
            .filter(|options| options.iter().any(|it| it.key == "type" && it.is("iceberg")))
            .cloned()
    }

    fn use_catalog(&mut self, name: &Name) -> Result<()> {
        self.catalog = name.parts.join(".");
        let named = self.catalog_options(&self.catalog, name.line)?.iter().find(|it| it.key == "default-database");
        let usual = if self.catalog == DEFAULT_CATALOG { DEFAULT_DATABASE } else { "default" };
        self.database = named.map_or(usual.into(), |entry| entry.value.clone());
        Ok(())
    }

    fn find(&self, name: &Name) -> Result<Rc<Relation<'a>>> {
        let path = self.path(name)?;
        let found = [true, false].iter().find_map(|is_temporary| self.relations.get(&(path.clone(), *is_temporary)));
        found.cloned().ok_or_else(|| {
            let similar = self.relations.values().find(|it| it.name().eq_ignore_ascii_case(&path[2]));
            let advice = match similar {
                Some(it) if it.name() != path[2] => format!("letter case matters, so write `{}`", it.name()),
                Some(it) => format!("write `{}`", it.path.join("`.`")),
                None if self.iceberg(&path).is_some() => "an Iceberg table can be written, but not read".into(),
                None if path[0] != DEFAULT_CATALOG => {
                    "a catalog's tables are not looked up, so add its CREATE TABLE".into()
                }
                None => match nearest(&path[2], self.relations.values().map(|it| it.name())) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "create it earlier in the script".into(),
                },
            };
            Remark::new(name.line, format!("there is no table or view `{}`; {advice}", name.parts.join(".")))
        })
    }

    fn query(&self, tokens: Tokens<'a>) -> Result<Query<'a>> {
        let inputs = mentions(tokens)?.into_iter().map(|mention| self.find(&mention.name).map(|it| (mention, it)));
        Ok(Query { tokens, inputs: inputs.collect::<Result<_>>()? })
    }

    /// `None` if it exists, and is left as it is.
    fn create(&mut self, creation: &Creation, body: Body<'a>) -> Result<Option<Rc<Relation<'a>>>> {
        let (path, line) = (self.path(&creation.name)?, creation.name.line);
        // Each may build on the one before, and such a chain is freed by recursion.
        if self.defined.len() >= MAX_RELATIONS {
            return refuse(
                line,
                format!(
                    "a script may have at most {MAX_RELATIONS} tables and views; remove those that it does not use"
                ),
            );
        }
        let key = (path.clone(), creation.is_temporary);
        match self.relations.get(&key) {
            Some(_) if creation.if_not_exists => return Ok(None),
            Some(first) if !creation.or_replace => {
                return refuse(
                    line,
                    format!("line {} has created {}; DROP it, or choose another name", first.line, first.subject()),
                );
            }
            _ => {}
        }
        let relation = Rc::new(Relation { path, line, body });
        self.defined.push(relation.clone());
        self.relations.insert(key, relation.clone());
        Ok(Some(relation))
    }

    fn create_table(&mut self, creation: Creation, table: CreateTable<'a>) -> Result<()> {
        let CreateTable { mut definition, like, query } = table;
        let line = creation.name.line;
        if let Some(like) = like {
            let base = self.find(&like.table)?;
            let Some(base) = base.table().filter(|base| !base.takes_query_columns) else {
                return refuse(
                    like.table.line,
                    format!("LIKE needs a table that lists its columns, and not {}", base.subject()),
                );
            };
            definition = like::merge(definition, &base.definition, &like)?;
        }
        if query.is_some() && !definition.columns.is_empty() {
            return refuse(
                line,
                "AS SELECT cannot go with a list of columns; write CREATE TABLE, and then INSERT INTO",
            );
        }
        if query.is_none() {
            definition.check_columns(line)?;
        }
        let catalog = self.iceberg(&self.path(&creation.name)?).filter(|_| !creation.is_temporary);
        let table = Table { definition, catalog, takes_query_columns: query.is_some() };
        match (self.create(&creation, Body::Table(table))?, query) {
            (Some(table), Some(query)) => self.write(line, Some(table), query),
            _ => Ok(()),
        }
    }

    fn set_options(&mut self, name: Name, options: Vec<Entry>) -> Result<()> {
        let old = self.find(&name)?;
        let Some(mut table) = old.table().cloned() else { return refuse(name.line, "a view has no options") };
        table.definition.options.extend(options);
        let is_temporary = self.relations.contains_key(&(old.path.clone(), true));
        self.defined.retain(|relation| !Rc::ptr_eq(relation, &old));
        self.create(&Creation { name, is_temporary, if_not_exists: false, or_replace: true }, Body::Table(table))
            .map(drop)
    }

    fn drop(&mut self, name: &Name, is_temporary: bool, if_exists: bool, notes: &Notes) -> Result<()> {
        let path = self.path(name)?;
        if !is_temporary && self.iceberg(&path).is_some() {
            let problem =
                "would delete an Iceberg table's rows, which a job never does; drop it yourself, and remove this";
            return refuse(name.line, format!("DROP TABLE {problem}"));
        }
        if self.relations.remove(&(path, is_temporary)).is_none() && !if_exists {
            notes.add(name.line, format!("the script has created no `{}` to drop", name.parts.join(".")));
        }
        Ok(())
    }

    fn insert(&mut self, insert: Insert<'a>) -> Result<()> {
        let Insert { line, table: name, hints, partition, columns, query } = insert;
        let catalog = self.iceberg(&self.path(&name)?);
        if catalog.is_some() {
            let table = Table { definition: Definition::default(), catalog, takes_query_columns: true };
            let creation = Creation { name: name.clone(), is_temporary: false, if_not_exists: true, or_replace: false };
            if self.find(&name).is_err() {
                self.create(&creation, Body::Table(table))?;
            }
        }
        let options = hints.iter().map(hinted_options).collect::<Result<Vec<_>>>()?.concat();
        let (statement, target, query) = (self.settings.len(), Some(self.find(&name)?), self.query(query)?);
        self.writes.push(Write { line, statement, target, options, partition, columns, query });
        Ok(())
    }

    fn write(&mut self, line: usize, target: Option<Rc<Relation<'a>>>, query: Tokens<'a>) -> Result<()> {
        let (statement, query) = (self.settings.len(), self.query(query)?);
        let (options, partition) = (Vec::new(), Vec::new());
        self.writes.push(Write { line, statement, target, options, partition, columns: None, query });
        Ok(())
    }
}
