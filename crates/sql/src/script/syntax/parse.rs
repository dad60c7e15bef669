//! Tells the statements apart, and parses the short ones.

use super::{
    create_table,
    cursor::Cursor,
    statement::{Creation, Entry, Insert, Statement, Tokens},
    token::{Kind, Token, text_of},
};
use crate::script::remark::{Result, refuse};

const OWN_CODE: &str = "streamjob runs no Java. Write the logic as a `function` step of a manifest, or run the job on \
                        Flink with `spec.flink`";
const QUERY_STARTS: [&str; 5] = ["SELECT", "WITH", "VALUES", "TABLE", "("];

pub fn statements<'a>(tokens: Tokens<'a>) -> Result<Vec<Statement<'a>>> {
    let (mut statements, mut set) = (Vec::new(), None::<(usize, Vec<Insert>)>);
    for tokens in tokens.split(|token| token.is(";")) {
        let Some(&Token { line, .. }) = tokens.first() else { continue };
        let cursor = &mut Cursor::new(tokens, line);
        if set.is_none() && ["EXECUTE STATEMENT SET BEGIN", "BEGIN STATEMENT SET"].iter().any(|it| cursor.eat(it)) {
            set = Some((line, Vec::new()));
        }
        match &mut set {
            _ if cursor.rest.is_empty() => {}
            Some(_) if cursor.eat("END") => statements.extend(set.take().map(|(_, set)| Statement::Inserts(set))),
            Some((_, inserts)) if cursor.sees("INSERT") => inserts.push(insert(cursor)?),
            Some(_) => return cursor.expected("INSERT or the END of the statement set"),
            None => statements.push(statement(cursor)?),
        }
        cursor.expect_end()?;
    }
    set.map_or(Ok(statements), |(line, _)| refuse(line, "the statement set has no END; write `;` and then `END;`"))
}

fn statement<'a>(cursor: &mut Cursor<'a>) -> Result<Statement<'a>> {
    let (line, start) = (cursor.line(), *cursor);
    if cursor.sees("EXECUTE INSERT") || cursor.sees("EXECUTE SELECT") {
        cursor.take(1);
    }
    Ok(if cursor.sees_any(&QUERY_STARTS) {
        Statement::Select(query(cursor)?)
    } else if cursor.sees("INSERT") {
        Statement::Inserts(vec![insert(cursor)?])
    } else if cursor.sees_any(&["CREATE", "REPLACE TABLE"]) {
        create(cursor)?
    } else if cursor.sees_any(&["DROP TABLE", "DROP VIEW", "DROP TEMPORARY TABLE", "DROP TEMPORARY VIEW"]) {
        let is_temporary = cursor.eat("DROP TEMPORARY");
        cursor.take(if is_temporary { 1 } else { 2 });
        Statement::Drop { is_temporary, if_exists: cursor.eat("IF EXISTS"), name: cursor.name()? }
    } else if cursor.eat("ALTER TABLE") {
        let name = cursor.name()?;
        if !cursor.eat("SET") {
            return refuse(line, "ALTER TABLE is supported only with SET; make the change in CREATE TABLE");
        }
        Statement::SetOptions(name, cursor.options()?)
    } else if cursor.eat("USE CATALOG") {
        Statement::UseCatalog(cursor.name()?)
    } else if !cursor.sees("USE MODULES") && cursor.eat("USE") {
        Statement::UseDatabase(cursor.name()?)
    } else if cursor.rest.len() > 1 && cursor.eat("SET") {
        let key = setting(cursor.until(&["="], false))?;
        cursor.expect("=")?;
        Statement::Set(Entry { key, value: setting(cursor.take_rest())?, line })
    } else if cursor.eat("RESET") {
        Statement::Reset(Some(setting(cursor.take_rest())?).filter(|key| !key.is_empty()))
    } else if cursor.sees_any(&["SHOW", "DESCRIBE", "DESC", "EXPLAIN", "HELP", "SET", "CLEAR", "QUIT", "EXIT"]) {
        passed(cursor, 1, "is for the SQL client's screen")?
    } else if cursor.sees_any(&["DROP DATABASE", "DROP CATALOG", "DROP FUNCTION", "DROP TEMPORARY", "REMOVE JAR"]) {
        passed(cursor, 2, "is no part of a job")?
    } else if cursor.sees("ADD JAR") {
        return refuse(line, format!("ADD JAR is not supported, since {OWN_CODE}. If it is a connector's, remove it"));
    } else if cursor.sees_any(&["LOAD MODULE", "USE MODULES", "UNLOAD MODULE"]) {
        return refuse(line, format!("{} is not supported, since {OWN_CODE}", first_words(&start, 2)));
    } else {
        return unknown(&start, 1);
    })
}

fn first_words(cursor: &Cursor, count: usize) -> String {
    let words = cursor.rest.iter().take(count).take_while(|token| token.kind != Kind::Text);
    words.map(|token| token.text.to_uppercase()).collect::<Vec<_>>().join(" ")
}

fn passed<'a>(cursor: &mut Cursor, words: usize, why: &str) -> Result<Statement<'a>> {
    if !cursor.sees("EXPLAIN") {
        refuse_next_statement(&cursor.rest[if cursor.sees("SHOW CREATE") { 2 } else { 1 }..])?;
    }
    let passed = Statement::Passed(cursor.line(), format!("{} {why}, and is left out", first_words(cursor, words)));
    cursor.take_rest();
    Ok(passed)
}

