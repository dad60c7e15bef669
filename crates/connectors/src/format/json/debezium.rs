//! A Debezium event as the change of one row.

use streamjob_batch::{Change, quoted};

use super::{
    decode::set_column,
    node::Object,
    scanner::{Scanned, Scanner},
};
use crate::format::{
    Rows,
    logical::{KEY_CHANGED, TRUNCATED, UNAVAILABLE, UNAVAILABLE_IN_NEW_ROW, is_unavailable},
};

/// Sets the current record of `rows` from the event that is next. Returns false for one that changes no row.
pub fn set_change(object: &mut Object, scanner: &mut Scanner, rows: &mut Rows) -> Scanned<bool> {
    if scanner.eat_text("null") {
        return Ok(false);
    }
    let (mut before, mut after, mut op, mut keys, mut transaction_keys) = (None, None, None, 0, 0);
    let (mut has_time, mut has_ddl) = (false, false);
    scanner.members(|key, scanner| {
        let row = (scanner.peek() == Some(b'{')).then(|| scanner.clone());
        keys += 1;
        match key {
            "before" => before = row,
            "after" => after = row,
            "op" => return scanner.value().map(|value| op = value),
            "ts_ms" => has_time = true,
            "ddl" | "tableChanges" => has_ddl = true,
            "status" | "event_count" | "data_collections" => transaction_keys += 1,
            _ => {}
        }
        scanner.skip()
    })?;
    match op.as_deref() {
        Some("c" | "r") => upsert(object, after, false, rows)?,
        Some("u") => {
            if let Some((before, after)) = before.zip(after.clone()) {
                check_same_key(object, before, after, rows)?;
            }
            upsert(object, after, true, rows)?;
        }
        Some("d") => {
            let mut before = before.ok_or("the delete has no `before`; give the table a primary key")?;
            rows.set_change(Change::Delete);
            // The other columns may hold anything that satisfies the event's schema.
            object.read(&mut before, |column, node, scanner| match rows.is_in_delete(column) {
                true => set_column(column, node, scanner, rows),
                false => scanner.skip(),
            })?;
        }
        Some("t") => return Err(TRUNCATED.into()),
        Some("m") => return Ok(false),
        Some(other) => return Err(format!("the event's op is {}, and not c, r, u or d", quoted(other)).into()),
        // A heartbeat, a change of the schema, or the boundary of a transaction.
        None if has_time && keys == 1 || has_ddl || transaction_keys == 3 => return Ok(false),
        None => {
            return Err(
                "the record has no `op`, so it is no Debezium event; for plain rows, use envelope: Upsert".into()
            );
        }
    }
    Ok(true)
}

fn upsert(object: &mut Object, after: Option<Scanner>, is_update: bool, rows: &mut Rows) -> Scanned {
    let mut after = after.ok_or("the event has no object in `after`")?;
    object.read(&mut after, |column, node, scanner| {
        if !is_placeholder(scanner.clone()) {
            return set_column(column, node, scanner, rows);
        }
        if !is_update || rows.is_key(column) {
            return rows.record_mut().set(column, |_| Err(UNAVAILABLE_IN_NEW_ROW.into()));
        }
        rows.set_unchanged(column);
        scanner.skip()
    })?;
    object.keys.warn_if_none_matched();
    Ok(())
}

/// Whether the next value stands for one that was left out. In an array or a map it is the only element, and an array
/// of numbers has its bytes.
fn is_placeholder(mut scanner: Scanner) -> bool {
    let is_text = |scanner: &mut Scanner| {
        scanner.peek() == Some(b'"')
            && matches!(scanner.rest().get(1), Some(b'_' | b'X' | b'5' | b'b' | b'{'))
            && scanner.string().is_ok_and(|text| is_unavailable(&text))
    };
    if !scanner.eat(b'[') {
        scanner.eat(b'{');
        return is_text(&mut scanner);
    }
    if scanner.peek() == Some(b'"') {
        return is_text(&mut scanner) && scanner.eat(b']');
    }
    let is_next = |(index, byte): (usize, u8)| {
        (index == 0 || scanner.eat(b',')) && scanner.raw().is_ok_and(|number| number.parse::<u8>() == Ok(byte))
    };
    UNAVAILABLE.bytes().enumerate().all(is_next) && scanner.eat(b']')
}

/// An upsert under the new key would leave the old key's row behind.
fn check_same_key<'a>(object: &mut Object, before: Scanner<'a>, after: Scanner<'a>, rows: &mut Rows) -> Scanned {
    let mut key = |mut row: Scanner<'a>| -> Scanned<Vec<_>> {
        let mut values = Vec::new();
        object.read(&mut row, |column, _, scanner| match rows.is_key(column) {
            true => scanner.value().map(|value| values.extend(value.map(|value| (column, value)))),
            false => scanner.skip(),
        })?;
        Ok(values)
    };
    let (old, new) = (key(before)?, key(after)?);
    match old.iter().find(|(column, old)| new.iter().any(|(other, new)| column == other && old != new)) {
        Some((column, _)) => rows.record_mut().set(*column, |_| Err(KEY_CHANGED.into())),
        None => Ok(()),
    }
}
