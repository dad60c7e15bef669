//! A CSV field as Flink reads it.

use streamjob_api::FlinkFormat;

use crate::format::{column::Column, json::json_into, value::ValueError};

/// Adds the value that `text` stands for to `column`, or nothing for null.
pub fn push(text: &str, options: &FlinkFormat, column: &mut Column) -> Result<(), ValueError> {
    let parts = || text.split(options.array_delimiter()).take_while(|_| !text.is_empty());
    let single = |text: &str, column: &mut Column| match column {
        _ if options.null_literal.as_deref() == Some(text) => Ok(()),
        Column::Scalar(_) => column.push_text(text),
        _ if text.is_empty() => Ok(()),
        // Flink itself has no maps in CSV, and nests only one level deep.
        _ => json_into(text, column),
    };
    match column {
        _ if options.null_literal.as_deref() == Some(text) => Ok(()),
        Column::Array(_) => column.push_array(|all| parts().try_for_each(|part| all.push(|it| single(part, it)))),
        Column::Row(..) if !text.is_empty() => {
            column.push_row(|record| match (parts().count(), record.fields().len()) {
                (found, wanted) if found != wanted => {
                    Err(format!("it has {found} fields, but its ROW has {wanted}").into())
                }
                _ => parts().enumerate().try_for_each(|(field, part)| record.set(field, |it| single(part, it))),
            })
        }
        _ => single(text, column),
    }
}
