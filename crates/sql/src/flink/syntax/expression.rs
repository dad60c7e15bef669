//! Turns a number, a cast, a call or a special form into a call of the placeholder function.

use datafusion::{
    common::{Result, plan_err},
    sql::sqlparser::ast::{
        AccessExpr, BinaryOperator, CastKind, CeilFloorKind, DataType, DateTimeField, Expr, Function, FunctionArg,
        FunctionArgExpr, FunctionArgumentClause, FunctionArguments, Ident, NullTreatment, ObjectName, Subscript,
        TrimWhereField, UnaryOperator, Value, WindowType,
    },
};

use super::calls::{TRACE, binary, call, not_if, restore_numbers, text};
use crate::{
    flink::{
        aggregate::{IGNORE_NULLS, is_aggregate},
        functions::dispatch::NUMBER,
    },
    functions::window,
};

/// The children of `expr` are already rewritten.
pub fn rewrite(expr: Expr) -> Result<Expr> {
    let all = |parts: &mut [Option<Box<Expr>>]| parts.iter_mut().filter_map(|it| Some(*it.take()?)).collect::<Vec<_>>();
    Ok(match expr {
        Expr::Value(ref value) if let Value::Number(digits, _) = &value.value => call(NUMBER, [text(digits)]),
        Expr::Value(ref value) if let Value::UnicodeStringLiteral(letters) = &value.value => text(letters),
        Expr::Value(ref value) if let Value::Placeholder(name) = &value.value => {
            return plan_err!("{name} has no value; write the value itself");
        }
        Expr::Identifier(name) if name.quote_style.is_none() && name.value.eq_ignore_ascii_case("pi") => call("PI", []),
        Expr::TypedString(literal) => call("LITERAL", [text(literal.data_type), Expr::Value(literal.value)]),
        Expr::Cast { kind, expr, data_type, format: None } => {
            // The parse pass has written each type as JSON in quotes, but for those that its JSON functions add.
            let kind = if kind == CastKind::TryCast { "TRY_CAST" } else { "CAST" };
            match &data_type {
                DataType::Custom(name, _) if let Some(json) = name.0[0].as_ident() => {
                    call(kind, [*expr, text(&json.value)])
                }
                DataType::Text => call(kind, [*expr, text("\"Text\"")]),
                DataType::Boolean => call(kind, [*expr, text("\"Boolean\"")]),
                other => return plan_err!("a cast to {other} is written CAST(value AS {other})"),
            }
        }
        Expr::BinaryOp { left, op, right } => binary(*left, op, *right),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => not_if(true, *expr),
        Expr::UnaryOp { op, expr } => call(&format!("UNARY {op}"), [*expr]),
        Expr::IsDistinctFrom(left, right) => call("IS DISTINCT FROM", [*left, *right]),
        Expr::IsNotDistinctFrom(left, right) => call("IS NOT DISTINCT FROM", [*left, *right]),
        Expr::IsJson { expr, kind, unique_keys: None, negated } => {
            not_if(negated, call("IS JSON", [*expr, text(kind.map_or("VALUE".into(), |kind| kind.to_string()))]))
        }
        Expr::Between { expr, negated, low, high } => {
            let low = not_if(negated, binary(Expr::clone(&expr), BinaryOperator::GtEq, *low));
            let high = not_if(negated, binary(*expr, BinaryOperator::LtEq, *high));
            Expr::Nested(Box::new(binary(low, if negated { BinaryOperator::Or } else { BinaryOperator::And }, high)))
        }
        Expr::InList { expr, list, negated } => not_if(negated, call("IN", [*expr].into_iter().chain(list))),
        Expr::Like { negated, any: false, expr, pattern, escape_char } => {
            not_if(negated, call("LIKE", all(&mut [Some(expr), Some(pattern), escape_char])))
        }
        Expr::SimilarTo { negated, expr, pattern, escape_char } => {
            not_if(negated, call("SIMILAR TO", all(&mut [Some(expr), Some(pattern), escape_char])))
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let branches = conditions.into_iter().flat_map(|when| match &operand {
                // The parse pass has made a row of the values in `WHEN 1, 2`.
                Some(operand)
                    if let Expr::Tuple(values) = &when.condition
                        && !matches!(**operand, Expr::Tuple(_)) =>
                {
                    let equal =
                        values.iter().map(|value| binary(Expr::clone(operand), BinaryOperator::Eq, value.clone()));
                    [
                        equal.reduce(|left, right| binary(left, BinaryOperator::Or, right)).unwrap_or(text("")),
                        when.result,
                    ]
                }
                Some(operand) => [binary(Expr::clone(operand), BinaryOperator::Eq, when.condition), when.result],
                None => [when.condition, when.result],
            });
            call("CASE", branches.chain([else_result.map_or(Expr::value(Value::Null), |it| *it)]))
        }
        Expr::Extract { field, expr, .. } => call("EXTRACT", [text(field), *expr]),
        Expr::Floor { expr, field: CeilFloorKind::DateTimeField(unit) } => rounded("FLOOR", *expr, unit),
        Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(unit) } => rounded("CEIL", *expr, unit),
        Expr::Position { expr, r#in } => call("LOCATE", [*expr, *r#in]),
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            call("SUBSTRING", all(&mut [Some(expr), substring_from, substring_for]))
        }
        Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
            call("OVERLAY", all(&mut [Some(expr), Some(overlay_what), Some(overlay_from), overlay_for]))
        }
        Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "LTRIM",
                Some(TrimWhereField::Trailing) => "RTRIM",
                _ => "BTRIM",
            };
            call(name, all(&mut [Some(expr), trim_what]))
        }
        Expr::CompoundFieldAccess { root, access_chain } => access_chain.into_iter().try_fold(*root, access)?,
        Expr::Function(function) => self::function(function)?,
        other => other,
    })
}

