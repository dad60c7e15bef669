//! What the planner knows of the rows that a node produces.
//!
//! Lowering derives each node's [`Properties`] from those of its inputs. They decide which operations
//! may follow the node, and how a sink must write its rows.

use datafusion::arrow::datatypes::SchemaRef;
use streamjob_batch::Shape;

use crate::{plan::NodeId, state::lineage::Lineage, window::Closing};

/// The output of a node.
#[derive(Clone, Debug)]
pub struct Stream {
    pub node: NodeId,
    pub schema: SchemaRef,
    pub properties: Properties,
    /// One for each path by which rows get here. A UNION ALL and a join have those of all their inputs.
    pub lineages: Vec<Lineage>,
}

impl Stream {
    /// What a sink needs to know in order to write this stream.
    pub fn shape(&self) -> Shape {
        let updating_key = self.properties.change_key().map(|key| self.column_names(key));
        Shape { schema: self.schema.clone(), updating_key }
    }

    pub fn column_name(&self, column: usize) -> &str {
        self.schema.field(column).name()
    }

    pub fn column_names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.column_name(column).to_owned()).collect()
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.schema.fields().len()).collect()
    }
}

/// How a stream's rows relate to its earlier rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChangelogMode {
    /// Every row is final.
    #[default]
    AppendOnly,
    /// A row replaces the earlier one that has the same values in the stream's first key.
    Updating,
    /// Rows have weights: an update retracts the old row and inserts the new, in the same epoch.
    Retracting,
}

#[derive(Clone, Debug, Default)]
pub struct Properties {
    pub changelog: ChangelogMode,
    /// Sets of columns in which no two rows agree at the end of an epoch.
    pub keys: Vec<Vec<usize>>,
    /// Whether a value of the first key, once there, always has a row.
    pub keeps_keys: bool,
    /// Whether all changes of a key are on one worker, an update is two rows side by side, and a retraction has the
    /// read time of its insert.
    pub is_paired: bool,
    /// Whether every version of each key's row comes, in order. A temporal join needs that.
    pub has_versions: bool,
    /// The columns that the watermark applies to.
    pub event_times: Vec<usize>,
    /// The columns that hold `PROCTIME()`.
    pub processing_times: Vec<usize>,
    /// The columns that tell a row's window.
    pub windows: Vec<(usize, Closing)>,
}

impl Properties {
    pub fn new(changelog: ChangelogMode, keys: Vec<Vec<usize>>) -> Self {
        Self { changelog, keys, keeps_keys: changelog != ChangelogMode::Retracting, ..Self::default() }
    }

    pub fn appends(&self) -> bool {
        self.changelog == ChangelogMode::AppendOnly
    }

    pub fn retracts(&self) -> bool {
        self.changelog == ChangelogMode::Retracting
    }

    /// The columns that tell which row a change is about.
    pub fn change_key(&self) -> Option<&[usize]> {
        self.keys.first().filter(|_| !self.appends()).map(Vec::as_slice)
    }

    /// Whether no two rows agree in all of `columns`.
    pub fn is_unique(&self, columns: &[usize]) -> bool {
        self.keys.iter().any(|key| key.iter().all(|column| columns.contains(column)))
    }

    /// Whether rows never leave a group of those that agree in `columns`.
    pub fn keeps_groups(&self, columns: &[Option<usize>]) -> bool {
        let is_in_key =
            |column: &Option<usize>| column.zip(self.keys.first()).is_some_and(|(it, key)| key.contains(&it));
        self.appends() || self.keeps_keys && columns.iter().all(is_in_key)
    }

    /// The properties once each column is at its `position`, if anywhere. `key_position` may also find a column that
    /// was cast to a wider type.
    pub fn moved(&self, position: impl Fn(usize) -> Vec<usize>, key_position: impl Fn(usize) -> Option<usize>) -> Self {
        let key = |key: &Vec<usize>| key.iter().map(|&column| key_position(column)).collect::<Option<Vec<_>>>();
        let columns = |columns: &[usize]| columns.iter().flat_map(|&column| position(column)).collect();
        let windows = self.windows.iter();
        Self {
            keys: self.keys.iter().filter_map(key).collect(),
            keeps_keys: self.keeps_keys && self.keys.first().and_then(key).is_some(),
            event_times: columns(&self.event_times),
            processing_times: columns(&self.processing_times),
            windows: windows.flat_map(|&(it, closing)| position(it).into_iter().map(move |it| (it, closing))).collect(),
            ..*self
        }
    }

    /// The properties once `columns` more columns come before.
    pub fn shifted(&self, columns: usize) -> Self {
        self.moved(|column| vec![column + columns], |column| Some(column + columns))
    }

    /// These properties with the times and the windows of `input`, whose rows go on in the epoch in which they come.
    pub fn with_times(self, input: &Self) -> Self {
        let Self { event_times, processing_times, windows, .. } = input.clone();
        Self { event_times, processing_times, windows, ..self }
    }

    /// The times of rows that have waited until their window closed, as the column `by` told.
    pub fn once_closed(&self, by: (usize, Closing)) -> Self {
        let windows = if by.1.is_exact() { self.windows.clone() } else { vec![by] };
        let is_window = |column: &usize| windows.iter().any(|(window, _)| window == column);
        let event_times = self.event_times.iter().copied().filter(is_window).collect();
        Self { event_times, windows, processing_times: self.processing_times.clone(), ..Self::default() }
    }
}
