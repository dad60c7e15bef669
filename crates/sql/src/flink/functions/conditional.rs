//! The functions that choose one of their arguments.

use datafusion::{
    common::Result,
    functions::core::expr_fn::{coalesce, nullif},
    logical_expr::{Case, Expr, Operator},
};

use crate::flink::{
    call::{Call, Operand},
    common_type, comparison,
    types::Type,
    value::Value,
};

pub fn plan(call: &Call) -> Result<Option<Operand>> {
    let widest = || call.cast_all(&common_type::widest(&call.name, call.args.iter().map(|operand| &operand.kind))?);
    Ok(Some(match call.name.as_str() {
        "CASE" => case(call.takes("b__+")?)?,
        // Of two times, the first decides the type.
        "IF" if call.takes("b__")?.kind(1).is_temporal() => case(
            &call.with("IF", [call.args[0].clone(), call.args[1].clone(), call.cast(&call.args[2], call.kind(1))?]),
        )?,
        "IF" => case(call.takes("b__")?)?,
        "COALESCE" | "IFNULL" => {
            call.takes(if call.name == "IFNULL" { "__" } else { "_+" })?;
            let call = widest()?;
            Operand::new(coalesce(call.args.iter().map(|it| it.bare().clone()).collect()), call.kind(0).clone())
        }
        // Unlike the CASE below, this names its first argument once, and so does not double with each level.
        "NULLIF" if call.fits("ss") || (call.fits("ii") && call.kind(0) == call.kind(1)) => {
            Operand::new(nullif(call.args[0].expr.clone(), call.args[1].expr.clone()), call.kind(0).clone())
        }
        "NULLIF" => {
            let is_equal = comparison::plan(call.takes("__")?, Operator::Eq)?;
            case(&call.with("NULLIF", [is_equal, Operand::constant(Value::Null, Type::Null)?, call.args[0].clone()]))?
        }
        "GREATEST" | "LEAST" if !call.takes("_+")?.kind(0).is_nested() => {
            let (call, is_greatest) = (widest()?, call.name == "GREATEST");
            call.strict(call.kind(0).clone(), move |a| {
                let order = |left: &&Value, right: &&Value| left.compare(right);
                Ok(if is_greatest { a.iter().max_by(order) } else { a.iter().min_by(order) }.cloned().into())
            })
        }
        "GREATEST" | "LEAST" => call.mismatch()?,
        _ => return Ok(None),
    }))
}

/// The arguments are conditions and their results in turn, and then the result for all other rows.
fn case(call: &Call) -> Result<Operand> {
    let (branches, otherwise) = call.args.as_chunks::<2>();
    let results = branches.iter().map(|[_, result]| result).chain(otherwise);
    let kind = common_type::of(&call.name, results.map(|result| &result.kind))?;
    let typed = |operand: &Operand, kind: &Type| call.cast(operand, kind).map(|it| Box::new(it.bare().clone()));
    let branches = branches.iter().map(|[condition, result]| {
        call.with("WHEN", [condition.clone()]).takes("b")?;
        Ok((typed(condition, &Type::Boolean)?, typed(result, &kind)?))
    });
    let otherwise = otherwise.first().map(|result| typed(result, &kind)).transpose()?;
    Ok(Operand::new(Expr::Case(Case::new(None, branches.collect::<Result<_>>()?, otherwise)), kind))
}