/// Refuses what only other dialects have. The children of `expr` are still as they were written.
pub fn check_form(expr: &Expr) -> Result<()> {
    match expr {
        Expr::Cast { format: Some(_), .. }
        | Expr::ILike { .. }
        | Expr::AtTimeZone { .. }
        | Expr::Array(_)
        | Expr::Struct { .. }
        | Expr::Dictionary(_)
        | Expr::Map(_)
        | Expr::Floor { field: CeilFloorKind::Scale(_), .. }
        | Expr::Ceil { field: CeilFloorKind::Scale(_), .. }
        | Expr::Trim { trim_characters: Some(_), .. } => {
            plan_err!("this form is not part of Flink's SQL: {}", streamjob_batch::quoted(&expr.to_string()))
        }
        _ => Ok(()),
    }
}

fn rounded(name: &str, value: Expr, unit: DateTimeField) -> Expr {
    if unit == DateTimeField::NoDateTime {
        call(name, [value])
    } else {
        call(&format!("{name} TO"), [value, text(unit)])
    }
}

fn access(value: Expr, access: AccessExpr) -> Result<Expr> {
    Ok(match (value, access) {
        (Expr::Identifier(first), AccessExpr::Dot(Expr::Identifier(name))) => {
            Expr::CompoundIdentifier(vec![first, name])
        }
        (Expr::CompoundIdentifier(names), AccessExpr::Dot(Expr::Identifier(name))) => {
            Expr::CompoundIdentifier([names, vec![name]].concat())
        }
        (value, AccessExpr::Dot(Expr::Identifier(name))) => call("`.`", [value, text(name.value)]),
        (value, AccessExpr::Subscript(Subscript::Index { index })) => call("`[]`", [value, index]),
        (_, AccessExpr::Dot(_)) => {
            return plan_err!("a function cannot be named with its database; write its name alone");
        }
        _ => return plan_err!("a slice is written ARRAY_SLICE(array, first, last)"),
    })
}

fn function(mut function: Function) -> Result<Expr> {
    let name = function.name.0.iter().filter_map(|part| part.as_ident()).map(|part| part.value.to_uppercase());
    let mut name = name.collect::<Vec<_>>().join(".");
    if let Some(WindowType::WindowSpec(window)) = &mut function.over {
        restore_numbers(&mut window.window_frame);
    }
    if window::functions().any(|marker| marker.name().eq_ignore_ascii_case(&name)) {
        restore_numbers(&mut function.args);
        return Ok(Expr::Function(function));
    } else if ["COUNT", "ROW_NUMBER", "RANK", "DENSE_RANK"].contains(&name.as_str()) || name.eq_ignore_ascii_case(TRACE)
    {
        return Ok(Expr::Function(function));
    } else if function.args == FunctionArguments::None && (name.ends_with("USER") || name == "CURRENT_CATALOG") {
        return plan_err!("{name} is a reserved word; if it is a column, write it in backticks: `{}`", function.name);
    } else if is_aggregate(&name) {
        let mut nulls = function.null_treatment.take();
        if let FunctionArguments::List(list) = &mut function.args {
            // It is bound as a `count`, which would take these for a 1.
            if let [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] = list.args[..] {
                return plan_err!("{name} needs a value as its argument");
            }
            list.clauses.retain(|clause| {
                let FunctionArgumentClause::IgnoreOrRespectNulls(given) = clause else { return true };
                nulls = Some(*given);
                false
            });
        }
        if nulls == Some(NullTreatment::IgnoreNulls) && !name.ends_with("_VALUE") {
            name += IGNORE_NULLS;
        } else if nulls == Some(NullTreatment::RespectNulls) && name.ends_with("_VALUE") {
            return plan_err!("{name} with RESPECT NULLS is not supported; in Flink it skips nulls");
        }
        function.name = ObjectName::from(vec![Ident::new("count")]);
        return Ok(call(&name, [Expr::Function(function)]));
    }
    let (mut args, mut is_plain) = (Vec::new(), function.over.is_none() && function.filter.is_none());
    is_plain &= function.null_treatment.is_none() && function.within_group.is_empty();
    if let FunctionArguments::List(list) = function.args {
        is_plain &= list.duplicate_treatment.is_none() && list.clauses.is_empty();
        for argument in list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => args.push(argument),
                _ => is_plain = false,
            }
        }
    }
    if let ("TIMESTAMPADD" | "TIMESTAMPDIFF", Some(Expr::Identifier(unit))) = (name.as_str(), args.first()) {
        args[0] = text(unit.value.to_uppercase().trim_start_matches("SQL_TSI_"));
    }
    if !is_plain {
        return plan_err!(
            "{name} is not supported as an aggregate, with OVER or with named arguments; if it is a Java function, \
             compute it in a `function` step, or run the job on Flink with `spec.flink`"
        );
    }
    Ok(call(&name, args))
}
