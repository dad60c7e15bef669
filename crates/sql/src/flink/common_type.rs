//! The one type of several values, such as the branches of a CASE or the columns of a UNION.

use datafusion::common::{Result, plan_datafusion_err};

use super::types::Type;

/// `what` names the construct, for the error.
pub fn of<'a>(what: &str, kinds: impl IntoIterator<Item = &'a Type>) -> Result<Type> {
    kinds.into_iter().try_fold(Type::Null, |common, next| {
        of_two(&common, next)
            .ok_or_else(|| plan_datafusion_err!("{what} cannot combine {common} and {next}; CAST one of them"))
    })
}

pub fn of_two(left: &Type, right: &Type) -> Option<Type> {
    use Type::*;
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Integer(left), Integer(right)) => Integer(*left.max(right)),
        // To Flink's SQL planner a FLOAT and a DOUBLE are equally precise, so the first one decides.
        (Float, Double | Integer(_)) | (Integer(_), Float) => Float,
        (Float | Double, other) | (other, Float | Double) if other.is_number() => Double,
        (Time(left), Time(right)) => Time(*left.max(right)),
        (Timestamp(left), Timestamp(right)) => Timestamp(*left.max(right)),
        (Timestamp(left) | Instant(left), Timestamp(right) | Instant(right)) => Instant(*left.max(right)),
        (Array(left), Array(right)) => Type::array(of_two(left, right)?),
        (Map(key, value), Map(other_key, other)) => Type::map(of_two(key, other_key)?, of_two(value, other)?),
        (Row(left), Row(right)) if left.len() == right.len() => {
            let fields = left.iter().zip(right).map(|(left, right)| Some((left.0.clone(), of_two(&left.1, &right.1)?)));
            Row(fields.collect::<Option<_>>()?)
        }
        _ => {
            let ((p1, s1), (p2, s2)) = (left.digits()?, right.digits()?);
            let whole = (p1 - s1).max(p2 - s2);
            let scale = s1.max(s2).min(38 - whole);
            Decimal(whole + scale, scale)
        }
    })
}

/// For the functions that Flink types by its own rules, in which a DOUBLE is wider than a FLOAT.
pub fn widest<'a>(what: &str, kinds: impl IntoIterator<Item = &'a Type> + Clone) -> Result<Type> {
    let has_double = kinds.clone().into_iter().any(|kind| *kind == Type::Double);
    of(what, kinds).map(|common| if has_double && common == Type::Float { Type::Double } else { common })
}
