//! The functions over an ARRAY or a MAP.

use datafusion::common::{Result, exec_err};

use super::{construct::entries, string::limit};
use crate::flink::{
    call::{Call, Operand},
    common_type,
    types::{INT, Type},
    value::Value,
};

pub fn plan(call: &Call) -> Result<Option<Operand>> {
    let own = call.kind(0).clone();
    let (element, value) = match &own {
        Type::Array(element) => (Type::clone(element), Type::Null),
        Type::Map(key, value) => (Type::clone(key), Type::clone(value)),
        _ => (Type::Null, Type::Null),
    };
    Ok(Some(match call.name.as_str() {
        "CARDINALITY" if call.fits("m") || call.fits("a") => call.strict(INT, |a| Ok(a[0].list().len().into())),
        "CARDINALITY" => call.mismatch()?,
        "ELEMENT" => call.takes("a")?.strict(element, |a| match a[0].list() {
            [_, _, ..] => exec_err!("ELEMENT was given an array of more than one element"),
            one => Ok(one.first().cloned().into()),
        }),
        "ARRAY_CONTAINS" => {
            with_element(call)?.lenient(Type::Boolean, |a| of_array(a, |list| list.contains(&a[1]).into()))
        }
        "ARRAY_POSITION" => with_element(call)?
            .strict(INT, |a| Ok(a[0].list().iter().position(|it| *it == a[1]).map_or(0, |at| at + 1).into())),
        "ARRAY_REMOVE" | "ARRAY_APPEND" | "ARRAY_PREPEND" => {
            let (call, name) = (with_element(call)?, call.name.clone());
            call.lenient(call.kind(0).clone(), move |a| {
                of_array(a, |list| match name.as_str() {
                    "ARRAY_APPEND" => [list, &a[1..]].concat().into(),
                    "ARRAY_PREPEND" => [&a[1..], list].concat().into(),
                    _ => collect(list.iter().filter(|it| **it != a[1])),
                })
            })
        }
        "ARRAY_DISTINCT" => call.takes("a")?.strict(own, |a| Ok(distinct(a[0].list().iter()))),
        "ARRAY_REVERSE" => call.takes("a")?.strict(own, |a| Ok(collect(a[0].list().iter().rev()))),
        "ARRAY_MAX" | "ARRAY_MIN" => {
            let is_max = call.name == "ARRAY_MAX";
            call.takes("a")?.strict(element, move |a| {
                let (present, order) =
                    (a[0].list().iter().filter(|it| !it.is_null()), |a: &&Value, b: &&Value| a.compare(b));
                Ok(if is_max { present.max_by(order) } else { present.min_by(order) }.cloned().into())
            })
        }
        "ARRAY_SORT" => call.takes("a|bb")?.strict(own, |a| {
            let is_ascending = a.get(1).is_none_or(Value::is_true);
            let nulls_first = a.get(2).map_or(is_ascending, Value::is_true);
            let mut sorted = a[0].list().to_vec();
            sorted.sort_by(|left, right| if is_ascending { left.compare(right) } else { right.compare(left) });
            sorted.sort_by_key(|value| value.is_null() != nulls_first);
            Ok(sorted.into())
        }),
        "ARRAY_SLICE" => call.takes("ai|i")?.strict(own, |a| {
            let (list, length) = (a[0].list(), a[0].list().len() as i64);
            let place = |place: i64| if place < 0 { place + length + 1 } else { place }.max(1) as usize;
            let (first, last) = (place(a[1].int()), place(a.get(2).map_or(length, Value::int)));
            Ok(collect(list.iter().take(last).skip(first - 1)))
        }),
        "ARRAY_CONCAT" | "ARRAY_UNION" | "ARRAY_INTERSECT" | "ARRAY_EXCEPT" => {
            let (call, name) =
                (call.takes(if call.name == "ARRAY_CONCAT" { "a+" } else { "aa" })?.unified()?, call.name.clone());
            call.strict(call.kind(0).clone(), move |a| {
                Ok(match name.as_str() {
                    "ARRAY_CONCAT" => collect(a.iter().flat_map(Value::list)),
                    "ARRAY_UNION" => distinct(a.iter().flat_map(Value::list)),
                    _ => {
                        let is_wanted = |it: &&Value| a[1].list().contains(it) == (name == "ARRAY_INTERSECT");
                        distinct(a[0].list().iter().filter(is_wanted))
                    }
                })
            })
        }
        "ARRAY_JOIN" if element == Type::Text => call.takes("as|s")?.strict(Type::Text, |a| {
            let added =
                |it: &Value| a[1].text().len() + a.get(2).filter(|_| it.is_null()).map_or(0, |it| it.text().len());
            limit(a[0].list().iter().map(added).sum())?;
            let texts = a[0].list().iter().filter_map(|it| if it.is_null() { a.get(2) } else { Some(it) });
            Ok(texts.map(Value::text).collect::<Vec<_>>().join(a[1].text()).into())
        }),
        "ARRAY_JOIN" => call.mismatch()?,
        "MAP_KEYS" => {
            call.takes("m")?.strict(Type::array(element), |a| Ok(collect(a[0].list().iter().map(|it| &it.list()[0]))))
        }
        "MAP_VALUES" => {
            call.takes("m")?.strict(Type::array(value), |a| Ok(collect(a[0].list().iter().map(|it| &it.list()[1]))))
        }
        "MAP_ENTRIES" => {
            let entry = own.element().unwrap_or(Type::Null);
            call.takes("m")?.strict(Type::array(entry), |a| Ok(a[0].clone()))
        }
        "MAP_UNION" => {
            let call = call.takes("m+")?.unified()?;
            call.strict(call.kind(0).clone(), |a| {
                Ok(entries(a.iter().flat_map(Value::list).map(|it| it.list().to_vec())))
            })
        }
        "MAP_FROM_ARRAYS" => {
            let Type::Array(value) = call.takes("aa")?.kind(1) else { return call.mismatch() };
            call.strict(Type::map(element, Type::clone(value)), |a| {
                if a[0].list().len() != a[1].list().len() {
                    return exec_err!("the arrays of MAP_FROM_ARRAYS differ in length");
                }
                Ok(entries(a[0].list().iter().zip(a[1].list()).map(|(key, value)| vec![key.clone(), value.clone()])))
            })
        }
        _ => return Ok(None),
    }))
}

