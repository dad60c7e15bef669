//! Debezium's change events: a record with the rows `before` and `after`, and the `op` that tells what happened.

use std::sync::Arc;

use streamjob_batch::{Change, quoted};

use super::{
    decode::Reader,
    input::Input,
    placeholder::placeholders,
    plan::{FieldStep, Planner},
    types::{Field, Id, Type, branches},
};
use crate::format::{
    Rows, Value, ValueError,
    binary::fields::within,
    logical::{KEY_CHANGED, TRUNCATED, UNAVAILABLE_IN_NEW_ROW},
};

pub const NO_ENVELOPE: &str = "the writer's schema is not that of Debezium's events, which have `before`, `after` and \
                               `op`; remove `envelope`, or Debezium's transform that unwraps them";

/// The record type of the event's field `name`.
pub fn row_type(types: &[Type], root: Id, name: &str) -> Option<Id> {
    let Type::Record(fields) = &types[root] else { return None };
    let [(_, row)] = branches(types, fields.iter().find(|field| field.name() == name)?.id)[..] else { return None };
    matches!(types[row], Type::Record(_)).then_some(row)
}

pub struct Events {
    types: Arc<[Type]>,
    /// The event's fields, and which of `op`, `before` and `after` each is.
    fields: Vec<(String, Id, Option<usize>)>,
    /// False for heartbeats, changes of the schema, and the boundaries of transactions.
    has_changes: bool,
    /// `before` fills only the key and the event time, since Debezium makes up the other values of a deleted row.
    before: Vec<FieldStep>,
    after: Vec<FieldStep>,
    /// For each field of `after`, the bytes that say that its value was left out.
    placeholders: Vec<Vec<Vec<u8>>>,
    keys: Vec<usize>,
}

impl Events {
    pub fn new(types: &Arc<[Type]>, root: Id, rows: &Rows, alone: &[usize]) -> Result<Self, ValueError> {
        let fields_of = |id: Option<Id>| match id.map(|id| &types[id]) {
            Some(Type::Record(fields)) => &fields[..],
            _ => &[],
        };
        let part = |field: &Field| match field.name() {
            "op" => Some(0),
            name @ ("before" | "after") => row_type(types, root, name).map(|_| 1 + usize::from(name == "after")),
            _ => None,
        };
        let fields: Vec<_> = fields_of(Some(root)).iter().map(|it| (it.name().to_owned(), it.id, part(it))).collect();
        let has = |wanted: &str| fields.iter().any(|(name, ..)| name == wanted);
        let is_heartbeat = has("ts_ms") && fields.len() == 1;
        let has_changes = has("op");
        if !(has_changes || is_heartbeat || has("tableChanges") || has("data_collections")) {
            return Err(NO_ENVELOPE.into());
        }
        let (keys, mut not_keys): (Vec<_>, Vec<_>) = (0..rows.names().count()).partition(|it| rows.is_key(*it));
        not_keys.retain(|it| !rows.is_in_delete(*it));
        not_keys.extend(alone);
        let [before, after] = ["before", "after"].map(|name| fields_of(row_type(types, root, name)));
        let mut planner = Planner::new(types);
        Ok(Self {
            types: types.clone(),
            fields,
            has_changes,
            before: planner.fields(before, rows.record(), &not_keys, false)?,
            after: if after.is_empty() { Vec::new() } else { planner.columns(after, rows.record(), alone)? },
            placeholders: after.iter().map(|field| placeholders(types, field.id, 0)).collect(),
            keys,
        })
    }

    /// Returns whether the event is a row.
    pub fn decode(&self, reader: &mut Reader, input: &mut Input, rows: &mut Rows) -> Result<bool, ValueError> {
        // `op` comes after the rows, so they are found first and read later.
        let mut parts = [None, None, None];
        for (name, id, part) in &self.fields {
            if let Some(part) = part {
                parts[*part] = self.unless_null(*id, input.clone())?;
            }
            reader.skip(*id, name, input)?;
        }
        let [op, before, after] = parts;
        let mut room = String::new();
        let op = match op {
            Some((Type::Leaf(leaf), mut input)) => input.leaf(leaf, &mut room)?,
            _ if !self.has_changes => return Ok(false),
            _ => return Err("the event has no `op`".into()),
        };
        match op {
            Value::Text(op @ ("c" | "r" | "u")) => {
                let (_, after) = after.ok_or_else(|| format!("the event's `op` is {op}, but it has no `after`"))?;
                if let Some((_, before)) = before.filter(|_| op == "u") {
                    self.check_same_key(reader, &before, &after, rows)?;
                }
                self.upsert(reader, after, op == "u", rows)?;
            }
            Value::Text("d") => {
                let (_, mut before) = before.ok_or("the event's `op` is d, but it has no `before` to give the key")?;
                rows.set_change(Change::Delete);
                reader.fields(&self.before, &mut before, rows.record_mut())?;
            }
            Value::Text("m") => return Ok(false),
            Value::Text("t") => return Err(TRUNCATED.into()),
            Value::Text(op) => return Err(format!("the event's `op` is {}, and not c, r, u or d", quoted(op)).into()),
            _ => return Err("the event's `op` is not text".into()),
        }
        Ok(true)
    }

    fn upsert(
        &self,
        reader: &mut Reader,
        mut input: Input,
        is_update: bool,
        rows: &mut Rows,
    ) -> Result<(), ValueError> {
        for (field, placeholders) in self.after.iter().zip(&self.placeholders) {
            match field.column {
                Some((column, _)) if placeholders.iter().any(|bytes| input.rest().starts_with(bytes)) => {
                    if !is_update || rows.is_key(column) {
                        return rows.record_mut().set(column, |_| Err(UNAVAILABLE_IN_NEW_ROW.into()));
                    }
                    rows.set_unchanged(column);
                    reader.skip(field.id, &field.name, &mut input)?;
                }
                _ => reader.field(field, &mut input, rows.record_mut())?,
            }
        }
        Ok(())
    }

    /// `before` may lack a column of the key, under a replica identity that does not cover it.
    fn check_same_key(&self, reader: &Reader, before: &Input, after: &Input, rows: &Rows) -> Result<(), ValueError> {
        for &key in &self.keys {
            let old = self.bytes_of(key, reader, &self.before, before.clone())?;
            if old.is_some() && old != self.bytes_of(key, reader, &self.after, after.clone())? {
                return Err(within(KEY_CHANGED.into(), rows.record().fields()[key].name()));
            }
        }
        Ok(())
    }

    /// The bytes of a row's value for `column`, unless it is null.
    fn bytes_of<'a>(
        &self,
        column: usize,
        reader: &Reader,
        fields: &[FieldStep],
        mut input: Input<'a>,
    ) -> Result<Option<&'a [u8]>, ValueError> {
        for field in fields {
            let start = input.clone();
            reader.skip(field.id, &field.name, &mut input)?;
            if field.column.as_ref().is_some_and(|(index, _)| *index == column) {
                let value = self.unless_null(field.id, start)?;
                return Ok(value.map(|(_, value)| &value.rest()[..input.consumed() - value.consumed()]));
            }
        }
        Ok(None)
    }

    /// The type and the start of the value at `input`, past the number of a union's branch.
    fn unless_null<'a>(&self, id: Id, mut input: Input<'a>) -> Result<Option<(&Type, Input<'a>)>, ValueError> {
        let found = match &self.types[id] {
            Type::Union(all) => &self.types[*input.choice(all)?],
            other => other,
        };
        Ok((!matches!(found, Type::Null)).then_some((found, input)))
    }
}
