//! Lowers a join of two streams.

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchemaRef, Result},
    logical_expr::{Expr, Operator, lit, utils::conjunction},
};
use streamjob_api::Duration;

use super::{
    builder::{Builder, Relation},
    condition::{self, Comparison},
    inspect::{all_columns, column_at, unchanged, widened},
    keyed::{Layout, Operation, Outcome, Side, closing_time},
    rows,
    time::{CLOCK_PERIOD, watermarked},
};
use crate::{
    expr::{compile::compile, describe::describe},
    keyed::{Join, JoinKind, JoinTiming, KeyedKind},
    state::lineage::Lineage,
    stream::{ChangelogMode, Properties},
    window::Closing,
};

/// A stream keeps no more unique keys than this, since each join multiplies them.
const MAX_KEYS: usize = 8;

pub struct JoinSpec {
    pub kind: JoinKind,
    pub conditions: Vec<Expr>,
    pub ttls: [Option<Duration>; 2],
    /// The left columns, and then the right ones or the mark, if it has those.
    pub columns: DFSchemaRef,
}

impl JoinSpec {
    fn has_right(&self) -> bool {
        matches!(self.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full)
    }

    /// Whether the left and the right rows are in the result, and never as nulls.
    fn preserves(&self) -> [bool; 2] {
        [self.kind != JoinKind::Full, self.kind == JoinKind::Inner]
    }

    pub fn outcome(&self, inputs: [&Relation; 2], layout: &Layout, properties: Properties) -> Result<Outcome> {
        let right = if self.has_right() { layout.rows(1) } else { layout.results() };
        let both = inputs[0].columns.join(&inputs[1].columns)?;
        let condition =
            conjunction([lit(name(self.kind))].into_iter().chain(self.conditions.clone())).unwrap_or_default();
        let lineages = Lineage::joined(&inputs[0].stream.lineages, &inputs[1].stream.lineages);
        let defined = [all_columns(&inputs[0].columns), vec![condition.clone()]].concat();
        let lineages = lineages.iter().map(|it| it.filter(&condition, &both));
        let lineages = lineages
            .map(|it| if self.has_right() { it } else { it.project(&defined[..self.columns.fields().len()], &both) });
        Ok(Outcome {
            exprs: [layout.rows(0), right].concat(),
            columns: self.columns.clone(),
            properties,
            lineages: lineages.collect(),
        })
    }
}

fn name(kind: JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "inner join",
        JoinKind::Left => "left join",
        JoinKind::Full => "full join",
        JoinKind::Semi => "semi join",
        JoinKind::Anti => "anti join",
        JoinKind::Mark => "mark join",
    }
}

