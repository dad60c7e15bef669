//! INTERSECT and EXCEPT. The key is the row, and the summary is how often each input has it.

use streamjob_api::Failure;

use super::{
    logic::{Group, Logic},
    output::Output,
    row::{numbered, numbers},
};

pub struct SetOperation {
    pub is_except: bool,
    pub is_all: bool,
}

impl SetOperation {
    fn copies(&self, counts: [i64; 2]) -> i64 {
        let [left, right] = counts.map(|count| if self.is_all { count } else { count.min(1) });
        if self.is_except { (left - right).max(0) } else { left.min(right) }
    }
}

impl Logic for SetOperation {
    async fn apply(&mut self, group: &mut Group<'_>, out: &mut Output<'_>) -> Result<(), Failure> {
        let (before, _) = numbers::<2>(group.maps[0].summary())?;
        let after =
            [0, 1].map(|side| group.changes[side].iter().fold(before[side], |count, it| (count + it.weight).max(0)));
        group.maps[0].set_summary(if after == [0, 0] { Vec::new() } else { numbered(&after, &[]) });
        out.push(&[group.key], self.copies(after) - self.copies(before)).await
    }
}
