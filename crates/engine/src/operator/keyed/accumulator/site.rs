//! Where in a sorted map an aggregate keeps its entries.

use streamjob_sql::Call;

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub call: &'a Call,
    /// Whether rows are ever taken back.
    pub retracts: bool,
    number: u16,
}

#[derive(Clone, Copy)]
pub enum Section {
    /// How often each value is there.
    Distinct = 0,
    /// The values, in the order that the result needs.
    Sorted = 1,
    /// Finds the entry of `Sorted` that a retraction is about.
    ByValue = 2,
}

impl<'a> Site<'a> {
    pub fn new(call: &'a Call, number: usize, retracts: bool) -> Self {
        Self { call, retracts, number: number as u16 }
    }

    pub fn key(self, section: Section, parts: &[&[u8]]) -> Vec<u8> {
        let mut key = Vec::with_capacity(3 + parts.iter().map(|part| part.len()).sum::<usize>());
        key.extend(self.number.to_be_bytes());
        key.push(section as u8);
        parts.iter().for_each(|part| key.extend_from_slice(part));
        key
    }
}
