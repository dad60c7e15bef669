//! Lowers ROW_NUMBER, RANK and DENSE_RANK with a bound: top-N and deduplication.

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchemaRef, Result},
    logical_expr::{Expr, expr::WindowFunction, lit},
};

use super::{
    builder::{Builder, Relation},
    calls::order_words,
    inspect::{column_at, unchanged},
    keyed::{Layout, Operation, Outcome, Side, window_in},
    over::{self, ranking},
    rows,
    time::{event_time, is_processing_time, require_order},
};
use crate::{
    keyed::{KeyedKind, Ranking, TopN},
    stream::{ChangelogMode, Properties},
};

/// The rows of `input` whose rank by `call` is at most `bound`, with that rank as the last of `columns`.
pub fn top(
    builder: &mut Builder,
    input: &Relation,
    call: &WindowFunction,
    bound: u64,
    columns: DFSchemaRef,
) -> Result<Relation> {
    let input = rows::retracting(builder, input)?;
    let (ranking, own) = (ranking(call).unwrap_or(Ranking::RowNumber), input.properties());
    let (partition, mut order) = (&call.params.partition_by, call.params.order_by.as_slice());
    over::refuse_clock(call, &input)?;
    let window = window_in(partition, &input);
    let is_numbered = ranking == Ranking::RowNumber && own.appends();
    let is_deduplication = is_numbered && bound == 1 && window.is_none() && order.len() == 1;
    let by_event_time = order.first().is_some_and(|first| event_time(&input, &first.expr).is_some());
    let definition = Expr::from(call.clone());
    if is_deduplication && by_event_time && order[0].asc {
        let numbered = over::over(builder, &input, &[definition], columns.clone())?;
        let rank = column_at(&columns, input.width());
        return rows::filter(builder, &numbered, &rank.eq(lit(1_u64)));
    }
    let by_arrival =
        is_numbered && (order.is_empty() || order.len() == 1 && is_processing_time(&input, &order[0].expr));
    let prefers_newest = (by_arrival || by_event_time && bound == 1) && order.len() == 1 && !order[0].asc;
    if by_arrival {
        order = &[];
        require_order(builder, &input);
    }

    let mut side = Side::new(&input, partition.clone(), builder.ttl);
    window.into_iter().for_each(|by| side.close_by(by));
    let order = side.sort_keys(order);
    let groups: Vec<_> = partition.iter().map(|key| unchanged(key, &input.columns)).collect();
    let key = groups.iter().copied().collect::<Option<Vec<_>>>().filter(|_| ranking == Ranking::RowNumber);
    let key = key.map(|key| key.into_iter().chain((bound > 1).then_some(input.width())).collect::<Vec<_>>());
    let keys: Vec<_> = key.iter().chain(&own.keys).cloned().collect();
    let words = format!(
        "top {bound} by {}{}{}",
        call.fun.name(),
        order_words(&order),
        if prefers_newest { " newest" } else { "" }
    );
    let (kind, properties) = match window {
        None if by_arrival && !prefers_newest => {
            (KeyedKind::FirstRows(bound), Properties::new(ChangelogMode::AppendOnly, keys).with_times(own))
        }
        None if is_numbered && bound == 1 && key.is_some() => {
            let updating =
                Properties { has_versions: prefers_newest, ..Properties::new(ChangelogMode::Updating, keys) };
            let properties = Properties { windows: Vec::new(), ..updating.with_times(own) };
            (KeyedKind::BestRow { order, is_versions: prefers_newest }, properties)
        }
        _ => {
            let keeps_keys = key.is_some() && own.keeps_groups(&groups);
            let properties = match window {
                Some(by) => Properties { keys, ..own.once_closed(by) },
                None => Properties { keeps_keys, ..Properties::new(ChangelogMode::Retracting, keys) },
            };
            (KeyedKind::TopN(TopN { ranking, order, bound, shows_rank: true, prefers_newest }), properties)
        }
    };
    let layout = Layout::new(builder, vec![side], vec![DataType::Int64])?;
    let mut outcome = Outcome::extending(&input, &layout, std::slice::from_ref(&definition), columns, properties);
    let kept = definition.lt_eq(lit(bound));
    outcome.lineages = outcome.lineages.iter().map(|lineage| lineage.filter(&kept, &input.columns)).collect();
    layout.finish(builder, Operation::new(kind, words, window.is_some()), outcome)
}
