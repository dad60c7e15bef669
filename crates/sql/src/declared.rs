//! Reads and writes declared types: those of a schema, with NOT NULL, spellings and precisions at every depth.
//!
//! The SQL parser reads the scalar types. It knows too few of the ways to write ROW, ARRAY and MAP.

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema},
    common::{Result, plan_err},
    sql::{
        planner::SqlToRel,
        sqlparser::{
            ast::{self, ArrayElemTypeDef, ColumnDef, ColumnOption, Ident},
            keywords::Keyword,
            parser::Parser,
            tokenizer::Token,
        },
    },
};
use streamjob_api::Dialect;
use streamjob_batch::{PRECISION, SPELLING, map_entry, spelling};

use crate::{
    catalog::Catalog,
    error::error_message,
    flink::type_names,
    types::{self, MAX_NESTING},
};

/// Parses `name TYPE [NOT NULL | NULL]`.
pub fn parse_field(parser: &mut Parser, catalog: &Catalog) -> Result<Field> {
    let subject = format!("column `{}`", parser.peek_token_ref().token);
    Reader { parser, catalog, subject, is_cast: false, is_closed: false }.whole(|reader| reader.field(0))
}

/// Parses the type of a cast.
pub fn parse_type(parser: &mut Parser, catalog: &Catalog) -> Result<Field> {
    let reader = Reader { parser, catalog, subject: "a CAST".into(), is_cast: true, is_closed: false };
    reader.whole(|reader| if reader.is_flink() { reader.with_options(0) } else { reader.data_type(0) })
}

struct Reader<'a, 'sql> {
    parser: &'a mut Parser<'sql>,
    catalog: &'a Catalog,
    /// For errors.
    subject: String,
    /// In a cast, the fields of a ROW need no names.
    is_cast: bool,
    /// The last token was `>>`, and its second half has yet to close a type.
    is_closed: bool,
}

impl Reader<'_, '_> {
    fn whole(mut self, read: impl FnOnce(&mut Self) -> Result<Field>) -> Result<Field> {
        let field = read(&mut self)?;
        if self.is_closed {
            return self.refuse("its type has one `>` too many");
        }
        if types::output_type(field.data_type()).is_none() {
            return self.too_deep();
        }
        Ok(field)
    }

    fn is_flink(&self) -> bool {
        self.catalog.dialect == Dialect::Flink
    }

    fn refuse<T>(&self, problem: &str) -> Result<T> {
        plan_err!("{}: {problem}", self.subject)
    }

    fn too_deep<T>(&self) -> Result<T> {
        self.refuse(&format!("its type is nested more than {MAX_NESTING} deep"))
    }

