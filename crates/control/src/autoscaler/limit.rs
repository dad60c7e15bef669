//! Why more workers would not help a job that needs to go faster.

use streamjob_api::OperatorKind;

use super::{
    demand::{BLOCKED, Demand, OVERLOADED, percent},
    history::Increase,
    partitions::Partitions,
    reason::Reason,
};

/// If no worker is as busy as this, the job waits for something else.
const BUSY: f64 = 0.6;
/// One worker is the limit if the others do less than this share of what their partitions would suggest.
const SKEWED: f64 = 0.5;
/// An increase has helped if it brought this share of the gain that its workers should bring.
const HELPED: f64 = 0.25;

/// The reason, and its cause and way out in words.
pub type Limit = (Reason, String);

pub fn limit(demand: &Demand, last: Option<Increase>) -> Option<Limit> {
    outside_limit(demand)
        .or_else(|| hot_key(demand))
        .or_else(|| no_gain(demand, last?))
        .or_else(|| no_higher_number(demand))
}

/// What holds back a job whose workers have time to spare.
pub fn outside_limit(demand: &Demand) -> Option<Limit> {
    sink(demand).or_else(|| not_busy(demand))
}

fn sink(demand: &Demand) -> Option<Limit> {
    let operators = demand.loads.iter().flat_map(|load| &load.operators);
    let sinks = operators.filter(|operator| operator.kind == OperatorKind::Sink);
    let sink = sinks.max_by(|a, b| a.blocked.total_cmp(&b.blocked))?;
    // A sink may always have a write under way and yet keep up with workers that have no time left.
    (sink.blocked >= BLOCKED && demand.busiest < OVERLOADED).then(|| {
        let (name, blocked) = (&sink.name, percent(sink.blocked));
        (Reason::LimitedBySink, format!("sink `{name}` is blocked {blocked} of the time. Speed up its destination"))
    })
}

fn not_busy(demand: &Demand) -> Option<Limit> {
    let why = "the workers have time to spare, so something else holds the job back. See status.load";
    (demand.busiest < BUSY).then(|| (Reason::WorkersNotBusy, why.into()))
}

fn hot_key(demand: &Demand) -> Option<Limit> {
    let others = demand.work - demand.busiest;
    let expected = demand.busiest * (demand.partitions.worth(demand.workers()) - 1.0);
    let index = demand.loads.iter().position(|load| load.busy == demand.busiest)?;
    (others < SKEWED * expected && !demand.has_busy_partitions(demand.loads[index])).then(|| {
        let mean = percent(others / f64::from(demand.workers() - 1));
        let why = format!(
            "worker {index} is {} busy and the others {mean}, as with one hot key or partition. \
             Spread the keys, or give each worker more CPU",
            percent(demand.busiest)
        );
        (Reason::LimitedByHotKey, why)
    })
}

fn no_gain(demand: &Demand, Increase { from, capacity, .. }: Increase) -> Option<Limit> {
    let (workers, now) = (demand.workers(), demand.capacity());
    let expected = demand.partitions.worth(workers) / demand.partitions.worth(from) - 1.0;
    (workers > from && now < capacity as f64 * (1.0 + HELPED * expected)).then(|| {
        let why = format!(
            "the last increase did not help: {from} could read {capacity} rows/s, and {workers} can read {now:.0}. \
             Look for something that they share, such as a node's CPUs or a service that they call"
        );
        (Reason::IncreaseDidNotHelp, why)
    })
}

fn no_higher_number(demand: &Demand) -> Option<Limit> {
    let (workers, max) = (demand.workers(), demand.settings.max);
    if demand.more() > workers {
        return None;
    }
    let Partitions { count, is_limit } = demand.partitions;
    Some(match demand.partitions.even(workers + 1..=32).next() {
        _ if is_limit && count <= workers => {
            let why = format!(
                "no more than {count} can read the source. Give each more CPU, or give a Kafka topic more partitions"
            );
            (Reason::LimitedByPartitions, why)
        }
        Some(next) if workers < max => {
            let why = format!(
                "it takes {next} to leave the busiest with fewer of the {count} partitions. Raise autoscaling.max from {max}"
            );
            (Reason::LimitedByMax, why)
        }
        Some(_) => (Reason::LimitedByMax, format!("autoscaling.max is {max}. Raise it")),
        None => (Reason::LimitedByMax, "a pipeline has at most 32 workers. Give each more CPU".into()),
    })
}
