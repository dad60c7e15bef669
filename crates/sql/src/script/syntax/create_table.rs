//! Parses what follows the name in CREATE TABLE.

use super::{
    cursor::Cursor,
    statement::{Column, ColumnKind, CreateTable, DataType, Definition, Like, Watermark},
    token::{Kind, text_of},
};
use crate::script::remark::{Result, refuse};

const LIKE_FEATURES: [&str; 8] =
    ["ALL", "CONSTRAINTS", "DISTRIBUTION", "GENERATED", "METADATA", "OPTIONS", "PARTITIONS", "WATERMARKS"];

pub fn parse<'a>(cursor: &mut Cursor<'a>) -> Result<CreateTable<'a>> {
    let mut definition = Definition::default();
    if cursor.sees("(") {
        cursor.list(|cursor| element(cursor, &mut definition))?;
    }
    cursor.skip_comment()?;
    if cursor.sees("DISTRIBUTED") {
        return refuse(cursor.line(), "DISTRIBUTED is not supported, since no connector here has buckets; remove it");
    }
    if cursor.eat("PARTITIONED BY") {
        definition.partitioned_by = cursor.list(Cursor::identifier)?;
    }
    if cursor.eat("WITH") {
        definition.options = cursor.options()?;
    }
    let like = cursor.eat("LIKE").then(|| like(cursor)).transpose()?;
    if cursor.eat("AS") && like.is_none() {
        return match cursor.rest {
            [] => cursor.expected("a query"),
            _ => Ok(CreateTable { definition, like, query: Some(cursor.take_rest()) }),
        };
    }
    Ok(CreateTable { definition, like, query: None })
}

fn element<'a>(cursor: &mut Cursor<'a>, definition: &mut Definition<'a>) -> Result<()> {
    let line = cursor.line();
    if cursor.eat("WATERMARK FOR") {
        let column = cursor.identifier()?;
        cursor.expect("AS")?;
        let watermark = Watermark { column, expression: cursor.until(&[], false), line };
        return match definition.watermark.replace(watermark) {
            Some(_) => refuse(line, "the table has a second WATERMARK; remove one"),
            None => Ok(()),
        };
    }
    if cursor.sees_any(&["CONSTRAINT", "PRIMARY KEY", "UNIQUE ("]) {
        return primary_key(cursor, None, definition);
    }
    let name = cursor.identifier()?;
    if definition.columns.iter().any(|column| column.name == name) {
        return refuse(line, format!("two columns are named `{name}`; give each a name of its own"));
    }
    let kind = match cursor.eat("AS") {
        true => match cursor.until(&[], false) {
            [] => return cursor.expected("an expression"),
            [expression @ .., word, text] if word.is("COMMENT") && text.kind == Kind::Text => {
                ColumnKind::Computed(expression)
            }
            expression => ColumnKind::Computed(expression),
        },
        false => typed_column(cursor, &name)?,
    };
    cursor.skip_comment()?;
    if cursor.sees_any(&["CONSTRAINT", "PRIMARY", "UNIQUE"]) {
        primary_key(cursor, Some(&name), definition)?;
    }
    cursor.skip_comment()?;
    definition.columns.push(Column { name, line, kind });
    Ok(())
}

fn typed_column<'a>(cursor: &mut Cursor<'a>, name: &str) -> Result<ColumnKind<'a>> {
    let (tokens, is_nullable) = match cursor.until(&["METADATA", "COMMENT", "CONSTRAINT", "PRIMARY", "UNIQUE"], true) {
        [] => return cursor.expected(&format!("the type of `{name}`")),
        [tokens @ .., not, null] if not.is("NOT") && null.is("NULL") => (tokens, false),
        [tokens @ .., null] if null.is("NULL") => (tokens, true),
        tokens => (tokens, true),
    };
    // Text in a type describes a field of a ROW.
    let tokens: Vec<_> = tokens.iter().filter(|token| token.kind != Kind::Text).copied().collect();
    let data_type = DataType { text: text_of(&tokens), is_nullable };
    if !cursor.eat("METADATA") {
        return Ok(ColumnKind::Physical(data_type));
    }
    let key = if cursor.eat("FROM") { cursor.text()? } else { name.into() };
    Ok(ColumnKind::Metadata { data_type, key, is_virtual: cursor.eat("VIRTUAL") })
}

/// The key of a table, or that which follows its one `column`.
fn primary_key(cursor: &mut Cursor, column: Option<&str>, definition: &mut Definition) -> Result<()> {
    let line = cursor.line();
    if cursor.eat("CONSTRAINT") {
        cursor.identifier()?;
    }
    cursor.expect("PRIMARY KEY")?;
    if !definition.primary_key.is_empty() {
        return refuse(line, "the table has a second PRIMARY KEY; list all its columns in one");
    }
    definition.primary_key = column.map_or_else(|| cursor.list(Cursor::identifier), |name| Ok(vec![name.into()]))?;
    cursor.expect("NOT ENFORCED")
}

fn like(cursor: &mut Cursor) -> Result<Like> {
    let (table, mut rules) = (cursor.name()?, Vec::new());
    if cursor.eat("(") {
        while !cursor.eat(")") {
            let mut word = |words: &[&str]| match words.iter().find(|word| cursor.eat(word)) {
                Some(word) => Ok((*word).to_owned()),
                None => cursor.expected(&format!("one of {}", words.join(", "))),
            };
            rules.push((word(&["INCLUDING", "EXCLUDING", "OVERWRITING"])?, word(&LIKE_FEATURES)?));
            cursor.eat(",");
        }
    }
    Ok(Like { table, rules })
}
