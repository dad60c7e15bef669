//! The pages of one sorted map: in its table, and in memory while the map is open.
//!
//! The root lies under the map's own key, after a header. Another page's key ends in its number.

use std::rc::Rc;

use hashbrown::HashMap;
use streamjob_api::{Duration, Failure};
use tokio::sync::Mutex;

use super::page::Page;
use crate::{
    codec::{Cursor, DecodeError, put_bytes, put_varint},
    key::{Key, NO_TIME},
    table::Table,
};

pub type SharedTable = Rc<Mutex<Table>>;

pub const ROOT: u64 = 0;
const MOST_OPEN_BYTES: usize = 4 << 20;

/// What a time to live applies to. The table's own must be twice as long: all pages of a map that is in use are written
/// again once in each lifetime, so none expires before its root.
#[derive(Clone, Copy, Debug)]
pub enum Expiry {
    Never,
    /// The whole map expires once it has not been saved for this long.
    Map(Duration),
    /// Each entry expires this long after it was put.
    Entries(Duration),
}

impl Expiry {
    /// What was written before this has expired.
    fn deadline(self, now: u64) -> u64 {
        match self {
            Self::Never => 0,
            Self::Map(ttl) | Self::Entries(ttl) => now.saturating_sub(ttl.millis()),
        }
    }
}

pub struct Pages {
    /// Without one, all pages stay in memory.
    table: Option<SharedTable>,
    key: Vec<u8>,
    expiry: Expiry,
    now: u64,
    /// When all pages were last written.
    renewed_at: u64,
    last_number: u64,
    pub summary: Vec<u8>,
    pub root: Page,
    open: HashMap<u64, Page>,
    /// About the size of the open pages.
    pub open_bytes: usize,
    freed: Vec<u64>,
}

impl Pages {
    pub fn new(table: Option<SharedTable>, key: &[u8], expiry: Expiry, now: u64) -> Self {
        let (summary, root, open, open_bytes, freed) = Default::default();
        let now = if matches!(expiry, Expiry::Never) { 0 } else { now };
        Self {
            table,
            key: key.to_vec(),
            expiry,
            now,
            renewed_at: now,
            last_number: ROOT,
            summary,
            root,
            open,
            open_bytes,
            freed,
        }
    }

    /// Takes on the root that the table has.
    pub fn restore(&mut self, mut value: Vec<u8>) -> Result<(), DecodeError> {
        let mut rest = Cursor(&value);
        if (1..self.expiry.deadline(self.now)).contains(&rest.varint()?) {
            return Ok(());
        }
        (self.renewed_at, self.last_number, self.summary) = (rest.varint()?, rest.varint()?, rest.bytes()?.to_vec());
        value.drain(..value.len() - rest.0.len());
        self.root = self.decode(value)?;
        Ok(())
    }

    fn decode(&self, value: Vec<u8>) -> Result<Page, DecodeError> {
        let mut page = Page::decode(value)?;
        if self.entry_time() > 0 {
            page.expire(self.expiry.deadline(self.now), self.now);
        }
        Ok(page)
    }

    /// The time to write with a new entry.
    pub fn entry_time(&self) -> u64 {
        if matches!(self.expiry, Expiry::Entries(_)) { self.now } else { 0 }
    }

    #[inline]
    pub fn if_open(&self, number: u64) -> Option<&Page> {
        if number == ROOT { Some(&self.root) } else { self.open.get(&number) }
    }

    fn keep_open(&mut self, number: u64, page: Page) {
        self.open_bytes += page.size() + 2 * size_of::<Page>();
        self.open.insert(number, page);
    }

    /// A page that is open.
    #[inline]
    pub fn page(&mut self, number: u64) -> &mut Page {
        if number == ROOT { &mut self.root } else { self.open.entry(number).or_default() }
    }

    pub fn add(&mut self, page: Page) -> u64 {
        self.last_number += 1;
        self.keep_open(self.last_number, page);
        self.root.is_dirty = true;
        self.last_number
    }

    pub fn free(&mut self, number: u64) {
        self.open.remove(&number);
        self.freed.push(number);
    }

