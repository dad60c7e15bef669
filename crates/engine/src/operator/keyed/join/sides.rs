//! What each kind of join emits for a row by itself, depending on whether that has a match.

use streamjob_api::Failure;
use streamjob_sql::{JoinKind, Keyed};
use streamjob_state::{codec::DecodeError, value::Value};

use crate::operator::keyed::{
    output::Output,
    row::{encoded, has_null},
};

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;

pub struct Sides {
    pub kind: JoinKind,
    pub retracts: [bool; 2],
    /// A row without a match goes out only once it can get none, so it is never retracted.
    pub defers: bool,
    null_matches: Vec<bool>,
    /// A row of nulls for each side.
    nulls: [Vec<u8>; 2],
}

impl Sides {
    pub fn new(kind: JoinKind, null_matches: Vec<bool>, plan: &Keyed, defers: bool) -> Self {
        let nulls = [LEFT, RIGHT]
            .map(|side| encoded(&vec![Value::Null; plan.inputs[side].is_kept.iter().filter(|it| **it).count()]));
        Self { kind, retracts: [LEFT, RIGHT].map(|side| plan.inputs[side].retracts), defers, null_matches, nulls }
    }

    pub fn emits_pairs(&self) -> bool {
        matches!(self.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full)
    }

    /// Whether it matters how many matches a row of `side` has.
    pub fn counts_matches(&self, side: usize) -> bool {
        self.kind == JoinKind::Full || side == LEFT && self.kind != JoinKind::Inner
    }

    /// Whether rows with this key match none.
    pub fn never_matches(&self, key: &[u8]) -> Result<bool, DecodeError> {
        has_null(key, |column| self.null_matches.get(column) != Some(&true))
    }

    pub async fn emit(
        &self,
        side: usize,
        row: &[u8],
        is_matched: bool,
        weight: i64,
        out: &mut Output<'_>,
    ) -> Result<(), Failure> {
        match (self.kind, side, is_matched) {
            (JoinKind::Left | JoinKind::Full, LEFT, false) => out.push(&[row, &self.nulls[RIGHT]], weight).await,
            (JoinKind::Full, RIGHT, false) => out.push(&[&self.nulls[LEFT], row], weight).await,
            (JoinKind::Semi, LEFT, true) | (JoinKind::Anti, LEFT, false) => out.push(&[row], weight).await,
            (JoinKind::Mark, LEFT, _) => out.push(&[row, &encoded(&[Value::Int(is_matched.into())])], weight).await,
            _ => Ok(()),
        }
    }

    /// `count` copies of a row have come to have a match, or to have none.
    pub async fn flip(
        &self,
        side: usize,
        row: &[u8],
        is_matched: bool,
        count: i64,
        out: &mut Output<'_>,
    ) -> Result<(), Failure> {
        self.emit(side, row, !is_matched, if self.defers { 0 } else { -count }, out).await?;
        self.emit(side, row, is_matched, count, out).await
    }
}