    fn field(&mut self, depth: usize) -> Result<Field> {
        let Ident { value, quote_style, .. } = self.parser.parse_identifier()?;
        if depth > 0 {
            // Spark writes `STRUCT<a: INT>`.
            let _ = self.parser.consume_token(&Token::Colon);
        }
        let name = if quote_style.is_some() || self.is_flink() { value.clone() } else { value.to_ascii_lowercase() };
        let mut field = self.with_options(depth)?.with_name(name);
        if self.is_flink()
            && !self.is_closed
            && matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_))
        {
            // The field's description.
            self.parser.advance_token();
        }
        field.metadata_mut().insert(SPELLING.to_owned(), value);
        Ok(field)
    }

    /// A type, and NOT NULL or NULL.
    fn with_options(&mut self, depth: usize) -> Result<Field> {
        let mut field = self.data_type(depth)?;
        for depth in depth.. {
            if !self.is_flink() || self.is_closed || !self.parser.parse_keyword(Keyword::ARRAY) {
                break;
            } else if depth > MAX_NESTING {
                return self.too_deep();
            }
            field = array_of(field);
        }
        // After the type of a JSON_VALUE, NULL and DEFAULT start its other clauses.
        while !self.is_closed
            && (!self.is_cast || depth > 0 || self.parser.peek_keyword(Keyword::NOT))
            && let Some(option) = self.parser.parse_optional_column_option()?
        {
            match option {
                ColumnOption::NotNull => field.set_nullable(false),
                ColumnOption::Null => {}
                ColumnOption::Comment(_) if self.is_flink() => {}
                other => return self.refuse(&format!("{other} is not supported")),
            }
        }
        if depth == 0 && self.parser.parse_keyword(Keyword::CONSTRAINT) {
            self.parser.parse_identifier()?;
            self.parser.expect_keywords(&[Keyword::NOT, Keyword::NULL])?;
            field.set_nullable(false);
        }
        Ok(field)
    }

    /// The result is named as the element of an ARRAY is.
    fn data_type(&mut self, depth: usize) -> Result<Field> {
        if depth > MAX_NESTING {
            return self.too_deep();
        }
        let nested = [Keyword::ROW, Keyword::STRUCT, Keyword::ARRAY, Keyword::MAP];
        let Some(keyword) = self.parser.parse_one_of_keywords(&nested) else {
            if self.is_flink() {
                return type_names::parse(self.parser, self.is_cast)
                    .or_else(|error| self.refuse(&error_message(&error)));
            }
            let scalar = self.parser.parse_data_type()?;
            return self.scalar(scalar, depth);
        };
        let is_round = self.parser.consume_token(&Token::LParen);
        if !is_round {
            self.parser.expect_token(&Token::Lt)?;
        }
        let data_type = match keyword {
            Keyword::ARRAY => DataType::List(self.with_options(depth + 1)?.into()),
            Keyword::MAP => self.map(depth + 1)?,
            _ => self.row(depth + 1)?,
        };
        self.close(is_round)?;
        let mut field = Field::new_list_field(data_type, true);
        for depth in depth.. {
            if self.is_closed || !self.parser.consume_tokens(&[Token::LBracket, Token::RBracket]) {
                break;
            } else if depth > MAX_NESTING {
                return self.too_deep();
            }
            field = array_of(field);
        }
        Ok(field)
    }

    fn close(&mut self, is_round: bool) -> Result<()> {
        match (is_round, std::mem::take(&mut self.is_closed)) {
            (true, true) => return self.refuse("its type has a `>` in place of a `)`"),
            (true, false) => drop(self.parser.expect_token(&Token::RParen)?),
            (false, true) => {}
            (false, false) if self.parser.consume_token(&Token::ShiftRight) => self.is_closed = true,
            (false, false) => drop(self.parser.expect_token(&Token::Gt)?),
        }
        Ok(())
    }

    fn comma(&mut self) -> bool {
        !self.is_closed && self.parser.consume_token(&Token::Comma)
    }

    fn row(&mut self, depth: usize) -> Result<DataType> {
        let (mut fields, mut names) = (Vec::new(), BTreeSet::new());
        while fields.is_empty() || self.comma() {
            let has_name = matches!(self.parser.peek_nth_token_ref(1).token, Token::Word(_) | Token::Colon);
            let field = match self.is_cast && !has_name {
                true => self.with_options(depth)?.with_name(format!("c{}", fields.len())),
                false => self.field(depth)?,
            };
            if !names.insert(field.name().clone()) {
                return self.refuse(&format!("two fields are named `{}`; give each a name of its own", field.name()));
            }
            fields.push(field);
        }
        Ok(DataType::Struct(fields.into()))
    }

    fn map(&mut self, depth: usize) -> Result<DataType> {
        let key = self.with_options(depth)?.with_name("key").with_nullable(false);
        if key.data_type().is_nested() {
            return self.refuse("the key of a MAP cannot be a ROW, an ARRAY or a MAP");
        }
        if !self.comma() {
            return self.refuse("a MAP needs two types, as in MAP<TEXT, INT>");
        }
        let entry = DataType::Struct(vec![key, self.with_options(depth)?.with_name("value")].into());
        Ok(DataType::Map(Arc::new(Field::new("entries", entry, false)), false))
    }

    /// A scalar type, which the parser has read together with any `[]` after it.
    fn scalar(&self, sql_type: ast::DataType, depth: usize) -> Result<Field> {
        use ast::DataType::{Array, Custom, Datetime, Time, Timestamp};
        let precision = match sql_type {
            _ if depth > MAX_NESTING => return self.too_deep(),
            Array(ArrayElemTypeDef::SquareBracket(element, None) | ArrayElemTypeDef::Qualified(element, None)) => {
                return self.scalar(*element, depth + 1).map(array_of);
            }
            Array(_) => return self.refuse("an ARRAY has no fixed size; write `[]`"),
            Timestamp(digits, _) | Time(digits, _) | Datetime(digits) => digits.map(|digits| digits.to_string()),
            Custom(_, ref modifiers) => modifiers.first().cloned(),
            _ => None,
        };
        let column = ColumnDef { name: Ident::new(""), data_type: sql_type, options: Vec::new() };
        let data_type = SqlToRel::new(self.catalog).build_schema(vec![column])?.field(0).data_type().clone();
        let data_type = if data_type == types::FINE_TIME { types::TIME } else { data_type };
        if types::output_type(&data_type).as_ref() != Some(&data_type) {
            return self.refuse(&format!("{data_type} is not supported"));
        }
        let mut field = Field::new_list_field(data_type, true);
        if let Some(digits) = precision {
            field.metadata_mut().insert(PRECISION.to_owned(), digits);
        }
        Ok(field)
    }
}

fn array_of(element: Field) -> Field {
    Field::new_list_field(DataType::List(element.into()), true)
}

/// A schema as a manifest would have it. Names have quotes only where they need them, so that SQL folds the others.
pub fn to_sql(schema: &Schema) -> String {
    fields_to_sql(schema.fields())
}

fn fields_to_sql(fields: &Fields) -> String {
    let write = |field: &FieldRef| {
        let name = spelling(field);
        let is_alone = fields.iter().filter(|other| spelling(other).eq_ignore_ascii_case(name)).count() == 1;
        let name = if is_alone && types::is_word(name) { name.to_owned() } else { types::quote(name) };
        format!("{name} {}", type_to_sql(field))
    };
    fields.iter().map(write).collect::<Vec<_>>().join(", ")
}

fn type_to_sql(field: &Field) -> String {
    let name = match (field.data_type(), map_entry(field.data_type()), field.metadata().get(PRECISION)) {
        (_, Some((key, value)), _) => {
            format!("MAP<{}, {}>", type_to_sql(&Field::clone(key).with_nullable(true)), type_to_sql(value))
        }
        (DataType::List(element), ..) => format!("ARRAY<{}>", type_to_sql(element)),
        (DataType::Struct(fields), ..) => format!("ROW<{}>", fields_to_sql(fields)),
        (time, _, Some(digits)) => format!("{}({digits})", types::name(time)),
        (other, ..) => types::name(other),
    };
    if field.is_nullable() { name } else { format!("{name} NOT NULL") }
}