fn unknown<T>(start: &Cursor, words: usize) -> Result<T> {
    let advice = "a script may have CREATE TABLE, VIEW, CATALOG and DATABASE, DROP, USE, SET, INSERT INTO and SELECT";
    refuse(start.line(), format!("the statement {} is not supported; {advice}", first_words(start, words)))
}

/// The key or the value of SET, which older scripts write without quotes.
fn setting(tokens: Tokens) -> Result<String> {
    match tokens {
        [text] if text.kind == Kind::Text => Ok(text.value()),
        // Otherwise the next statement would become part of it. A `--` or `//` in a bare value hides the `;` too.
        [first, ..] if tokens.iter().any(|token| token.kind == Kind::Text || token.line != first.line) => {
            refuse(first.line, "this setting runs on into other text; write SET 'key' = 'value', and end it with `;`")
        }
        _ => Ok(text_of(tokens)),
    }
}

fn create<'a>(cursor: &mut Cursor<'a>) -> Result<Statement<'a>> {
    let start = *cursor;
    let or_replace = cursor.eat("REPLACE") || cursor.eat("CREATE") && cursor.eat("OR REPLACE");
    let is_temporary = cursor.eat("TEMPORARY");
    let creation = |cursor: &mut Cursor| {
        let if_not_exists = cursor.eat("IF NOT EXISTS");
        Ok(Creation { name: cursor.name()?, is_temporary, if_not_exists, or_replace })
    };
    if cursor.eat("TABLE") {
        let (creation, table) = (creation(cursor)?, create_table::parse(cursor)?);
        table.query.map_or(Ok(()), refuse_patterns)?;
        Ok(Statement::CreateTable(creation, table.into()))
    } else if cursor.eat("VIEW") {
        let creation = creation(cursor)?;
        let columns = if cursor.sees("(") { cursor.list(Cursor::identifier)? } else { Vec::new() };
        cursor.skip_comment()?;
        cursor.expect("AS")?;
        Ok(Statement::CreateView(creation, columns, query(cursor)?))
    } else if cursor.eat("CATALOG") {
        let creation = creation(cursor)?;
        cursor.skip_comment()?;
        cursor.expect("WITH")?;
        Ok(Statement::CreateCatalog(creation, cursor.options()?))
    } else if cursor.sees("DATABASE") {
        *cursor = start;
        passed(cursor, 2, "is not needed")
    } else if cursor.sees_any(&["FUNCTION", "SYSTEM FUNCTION"]) {
        refuse(start.line(), format!("CREATE FUNCTION is not supported, since {OWN_CODE}"))
    } else {
        unknown(&start, 2)
    }
}

fn insert<'a>(cursor: &mut Cursor<'a>) -> Result<Insert<'a>> {
    let line = cursor.line();
    if cursor.sees("INSERT OVERWRITE") {
        return refuse(line, "INSERT OVERWRITE is not supported, since a sink removes no files; write INSERT INTO");
    }
    cursor.expect("INSERT INTO")?;
    let table = cursor.name()?;
    let hints = std::iter::from_fn(|| cursor.take_kind(Kind::Hint)).collect();
    let (mut partition, mut columns) = (Vec::new(), None);
    loop {
        let starts_query = || cursor.rest.get(1).is_some_and(|next| next.is_any(&QUERY_STARTS));
        if cursor.sees("(") && !starts_query() && columns.is_none() {
            columns = Some(cursor.list(Cursor::identifier)?);
        } else if cursor.eat("PARTITION") {
            partition = cursor.list(|cursor| {
                let column = cursor.identifier()?;
                cursor.expect("=")?;
                Ok((column, text_of(cursor.until(&[], false))))
            })?;
        } else {
            return Ok(Insert {
                line,
                table,
                hints,
                partition,
                columns,
                query: without_conflict_clause(query(cursor)?)?,
            });
        }
    }
}

fn without_conflict_clause(query: Tokens) -> Result<Tokens> {
    match query {
        [query @ .., on, conflict, _, action] if on.is("ON") && conflict.is("CONFLICT") => {
            match action.is("DEDUPLICATE") {
                true => Ok(query),
                false => refuse(
                    on.line,
                    "of the rows that share a key, a sink writes the newest; write ON CONFLICT DO DEDUPLICATE",
                ),
            }
        }
        query => Ok(query),
    }
}

fn query<'a>(cursor: &mut Cursor<'a>) -> Result<Tokens<'a>> {
    if !cursor.sees_any(&QUERY_STARTS) {
        return cursor.expected("a query");
    }
    let tokens = cursor.take_rest();
    refuse_patterns(tokens)?;
    refuse_next_statement(tokens).map(|()| tokens)
}

/// Otherwise it would be left out with the statement before it, or the planner would take it for an alias.
fn refuse_next_statement(tokens: Tokens) -> Result<()> {
    match tokens.windows(2).find(|pair| pair[0].is("CREATE") || pair[0].is("INSERT") && pair[1].is("INTO")) {
        Some(pair) => refuse(pair[0].line, "the statement before this line must end with `;`"),
        None => Ok(()),
    }
}

fn refuse_patterns(query: Tokens) -> Result<()> {
    let advice = "Match the pattern in a `function` step of a manifest, or run the job on Flink with `spec.flink`";
    let found = query.iter().find(|token| token.is("MATCH_RECOGNIZE"));
    found.map_or(Ok(()), |token| refuse(token.line, format!("MATCH_RECOGNIZE is not supported. {advice}")))
}
