use streamjob_api::{BottleneckCause, OperatorKind, OperatorLoad, WorkerLoad};

use super::describe;

/// A Kafka source that reads 1,000 rows a second.
fn topic(lag: u64, seconds: f64, growth: f64) -> OperatorLoad {
    let (lag, lag_seconds, arrivals, lag_growth) = (Some(lag), Some(seconds), Some(1000.0 + growth), Some(growth));
    OperatorLoad { lag, lag_seconds, arrivals, lag_growth, ..files(0.1, 0.0) }
}

fn behind() -> OperatorLoad {
    topic(60_000, 20.0, 2049.0)
}

fn files(busy: f64, blocked: f64) -> OperatorLoad {
    OperatorLoad { name: "in".into(), rows_in: 1000.0, busy, blocked, ..OperatorLoad::default() }
}

fn step(name: &str, busy: f64) -> OperatorLoad {
    OperatorLoad { kind: OperatorKind::Step, name: name.into(), rows_in: 1000.0, busy, ..OperatorLoad::default() }
}

fn join(busy: f64, rows_in: f64, keyed_rows: f64) -> OperatorLoad {
    OperatorLoad { rows_in, keyed_rows, ..step("join", busy) }
}

fn sink(busy: f64, blocked: f64) -> OperatorLoad {
    OperatorLoad { kind: OperatorKind::Sink, blocked, ..step("orders", busy) }
}

fn worker(operators: &[OperatorLoad]) -> WorkerLoad {
    let thread = operators.iter().filter(|it| it.kind == OperatorKind::Step).map(|it| it.busy).sum();
    WorkerLoad {
        seconds: 5.0,
        busy: operators.iter().map(|it| it.busy).fold(thread, f64::max),
        operators: operators.into(),
    }
}

#[track_caller]
fn check(workers: &[&[OperatorLoad]], cause: Option<BottleneckCause>, summary: &str) {
    let loads: Vec<_> = workers.iter().map(|operators| worker(operators)).collect();
    let load = describe(&Vec::from_iter(&loads), false);
    assert_eq!((&*load.summary, load.bottleneck.map(|it| it.cause)), (summary, cause));
}

#[test]
fn a_job_that_keeps_up_has_no_bottleneck() {
    let idle = OperatorLoad { rows_in: 0.0, ..topic(0, 0.0, 0.0) };
    for (operators, summary) in [
        ([idle, sink(0.0, 0.0)], "no rows are coming in"),
        ([topic(300, 0.4, 50.0), step("s", 0.9)], "keeping up with 1,000 rows/s: the worker is busy 90% of the time"),
        // Many small writes keep a sink waiting too.
        ([topic(0, 0.0, 0.0), sink(0.0, 0.95)], "keeping up with 1,000 rows/s: the worker is busy 10% of the time"),
        ([files(0.1, 0.2), step("s", 0.6)], "reading 1,000 rows/s: the worker is busy 60% of the time"),
    ] {
        check(&[&operators], None, summary);
    }
    let workers: [&[_]; 2] = [&[topic(0, 0.0, 0.0), step("s", 0.2)], &[topic(0, 0.0, 0.0), step("s", 0.4)]];
    check(&workers, None, "keeping up with 2,000 rows/s: the busiest worker is busy 40% of the time");
}

#[test]
fn the_sentence_begins_with_what_becomes_of_the_backlog() {
    for (source, start) in [
        (behind(), "falling behind by 2,000 rows/s"),
        (topic(9, 5.0, 1_250_001.0), "falling behind by 1,300,000 rows/s"),
        (topic(2500, 0.0, 500.0), "falling behind by 500 rows/s"),
        (topic(9, 5.0, -374.0), "catching up by 370 rows/s"),
        (topic(123_456, 5.0, 10.0), "behind by 120,000 rows"),
        (OperatorLoad { arrivals: None, lag_growth: None, ..topic(1, 5.0, 0.0) }, "behind by 1 row"),
        (files(0.1, 0.9), "limited to 1,000 rows/s"),
        (OperatorLoad { rows_in: 0.25, ..files(0.0, 1.0) }, "limited to 0.25 rows/s"),
    ] {
        let summary = format!("{start}: sink `orders` is blocked 92% of the time");
        check(&[&[source, step("s", 0.1), sink(0.05, 0.92)]], Some(BottleneckCause::Blocked), &summary);
    }
}