    fn page_key(&self, number: u64) -> Vec<u8> {
        let mut key = Vec::with_capacity(self.key.len() + 4);
        key.extend_from_slice(&self.key);
        put_varint(&mut key, number);
        key
    }

    fn table_key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        Key { time: NO_TIME, bytes, partition_length: self.key.len() }
    }

    /// Opens a page, unless that takes waiting.
    pub fn try_open(&mut self, number: u64) -> Result<bool, DecodeError> {
        let (key, table) = (self.page_key(number), self.table.as_ref().and_then(|table| table.try_lock().ok()));
        let value = table.and_then(|mut table| table.get_from_memory(self.table_key(&key), self.now));
        let page = value.map(|value| self.decode(value)).transpose()?;
        Ok(page.map(|page| self.keep_open(number, page)).is_some())
    }

    /// Opens these pages. One that has expired is empty.
    pub async fn open(&mut self, mut numbers: Vec<u64>) -> Result<(), Failure> {
        numbers.retain(|number| self.if_open(*number).is_none());
        let Some(table) = self.table.as_ref().filter(|_| !numbers.is_empty()) else { return Ok(()) };
        let keys: Vec<_> = numbers.iter().map(|&number| self.page_key(number)).collect();
        let keys: Vec<_> = keys.iter().map(|key| self.table_key(key)).collect();
        let values = table.lock().await.get_many(&keys, self.now).await?;
        for (number, value) in numbers.into_iter().zip(values) {
            let page = value.map(|value| self.decode(value)).transpose()?;
            self.keep_open(number, page.unwrap_or_default());
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.open_bytes > MOST_OPEN_BYTES
    }

    /// Writes the pages below the root that changed, and closes all of them.
    pub async fn close(&mut self) -> Result<(), Failure> {
        self.open_bytes = 0;
        let Some(table) = self.table.clone().filter(|_| self.open.len() + self.freed.len() > 0) else { return Ok(()) };
        let mut written: Vec<_> = self.freed.iter().map(|&number| (self.page_key(number), Vec::new())).collect();
        for (number, page) in std::mem::take(&mut self.open).into_iter().filter(|(_, page)| page.is_dirty) {
            written.push((self.page_key(number), page.into_encoded()));
            self.root.is_dirty |= self.now > 0;
        }
        self.freed.clear();
        let written: Vec<_> = written.iter().map(|(key, value)| (self.table_key(key), &value[..])).collect();
        table.lock().await.put_many(&written, self.now).await
    }

    /// Frees every page below the root, or else renews those that still hold anything.
    pub async fn walk(&mut self, number: u64, frees: bool) -> Result<(), Failure> {
        let count = if self.page(number).is_branch { self.page(number).len() } else { 0 };
        for index in (0..count).rev() {
            let child = self.page(number).child(index)?;
            self.open(vec![child]).await?;
            Box::pin(self.walk(child, frees)).await?;
            if self.is_full() {
                self.close().await?;
            }
            self.open([child, number].into_iter().filter(|page| *page != ROOT).collect()).await?;
            if frees || self.page(child).is_empty() {
                self.free(child);
                self.page(number).remove(index);
            }
        }
        let page = self.page(number);
        (page.is_dirty, page.is_branch) = (true, page.is_branch && !page.is_empty());
        Ok(())
    }

    pub async fn save(&mut self) -> Result<(), Failure> {
        self.close().await?;
        let exists = !self.root.is_empty() || !self.summary.is_empty();
        if !(self.root.is_dirty || exists && matches!(self.expiry, Expiry::Map(_))) {
            return Ok(());
        }
        if self.renewed_at < self.expiry.deadline(self.now) {
            self.walk(ROOT, false).await?;
            self.close().await?;
            self.renewed_at = self.now;
        }
        let mut value = Vec::new();
        if exists {
            [self.now, self.renewed_at, self.last_number].into_iter().for_each(|it| put_varint(&mut value, it));
            put_bytes(&mut value, &self.summary);
            self.root.encode(&mut value);
        }
        let Some(table) = &self.table else { return Ok(()) };
        table.lock().await.put(Key::new(&self.key), &value, self.now).await
    }
}
