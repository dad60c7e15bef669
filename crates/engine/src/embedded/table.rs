//! The rows that are left once an output's changes are applied.

use std::collections::{BTreeMap, HashMap};

use super::{Change, Output, Row};

/// A row's sort key, and then the number of the change that added it.
type Place = (Vec<u8>, u64);

pub struct Table {
    appends: bool,
    key: Option<Vec<usize>>,
    rows: BTreeMap<Place, Row>,
    /// By the row's key, or by all of it if there is none. Empty if the table only appends.
    places: HashMap<Row, Vec<Place>>,
    changes: u64,
}

impl Table {
    pub fn new(output: &Output) -> Self {
        let (rows, places) = Default::default();
        Self { appends: output.appends, key: output.key.clone(), rows, places, changes: 0 }
    }

    pub fn apply(&mut self, Change { before, after, sort_key }: Change) {
        self.changes += 1;
        before.inspect(|row| self.remove(row));
        let Some(row) = after else { return };
        if self.key.is_some() {
            self.remove(&row);
        }
        let place = (sort_key, self.changes);
        if !self.appends {
            self.places.entry(self.identity(&row)).or_default().push(place.clone());
        }
        self.rows.insert(place, row);
    }

    fn identity(&self, row: &Row) -> Row {
        self.key.as_ref().map_or_else(|| row.clone(), |key| key.iter().map(|column| row[*column].clone()).collect())
    }

    fn remove(&mut self, row: &Row) {
        let identity = self.identity(row);
        let Some(places) = self.places.get_mut(&identity) else { return };
        places.pop().and_then(|place| self.rows.remove(&place));
        if places.is_empty() {
            self.places.remove(&identity);
        }
    }

    /// In the output's order, and else as they came.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &Row> + ExactSizeIterator {
        self.rows.values()
    }

    /// Frees all but the first or the last `count` rows. It leaves a table whose rows can change as it is.
    pub fn keep(&mut self, count: usize, keeps_last: bool) {
        while self.appends && self.rows.len() > count {
            _ = if keeps_last { self.rows.pop_first() } else { self.rows.pop_last() };
        }
    }
}