#[test]
fn the_part_with_the_least_time_to_spare_is_named() {
    for (operators, reason) in [
        ([behind(), step("a", 0.05), step("b", 0.9), sink(0.1, 0.6)], "step `b` is busy 90% of the time"),
        ([behind(), step("a", 0.1), step("b", 0.1), sink(0.7, 0.3)], "sink `orders` is busy 70% of the time"),
        (
            [OperatorLoad { busy: 0.99, ..behind() }, step("a", 0.1), step("b", 0.1), sink(0.1, 0.0)],
            "source `in` is busy 99% of the time",
        ),
        (
            [behind(), step("a", 0.3), step("b", 0.4), step("c", 0.28)],
            "worker 0 is busy 98% of the time, most of all with step `b` (40%)",
        ),
    ] {
        check(&[&operators], Some(BottleneckCause::Busy), &format!("falling behind by 2,000 rows/s: {reason}"));
    }
    let summary = "falling behind by 2,000 rows/s, although no source, step or sink is at its limit";
    check(&[&[behind(), step("a", 0.3), sink(0.1, 0.3)]], None, summary);
}

#[test]
fn skew_is_a_busy_worker_with_most_of_the_rows() {
    use BottleneckCause::{Busy, Skewed};
    for (first, second, cause, end) in [
        (
            join(0.1, 500.0, 100.0),
            join(0.95, 500.0, 900.0),
            Skewed,
            " on worker 1, which owns the keys of 90% of its rows",
        ),
        (join(0.95, 800.0, 500.0), join(0.2, 200.0, 500.0), Skewed, " on worker 0, which has 80% of its input"),
        // All workers aggregate, and one merges their few results.
        (join(0.95, 500.0, 40.0), join(0.9, 500.0, 0.0), Busy, ""),
        // One worker has less CPU.
        (join(0.95, 500.0, 500.0), join(0.2, 500.0, 500.0), Busy, ""),
    ] {
        let summary = format!("falling behind by 4,100 rows/s: step `join` is busy 95% of the time{end}");
        check(&[&[behind(), first], &[behind(), second]], Some(cause), &summary);
    }
}

#[test]
fn an_outage_is_not_taken_for_keeping_up_or_for_work() {
    let waiting_file = OperatorLoad { name: "files".into(), busy: 1.0, ..OperatorLoad::default() };
    for source in [OperatorLoad { rows_in: 0.0, ..topic(0, 0.0, 0.0) }, waiting_file] {
        let load = describe(&[&worker(&[source])], true);
        assert_eq!((&*load.summary, load.lag_seconds), ("reading 0 rows/s: it waits for an outage to end", None));
    }
}

#[test]
fn rates_are_summed_to_two_digits_and_shares_are_the_highest_workers() {
    let slow = OperatorLoad { rows_in: 0.02, rows_out: 0.01, ..sink(0.0, 0.0) };
    let first = worker(&[OperatorLoad { rows_in: 1234.5, rows_out: 20.2, ..files(0.1, 0.5) }, slow.clone()]);
    let second = worker(&[files(0.304, 0.2), slow]);
    let operators = describe(&[&first, &second], false).operators;
    let rates = operators.iter().map(|it| (&*it.name, it.rows_in, it.rows_out, it.busy_percent, it.blocked_percent));
    assert_eq!(Vec::from_iter(rates), [("in", 2200.0, 20.0, 30, 50), ("orders", 0.04, 0.02, 0, 0)]);
}
