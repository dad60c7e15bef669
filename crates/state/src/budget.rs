//! Divides a worker's memory for state among its tables, the cache of indexes, and files in transit.

use parking_lot::Mutex;

const MIB: usize = 1 << 20;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: usize,
    /// What it would use if it could.
    pub wanted: usize,
}

pub struct Budget {
    total: usize,
    tables: Mutex<Vec<Usage>>,
}

impl Budget {
    pub fn new(total: usize) -> Self {
        Self { total, tables: Mutex::default() }
    }

    /// The size at which a file ends. A few are in memory at a time, while they are written or downloaded.
    pub fn file_bytes(&self) -> usize {
        (self.total / 24).clamp(8 << 10, 32 * MIB)
    }

    /// The most that cached indexes and filters take.
    pub fn index_bytes(&self) -> usize {
        self.total / 4
    }

    /// Returns the number of a new table.
    pub fn add_table(&self) -> usize {
        let mut tables = self.tables.lock();
        tables.push(Usage::default());
        tables.len() - 1
    }

    /// Notes what `table` uses, and returns what it may use: all that the others leave. Each of those has a claim to
    /// a little, and to an equal share as far as it wants it. `indexes` is what their cache takes now.
    pub fn allowance(&self, table: usize, usage: Usage, indexes: usize) -> usize {
        let mut tables = self.tables.lock();
        tables[table] = usage;
        let in_transit = (self.total / 3).min(384 * MIB);
        let shared = self.total.saturating_sub(in_transit + indexes);
        let equal = shared / tables.len();
        let others = tables.iter().enumerate().filter(|(other, _)| *other != table);
        let claimed: usize = others.map(|(_, it)| it.bytes.max(it.wanted.clamp(equal / 8, equal))).sum();
        shared.saturating_sub(claimed).max(equal / 8)
    }
}

/// How many bytes of changes a table with this allowance collects before it writes them out.
pub fn flush_bytes(allowance: usize) -> usize {
    (allowance / 3).min(128 * MIB)
}
