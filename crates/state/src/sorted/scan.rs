//! Reads the entries of a sorted map in order.

use streamjob_api::Failure;

use super::{map::SortedMap, page::Page};

/// After its first leaf, a scan asks the table for at most so many leaves at once, and for about so many bytes.
const READ_AHEAD_LEAVES: usize = 32;
const READ_AHEAD_BYTES: usize = 256 << 10;

/// It reads from a copy of each leaf, so the entries that it has given may be changed or removed meanwhile.
pub struct MapScan {
    from: Vec<u8>,
    /// How many of the first bytes of `from` every key must begin with.
    prefix: usize,
    leaf: Page,
    next: usize,
}

impl MapScan {
    /// The entries from `key` on.
    pub fn from(key: &[u8]) -> Self {
        Self { from: key.to_vec(), prefix: 0, leaf: Page::default(), next: 0 }
    }

    /// The entries whose keys begin with `prefix`.
    pub fn with(prefix: &[u8]) -> Self {
        Self { prefix: prefix.len(), ..Self::from(prefix) }
    }

    /// The next key and value.
    #[inline]
    pub async fn next(&mut self, map: &mut SortedMap) -> Result<Option<(&[u8], &[u8])>, Failure> {
        if self.next == self.leaf.len() {
            let mut count = 1;
            if !self.leaf.is_empty() {
                self.from = [self.leaf.key(self.next - 1), &[0]].concat();
                count = (READ_AHEAD_BYTES / self.leaf.size()).clamp(1, READ_AHEAD_LEAVES);
            }
            let Some((leaf, index)) = map.seek(&self.from, count).await? else { return Ok(None) };
            (self.leaf, self.next) = (leaf.clone(), index);
        }
        let (key, value) = (self.leaf.key(self.next), self.leaf.value(self.next));
        let is_within = key.starts_with(&self.from[..self.prefix]);
        self.next += usize::from(is_within);
        Ok(is_within.then_some((key, value)))
    }
}