/// With `is_present`, a left row meets only the right rows that there are when it comes.
pub fn join(builder: &mut Builder, inputs: [&Relation; 2], spec: &JoinSpec, is_present: bool) -> Result<Relation> {
    let mut inputs = [rows::retracting(builder, inputs[0])?, rows::retracting(builder, inputs[1])?];
    let appends = inputs.iter().all(|input| input.properties().appends());
    let (mut keys, mut rest) = condition::keys(spec.conditions.clone(), [&inputs[0].columns, &inputs[1].columns]);
    let unique = unique_keys(&inputs, &keys, spec);
    let window = window_key(&inputs, &keys).filter(|_| appends && !is_present);
    let (mut timing, mut arguments) = (JoinTiming::Any, [Vec::new(), Vec::new()]);
    let times = match window {
        _ if is_present => {
            timing = JoinTiming::Present;
            [inputs[0].properties().clone(), Properties::default()]
        }
        Some(by) => {
            let closing =
                |side: usize| closing_time(column_at(&inputs[side].columns, by[side].0), vec![by[0].1, by[1].1]);
            keys.push(Comparison { sides: [closing(0), closing(1)], op: Operator::Eq });
            let is_alike = close_alike(by);
            [0, 1].map(
                |side| if is_alike { inputs[side].properties().once_closed(by[side]) } else { Properties::default() },
            )
        }
        None if appends && let Some(found) = interval(builder, &mut inputs, &spec.conditions)? => {
            (keys, rest) = condition::keys(found.rest, [&inputs[0].columns, &inputs[1].columns]);
            timing = found.timing;
            arguments = [0, 1].map(|side| vec![column_at(&inputs[side].columns, found.columns[side])]);
            found.columns.map(|column| Properties { event_times: vec![column], ..Properties::default() })
        }
        None => Default::default(),
    };
    let is_final = window.is_some() || timing != JoinTiming::Any;
    let only_adds = appends && matches!(spec.kind, JoinKind::Inner | JoinKind::Semi);
    let mut properties = Properties::new(
        if is_final || only_adds { ChangelogMode::AppendOnly } else { ChangelogMode::Retracting },
        unique,
    );
    let is_left_unique = properties.keys.first() == inputs[0].properties().keys.first() && !properties.keys.is_empty();
    properties.keeps_keys |= is_left_unique && inputs[0].properties().keeps_keys && spec.kind == JoinKind::Left;
    for side in (0..2).filter(|&side| spec.preserves()[side]) {
        let processing_times = inputs[side].properties().processing_times.clone();
        let own = Properties { processing_times, ..times[side].clone() }.shifted(side * inputs[0].width());
        properties.event_times.extend(own.event_times);
        properties.processing_times.extend(own.processing_times);
        properties.windows.extend(own.windows);
    }

    let columns = [&*inputs[0].columns, &*inputs[1].columns];
    let threshold = rest.first().and_then(|only| Comparison::of(only, columns)).filter(|comparison| {
        let is_order = matches!(comparison.op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq);
        is_order && rest.len() == 1 && !is_final && !spec.has_right()
    });
    if let Some(threshold) = &threshold {
        (arguments, rest) = (threshold.sides.clone().map(|side| vec![side]), Vec::new());
    }
    let sides = arguments.into_iter().enumerate().map(|(side, arguments)| {
        let ttl = spec.ttls[side].filter(|_| !is_final || is_present && side == 1);
        Side { arguments, ..Side::new(&inputs[side], keys.iter().map(|key| key.sides[side].clone()).collect(), ttl) }
    });
    let layout = Layout::new(
        builder,
        sides.collect(),
        Vec::from_iter((spec.kind == JoinKind::Mark).then_some(DataType::Boolean)),
    )?;

    let null_matches: Vec<_> = keys.iter().map(|key| key.op == Operator::IsNotDistinctFrom).collect();
    let mut words = name(spec.kind).to_owned();
    words.extend(null_matches.iter().enumerate().filter(|it| *it.1).map(|(at, _)| format!(" with nulls in key {at}")));
    match timing {
        JoinTiming::Any => {}
        JoinTiming::Present => words += " with present rows",
        JoinTiming::Interval { least, most } => words += &format!(" within {least}us to {most}us"),
    }
    // Only the counts of matches, and what is retracted, depend on the further conditions.
    let described = rest.iter().cloned().chain(threshold.clone().map(Comparison::expr));
    words.extend(
        described.filter(|_| !appends || spec.kind != JoinKind::Inner).map(|it| format!(" if {}", describe(&it))),
    );
    let condition = conjunction(rest).map(|condition| layout.translate(condition)).transpose()?;
    let kind = match threshold.map(|it| it.op) {
        Some(op) => {
            let (is_above, is_strict) =
                (matches!(op, Operator::Gt | Operator::GtEq), matches!(op, Operator::Gt | Operator::Lt));
            KeyedKind::ThresholdJoin { kind: spec.kind, is_above, is_strict, null_matches }
        }
        None => {
            let condition = condition.as_ref().map(|it| compile(it, &layout.columns, builder.catalog)).transpose()?;
            KeyedKind::Join(Join { kind: spec.kind, timing, null_matches, condition })
        }
    };
    let outcome = spec.outcome([&inputs[0], &inputs[1]], &layout, properties)?;
    layout.finish(builder, Operation { kind, words, closes: window.is_some(), condition }, outcome)
}

