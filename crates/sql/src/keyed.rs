//! The operations that keep a sorted map for each key: joins, rankings, OVER, sessions and most aggregates.
//!
//! Each input has the key's columns first, then its arguments, such as what is summed or sorted by, and then the
//! columns that are handed on. The result has the key, each input's other columns, and the operation's own results.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DataType, SchemaRef},
    physical_expr::PhysicalExpr,
};
use streamjob_api::Duration;

#[derive(Clone, Debug)]
pub struct Keyed {
    pub kind: KeyedKind,
    pub inputs: Vec<KeyedInput>,
    pub key_columns: usize,
    /// Whether the key's last column is a window's closing time. The key ends once the watermark has passed that.
    pub closes: bool,
    /// Whether an update goes out with the retraction of the old row.
    pub retracts: bool,
    pub schema: SchemaRef,
}

#[derive(Clone, Debug)]
pub struct KeyedInput {
    pub arguments: usize,
    /// For each column after the key. State leaves out the others, which nothing reads, and they come out as nulls.
    pub is_kept: Vec<bool>,
    pub retracts: bool,
    pub ttl: Option<Duration>,
}

#[derive(Clone, Debug)]
pub enum KeyedKind {
    Aggregate(Vec<Call>),
    Join(Join),
    /// A semi, anti or mark join whose one further condition is that the left argument lies beyond the right one.
    ThresholdJoin {
        kind: JoinKind,
        is_above: bool,
        is_strict: bool,
        null_matches: Vec<bool>,
    },
    /// Joins a left row to the version that the right one had at its time. Each input's argument is its time.
    TemporalJoin {
        is_outer: bool,
    },
    /// INTERSECT or EXCEPT. The key is the whole row.
    SetOperation {
        is_except: bool,
        is_all: bool,
    },
    TopN(TopN),
    /// Hands on the first rows of each key as they arrive, up to this many. Its result is their number.
    FirstRows(u64),
    /// Keeps the first row in `order`, of rows that only append.
    BestRow {
        order: Vec<SortKey>,
        /// Every row that takes the lead is a version that goes out, and a later row wins a tie.
        is_versions: bool,
    },
    Over(Over),
    /// Gives each row the start, the end and the time of its session. The argument is the row's time.
    Session {
        gap: i64,
    },
    /// Gives a retraction the argument that its insert had, where computing that again would give another value.
    Recall,
}

impl KeyedKind {
    /// Whether the key's columns are set in the result.
    pub fn emits_key(&self) -> bool {
        matches!(self, Self::Aggregate(_) | Self::SetOperation { .. } | Self::Recall)
    }

    /// Of how many inputs the other columns are.
    pub fn emitted_inputs(&self) -> usize {
        match self {
            Self::Aggregate(_) | Self::SetOperation { .. } => 0,
            Self::Join(Join { kind: JoinKind::Inner | JoinKind::Left | JoinKind::Full, .. })
            | Self::TemporalJoin { .. } => 2,
            _ => 1,
        }
    }

    /// How many sorted maps a key has.
    pub fn maps(&self) -> usize {
        match self {
            Self::Join(_) | Self::ThresholdJoin { .. } | Self::TemporalJoin { .. } | Self::Over(_) => 2,
            _ => 1,
        }
    }
}

impl Keyed {
    /// Whether it waits for the watermark, and so has a table of timers after those of its maps.
    pub fn has_timers(&self) -> bool {
        match &self.kind {
            KeyedKind::TemporalJoin { .. } | KeyedKind::Session { .. } => true,
            KeyedKind::Join(Join { timing: JoinTiming::Interval { .. }, .. }) => true,
            KeyedKind::Over(over) => over.is_in_time,
            _ => self.closes,
        }
    }

    /// The time to live of a key's first or second map. Rows that wait for the watermark never expire.
    pub fn ttl(&self, map: usize) -> Option<Duration> {
        match self.kind {
            KeyedKind::Over(_) if map == 1 => None,
            _ => self.inputs[map].ttl,
        }
    }
}

/// An argument to sort by.
#[derive(Clone, Copy, Debug)]
pub struct SortKey {
    pub argument: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub timing: JoinTiming,
    /// For each column of the key, whether a null equals a null.
    pub null_matches: Vec<bool>,
    /// What a pair of rows must meet beside having one key, over the result's columns.
    pub condition: Option<Arc<dyn PhysicalExpr>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
    /// Each left row, with whether it has a match as the result.
    Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinTiming {
    /// Rows match whenever they come.
    Any,
    /// Each input's argument is its time, and the left one less the right one is within these microseconds.
    Interval { least: i64, most: i64 },
    /// A left row meets the right rows that there are when it comes, and is not kept.
    Present,
}

#[derive(Clone, Debug)]
pub struct TopN {
    pub ranking: Ranking,
    pub order: Vec<SortKey>,
    /// The highest rank that is kept.
    pub bound: u64,
    /// If nothing reads the rank, a row that only moves up or down does not go out again.
    pub shows_rank: bool,
    /// Of rows that tie, whether the one that came last is first.
    pub prefers_newest: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}

#[derive(Clone, Debug)]
pub struct Over {
    pub order: Vec<SortKey>,
    /// Whether it is sorted by a time that has a watermark first. Then each row goes out once, when it is final.
    pub is_in_time: bool,
    pub calls: Vec<OverCall>,
}

#[derive(Clone, Debug)]
pub enum OverCall {
    Aggregate(Call, Frame),
    Rank(Ranking),
    /// The `argument` of the row that is `offset` rows later, or else this row's argument `default`.
    Shift {
        argument: usize,
        default: usize,
        offset: i64,
    },
}

/// The rows up to the current one.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// Whether it goes by the value that is sorted by, and so holds all the rows that tie with the current one.
    pub is_range: bool,
    /// How far back it reaches, if not to the first row.
    pub preceding: Option<i64>,
}

/// An aggregate.
#[derive(Clone, Debug)]
pub struct Call {
    pub function: CallFunction,
    pub argument: usize,
    /// The argument that must be true for a row to count.
    pub filter: Option<usize>,
    pub order: Vec<SortKey>,
    pub is_distinct: bool,
    pub skips_nulls: bool,
    pub input_type: DataType,
    pub result_type: DataType,
    /// For messages.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CallFunction {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
    Array,
    /// Holds the separator.
    Text(String),
    Variance {
        is_sample: bool,
        is_root: bool,
    },
    ApproximateDistinct,
    Percentile {
        fraction: f64,
        is_approximate: bool,
    },
}
