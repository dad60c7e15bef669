//! Builds a ROW, an ARRAY or a MAP, and takes a value out of one.

use datafusion::{
    arrow::{
        array::{Array, AsArray, UInt32Array},
        compute::take,
    },
    common::{Result, plan_err},
    functions::core::expr_fn::get_field,
};

use crate::{
    flink::{
        call::{Call, Operand},
        common_type,
        types::Type,
        value::{self, Value},
    },
    functions::element,
};

pub fn plan(call: &Call) -> Result<Option<Operand>> {
    Ok(Some(match (call.name.as_str(), call.kind(0)) {
        ("ROW", _) => row(call.takes("_+")?),
        ("MAKE_ARRAY", _) => {
            let call = call.with("ARRAY", call.takes("_+")?.args.clone()).unified()?;
            call.lenient(Type::array(call.kind(0).clone()), |a| Ok(a.to_vec().into()))
        }
        ("MAKE_MAP", _) => map(&call.with("MAP", call.args.clone()))?,
        ("`.`", _) | ("`[]`", Type::Row(_)) => field(&call.takes("__")?.args[0], call.text(1)?)?,
        ("`[]`", Type::Map(key, value)) => {
            let wanted = call.cast(&call.args[1], &common_type::of("[]", [key, call.kind(1)])?)?;
            Operand::new(element::function().call(vec![call.args[0].expr.clone(), wanted.expr]), Type::clone(value))
        }
        ("`[]`", Type::Array(_)) if call.integer(1).is_ok_and(|index| index < 1) => {
            return plan_err!("the first element of an ARRAY is [1]");
        }
        ("`[]`", Type::Array(element)) => call.takes("ai")?.by_column(Type::clone(element), |columns, rows| {
            let (arrays, places) = (columns[0].as_list::<i32>(), &columns[1]);
            let indices = (0..rows).map(|row| {
                let (at, place) = (row.min(arrays.len() - 1), value::read(places, row.min(places.len() - 1)).int());
                let exists = arrays.is_valid(at) && (1..=arrays.value_length(at).into()).contains(&place);
                exists.then(|| arrays.value_offsets()[at] as u32 + place as u32 - 1)
            });
            Ok(take(arrays.values(), &indices.collect::<UInt32Array>(), None)?)
        }),
        ("`[]`", other) => return plan_err!("{other} has no elements; `[...]` follows an ARRAY or a MAP"),
        _ => return Ok(None),
    }))
}

pub fn row(call: &Call) -> Operand {
    let fields = call.args.iter().enumerate().map(|(at, field)| (format!("EXPR${at}"), field.kind.clone()));
    call.with("ROW", call.args.clone()).lenient(Type::Row(fields.collect()), |a| Ok(a.to_vec().into()))
}

pub fn field(row: &Operand, name: &str) -> Result<Operand> {
    let fields = if let Type::Row(fields) = &row.kind { fields.as_slice() } else { &[] };
    match fields.iter().find(|(field, _)| field == name) {
        Some((_, kind)) => Ok(Operand::new(get_field(row.bare().clone(), name), kind.clone())),
        None => plan_err!("{} has no field `{name}`", row.kind),
    }
}

fn map(call: &Call) -> Result<Operand> {
    let (pairs, []) = call.takes("__+")?.args.as_chunks::<2>() else { return call.mismatch() };
    let [key, value] = [0, 1].map(|at| common_type::of("MAP", pairs.iter().map(|pair| &pair[at].kind)));
    let (key, value) = (key?, value?);
    let args = call.args.iter().zip([&key, &value].into_iter().cycle()).map(|(it, kind)| call.cast(it, kind));
    let call = call.with("MAP", args.collect::<Result<Vec<_>>>()?);
    Ok(call.lenient(Type::map(key, value), |a| Ok(entries(a.chunks(2).map(<[_]>::to_vec)))))
}

/// A MAP of keys and values. Of several with one key, the last counts.
pub fn entries<'a>(pairs: impl Iterator<Item = Vec<Value<'a>>>) -> Value<'a> {
    let mut entries: Vec<Value> = Vec::new();
    for pair in pairs {
        match entries.iter_mut().find(|entry| entry.list().first() == pair.first()) {
            Some(entry) => *entry = pair.into(),
            None => entries.push(pair.into()),
        }
    }
    entries.into()
}
