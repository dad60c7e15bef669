//! Words what is wrong with a step's SQL, and finds where it is.
//!
//! All of this runs only once planning has failed, on a fresh parse of the SQL. So no position gets into a plan or a
//! fingerprint. A position that is in doubt is left out.

mod keywords;
mod location;
mod mentions;
mod names;
mod trace;
mod type_names;
mod wording;

use datafusion::common::DataFusionError;
use streamjob_api::{Dialect, Position};
pub use wording::message;

use self::location::{position, tokens};
use crate::{catalog::Catalog, error::parser_position};

/// Says why `sql` was refused with `error`, after the line and the column if they are known.
pub fn of_query(error: &DataFusionError, sql: &str, catalog: &Catalog) -> String {
    if matches!(error.find_root(), DataFusionError::SQL(..)) {
        return of_syntax(error, sql, catalog.dialect);
    }
    let (problem, position) = names::diagnose(error, sql, catalog).unwrap_or_else(|| {
        let problem = message(error, catalog.dialect);
        let position = trace::culprit(error, sql, catalog).or_else(|| keywords::find(&problem, sql));
        (problem, position)
    });
    Position::before(position, &problem)
}

/// The same for an error that needs no tables to be found.
pub fn of_syntax(error: &DataFusionError, text: &str, sql_dialect: Dialect) -> String {
    let problem = message(error, sql_dialect);
    // The clauses of a JSON function are parsed apart, so the end that the parser met may be theirs.
    let is_at_end = problem.ends_with(wording::ENDS_HERE) && !text.to_ascii_lowercase().contains("json_");
    let position = match is_at_end {
        true => tokens(text).last().and_then(|token| position(token.span.start)),
        false => parser_position(error).or_else(|| keywords::find(&problem, text)),
    };
    Position::before(position, &problem)
}

/// The same for a computed column, whose SQL is planned within other text and so has no positions of its own.
pub fn of_expression(error: &DataFusionError, catalog: &Catalog) -> String {
    names::diagnose(error, "", catalog).map_or_else(|| message(error, catalog.dialect), |(problem, _)| problem)
}