/// The columns of a key that tell the window of the rows on both sides.
fn window_key(inputs: &[Relation; 2], keys: &[Comparison]) -> Option<[(usize, Closing); 2]> {
    let window = |key: &Comparison, side: usize| {
        let column = unchanged(&key.sides[side], &inputs[side].columns)?;
        inputs[side].properties().windows.iter().find(|window| window.0 == column).copied()
    };
    let found = keys.iter().filter_map(|key| Some([window(key, 0)?, window(key, 1)?]));
    found.min_by_key(|sides| (sides.iter().filter(|side| !side.1.is_exact()).count(), !close_alike(*sides)))
}

/// Whether equal values in the two columns mean windows that close at the same time.
fn close_alike([left, right]: [(usize, Closing); 2]) -> bool {
    left.1.time(0) == right.1.time(0)
}

struct Interval {
    timing: JoinTiming,
    /// Each input's time.
    columns: [usize; 2],
    rest: Vec<Expr>,
}

/// If `conditions` keep two times near each other, gives `inputs` a watermark for those.
fn interval(builder: &mut Builder, inputs: &mut [Relation; 2], conditions: &[Expr]) -> Result<Option<Interval>> {
    let both = inputs[0].columns.join(&inputs[1].columns)?;
    let [left, right] = [0, 1].map(|side| inputs[side].properties().clone());
    for (left, right) in [(left.event_times, right.event_times), (left.processing_times, right.processing_times)] {
        for columns in left.iter().flat_map(|&left| right.iter().map(move |&right| [left, right])) {
            let times = [0, 1].map(|side| column_at(&inputs[side].columns, columns[side]));
            let Some((least, most, rest)) =
                condition::interval(conditions, [&times[0], &times[1]], &both, builder.catalog)
            else {
                continue;
            };
            for (input, time) in inputs.iter_mut().zip(&times) {
                *input = watermarked(builder, input, time, CLOCK_PERIOD)?.map_or(input.clone(), |timed| timed.0);
            }
            return Ok(Some(Interval { timing: JoinTiming::Interval { least, most }, columns, rest }));
        }
    }
    Ok(None)
}

fn unique_keys(inputs: &[Relation; 2], keys: &[Comparison], spec: &JoinSpec) -> Vec<Vec<usize>> {
    let (left, right) = (inputs[0].properties(), inputs[1].properties().shifted(inputs[0].width()));
    let equal = |side: usize| {
        keys.iter().map(move |key| Some(side * inputs[0].width() + widened(&key.sides[side], &inputs[side].columns)?))
    };
    let is_unique = |of: &Properties, side| of.is_unique(&equal(side).flatten().collect::<Vec<_>>());
    let mut found = Vec::new();
    if !spec.has_right() || spec.kind != JoinKind::Full && is_unique(&right, 1) {
        found.extend(left.keys.clone());
    }
    if spec.kind == JoinKind::Inner && is_unique(left, 0) {
        found.extend(right.keys.clone());
    }
    if matches!(spec.kind, JoinKind::Inner | JoinKind::Left) {
        found.extend(left.keys.iter().flat_map(|left| right.keys.iter().map(move |right| [&left[..], right].concat())));
    }
    // In an inner join, either of two equal columns may be the one that is selected.
    let pairs: Vec<_> = equal(0).zip(equal(1)).filter_map(|(left, right)| left.zip(right)).collect();
    let twin =
        |column: &usize| pairs.iter().find_map(|&(a, b)| (a == *column).then_some(b).or((b == *column).then_some(a)));
    let twins = found.iter().map(|key: &Vec<usize>| key.iter().map(|column| twin(column).unwrap_or(*column)).collect());
    let twins: Vec<Vec<_>> = twins.filter(|_| spec.kind == JoinKind::Inner).collect();
    found.into_iter().chain(twins).take(MAX_KEYS).collect()
}
