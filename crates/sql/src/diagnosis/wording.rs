//! Rewords the messages of DataFusion and its parser, which speak of their own workings.

use std::sync::LazyLock;

use datafusion::common::DataFusionError;
use regex::Regex;
use streamjob_api::Dialect;

use super::type_names;
use crate::error::error_message;

pub const ENDS_HERE: &str = "but nothing follows";

/// Each pattern with what replaces it. They apply one after the other.
const RULES: &[(&str, &str)] = &[
    (r"\.? This issue was likely caused by a bug.*", ""),
    (r"(Execution|Internal|Arrow|Invalid argument|Compute|Cast|Parser) error: |Error during planning: ", ""),
    (r"^Expected: (.*), found: EOF$", "expected $1, but nothing follows"),
    (r"^Expected: (.*?), found: (.*)$", "expected $1, but found `$2`"),
    (r"^expected (an SQL statement|SELECT, VALUES, or a subquery in the query body),", "expected SELECT,"),
    (r"^expected (end of statement|EOF),(.*)", "expected a comma, a keyword or the end,$2"),
    (
        r"^(?:.*No function matches the given name and argument types|there is no function) '(\w+)\((.*?)\)'[.;] (?:You|CAST).*",
        "$1() does not take ($2); check its arguments, or CAST them",
    ),
    (r"^array_element\(\) does not take \((.*), \w+\);.*", "$1 has no elements; `[...]` follows an ARRAY or a MAP"),
    (r"^make_array\(\) does not take \((.*)\);.*", "ARRAY cannot combine $1; CAST its elements to one type"),
    (
        r"^Cannot access field at argument \d+: type (.*) is not Struct.*",
        "$1 has no fields; a name follows a ROW or a MAP",
    ),
    (r"^Cannot coerce arithmetic expression (.*) to valid types", "$1 cannot be computed; CAST one side"),
    (r"^Cannot get result type for \w+ operation (.*): Invalid.*", "$1 cannot be computed; CAST one side"),
    (
        r"^Cannot infer common \w+ type for logical boolean operation (.*)",
        "$1 cannot be computed; each side must be a condition",
    ),
    (r"^Cannot infer common \w+ type for [a-z ]+ operation (.*)", "$1 cannot be computed; CAST one side"),
    (r"^There isn't a common type to coerce (.*) in (\w+) expression", "$2 cannot compare $1; CAST one of them"),
    (r"^Failed to coerce types (.*) in (\w+) expression", "$2 cannot compare $1; CAST one of them"),
    (
        r"^Failed to coerce \w+ \((.*)\) and \w+ \((.*)\) to common types in CASE.*",
        "CASE cannot combine $1 and $2; CAST one of them",
    ),
    (r"^Can not find compatible types to compare (.*) with \[(.*)\]", "IN cannot compare $1 with ($2); CAST one side"),
    (
        r"^Cannot create filter with non-boolean predicate .* returning (.*)",
        "WHERE and HAVING need a condition, not $1; compare it with something",
    ),
    (r"^Join condition must be boolean type, but got (.*)", "ON needs a condition, not $1; compare it with something"),
    (r"^Cannot automatically convert (.*) to (.*)", "$1 cannot be used as $2"),
    (r"^Unsupported CAST from (.*) to (.*)", "$1 cannot be cast to $2"),
    (r"^Cannot cast string ('.*') to value of (.*) type", "$1 is not of type $2"),
    (r"^Unsupported SQL type (.*)", "the type $1 is not supported"),
    (
        r"^Decimal\(precision = (\d+), scale = (\d+)\) should.*",
        "DECIMAL($1, $2) is not supported; it has 1 to 38 digits, and no more than that after the point",
    ),
    (
        r"^Incompatible inputs for (\w+): Previous inputs were of type (.*), but got incompatible type (.*) on column '(.*)'",
        "the queries that are combined have $2 and $3 for column `$4`; CAST one of them",
    ),
    (
        r"^Inconsistent data type across values list.* Was (.*) but found (.*)",
        "VALUES cannot combine $1 and $2; CAST one of them",
    ),
    (r"^Aggregate functions are not allowed in the WHERE.*", "an aggregate cannot stand in WHERE; write HAVING"),
    (
        r"^Unary operator 'NOT' requires a boolean expression, got (.*)",
        "NOT needs a condition, not $1; compare it with something",
    ),
    (
        r"^(Aggregate|Window) function '.*' is not supported in this position.*",
        "an aggregate or an OVER cannot stand here; select it in a subquery or an earlier step",
    ),
    (
        r"^expr type (.*) can't cast to (.*) in (SetComparison|InSubquery)",
        "$1 cannot be compared with the subquery's $2; CAST one of them",
    ),
    (r"^Unsupported SQL unary operator BitwiseNot", "the operator ~ is not supported before a value"),
    (r"Binary operator '\w+' is not supported in the physical expr", "the operator does not take these types"),
    (r"^`[^`]*__sql_\d[^`]*` would fail", "an expression with a subquery would fail"),
    (
        r"^Aggregate function calls cannot be nested.*",
        "an aggregate cannot hold another; compute the inner one in a subquery or an earlier step",
    ),
    (
        r"^Window function calls are not allowed in ([A-Z ]+):.*",
        "a function with OVER cannot stand in $1; select it in a subquery or an earlier step",
    ),
    (
        r#"^Projections require unique expression names but the expression "[^"]*\(.*"#,
        "an expression is selected twice; name one of them with AS",
    ),
    (
        r#"^Projections require unique expression names but the expression "(.*?)" at position.*"#,
        "`$1` is selected twice; name one of them with AS",
    ),
    (
        r"^Schema contains duplicate qualified field name (.*)",
        "two columns are named `$1`; give each table and each column a name of its own with AS",
    ),
    (
        r"^Schema contains duplicate unqualified field name (.*)",
        "two columns are named `$1`; give each a name of its own",
    ),
    (
        r"^Schema contains qualified field name .* and unqualified field name (.*) which would be ambiguous",
        "two columns are named `$1`, which is ambiguous; give each a name of its own",
    ),
    (r"^Too many columns! The subquery should only return one column.*", "this subquery must select one column"),
    (
        r"^Unsupported interval argument.*",
        "INTERVAL takes a constant; write INTERVAL '10' SECOND, or n * INTERVAL '1' DAY",
    ),
    (
        r"^Unsupported ast node in sqltorel: RLike .*",
        "REGEXP is not supported as an operator, nor is RLIKE; call a function for regular expressions",
    ),
    (
        r"^Unsupported ast node in sqltorel: (Value|Identifier|CompoundIdentifier|Function|Cast)[( ].*",
        "AT TIME ZONE takes a name in quotes, such as 'Europe/Berlin'",
    ),
    (r"^Unsupported ast node(?: in sqltorel:)? (\w+).*", "the syntax $1 is not supported"),
    (
        r"^Physical plan does not support logical expression Wildcard.*",
        "`*` stands only in SELECT and in count(*); name a column",
    ),
    (
        r"^Physical plan does not support logical expression (Aggregate|Window)Function.*",
        "an aggregate or an OVER cannot stand here; select it in a subquery or an earlier step",
    ),
    (r#"^variable \["(.*?)".*"#, "`$1` has no value; write the value itself"),
    (
        r#"^(could not parse )?compound identifier(:| from) \["(.*?)".*"#,
        "the name that starts with `$3` is no column, and no field of a ROW",
    ),
    (
        r"^Table Functions are not supported",
        "this table function is not supported; FROM takes TUMBLE, HOP, CUMULATE, SESSION and UNNEST",
    ),
];

static PATTERNS: LazyLock<Vec<(Regex, &str)>> =
    LazyLock::new(|| RULES.iter().filter_map(|(pattern, text)| Some((Regex::new(pattern).ok()?, *text))).collect());

/// What `error` says about the SQL, in the words and with the type names of `dialect`.
pub fn message(error: &DataFusionError, dialect: Dialect) -> String {
    let reword = |message: String, (pattern, text): &(Regex, &str)| pattern.replace_all(&message, *text).into_owned();
    type_names::replace(&PATTERNS.iter().fold(error_message(error), reword), dialect)
}

#[cfg(test)]
#[test]
fn every_pattern_compiles() {
    assert_eq!(PATTERNS.len(), RULES.len());
}