/// The call with an array and a value, cast so that the value could be an element.
fn with_element<'a>(call: &Call<'a>) -> Result<Call<'a>> {
    let Type::Array(element) = call.takes("a_")?.kind(0) else { return call.mismatch() };
    let element = common_type::of(&call.name, [element, call.kind(1)])?;
    Ok(call.with(
        &call.name,
        [call.cast(&call.args[0], &Type::array(element.clone()))?, call.cast(&call.args[1], &element)?],
    ))
}

/// Null if the first argument is.
fn of_array<'a>(a: &'a [Value<'a>], body: impl FnOnce(&'a [Value<'a>]) -> Value<'a>) -> Result<Value<'a>> {
    Ok(if a[0].is_null() { Value::Null } else { body(a[0].list()) })
}

fn collect<'a>(values: impl Iterator<Item = &'a Value<'a>>) -> Value<'a> {
    Value::List(values.cloned().collect())
}

/// Keeps the first of equal values.
fn distinct<'a>(values: impl Iterator<Item = &'a Value<'a>>) -> Value<'a> {
    let mut values: Vec<_> = values.enumerate().collect();
    values.sort_by(|left, right| left.1.compare(right.1));
    values.dedup_by(|left, right| left.1.compare(right.1).is_eq());
    values.sort_by_key(|(at, _)| *at);
    collect(values.into_iter().map(|(_, value)| value))
}
