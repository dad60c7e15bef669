use streamjob_api::{Duration, OperatorKind, OperatorLoad, WorkerLoad};

use super::{Scaled, Shortage, State, worker};

/// Workers that are this busy, each reading 1,000 rows/s of its share of `partitions`.
fn loads(busy: &[f64], partitions: u32, change: impl Fn(&mut OperatorLoad)) -> Vec<WorkerLoad> {
    let count = busy.len() as u32;
    let load = |(index, busy): (u32, &f64)| {
        let mut load = worker(*busy, 1000.0);
        load.operators[0].partitions = Some((partitions + count - 1 - index) / count);
        change(&mut load.operators[0]);
        load
    };
    (0..).zip(busy).map(load).collect()
}

fn steady(busy: &[f64], partitions: u32) -> Vec<WorkerLoad> {
    loads(busy, partitions, |_| {})
}

/// Records arrive `times` as fast as they are read, and each worker has a lag of 20 s.
fn behind(busy: &[f64], partitions: u32, times: f64) -> Vec<WorkerLoad> {
    loads(busy, partitions, |source| (source.arrivals, source.lag) = (Some(1000.0 * times), Some(20_000)))
}

fn without_lag(busy: &[f64], blocked: f64) -> Vec<WorkerLoad> {
    loads(busy, 1, |it| (it.arrivals, it.lag, it.partitions, it.blocked) = (None, None, None, blocked))
}

fn blocked(mut loads: Vec<WorkerLoad>, share: f64) -> Vec<WorkerLoad> {
    loads.iter_mut().for_each(|load| load.operators[1].blocked = share);
    loads
}

/// Adds a step that takes nearly all the time, and exchanges `keyed_rows` of its 1,000 rows/s.
fn with_step(mut loads: Vec<WorkerLoad>, keyed_rows: f64) -> Vec<WorkerLoad> {
    let step = OperatorLoad { kind: OperatorKind::Step, rows_in: 1000.0, keyed_rows, busy: 0.9, ..Default::default() };
    loads.iter_mut().for_each(|load| load.operators.push(step.clone()));
    loads
}

/// Adds a cheap aggregate, and after it a step that takes nearly all the time.
fn after_aggregate(mut loads: Vec<WorkerLoad>) -> Vec<WorkerLoad> {
    let step = OperatorLoad { kind: OperatorKind::Step, rows_in: 1000.0, keyed_rows: 10.0, ..Default::default() };
    loads.iter_mut().for_each(|load| load.operators.push(step.clone()));
    with_step(loads, 0.0)
}

#[test]
fn a_lasting_load_leads_to_one_decision_with_its_reason() {
    let backlog = |lag| loads(&[1.0; 2], 48, |source| (source.arrivals, source.lag) = (Some(500.0), Some(lag)));
    let mut last_to_catch_up = steady(&[1.0, 0.6, 0.6, 0.6], 48);
    last_to_catch_up[0].operators[0].arrivals = Some(600.0);
    let mut with_small_topic = behind(&[1.0], 12, 2.0);
    with_small_topic[0].operators.push(OperatorLoad {
        name: "small".into(),
        partitions: Some(1),
        ..Default::default()
    });
    let mut with_busy_partitions = steady(&[0.9, 0.04], 4);
    with_busy_partitions[1].operators[0].rows_in = 40.0;
    let idle = loads(&[0.01; 4], 48, |it| (it.rows_in, it.rows_out, it.arrivals) = (0.0, 0.0, Some(0.0)));
    // The loads, min and max, the number chosen, and a part of the only event.
    let cases = [
        (steady(&[0.7; 4], 48), (1, 16), 4, ""),
        (steady(&[0.84; 4], 48), (1, 16), 4, ""),
        (steady(&[0.55; 4], 48), (1, 16), 4, ""),
        (
            steady(&[0.9; 2], 48),
            (1, 16),
            3,
            "ScalingUp: from 2 to 3 workers: 2000 rows/s arrive, 2000 are read, 0 wait",
        ),
        (behind(&[1.0], 48, 10.0), (1, 32), 16, "ScalingUp: from 1 to 16"),
        (behind(&[1.0], 48, 10.0), (1, 8), 8, "ScalingUp"),
        // A backlog that is cleared within five minutes as it is, and one that is not.
        (backlog(100_000), (1, 16), 2, ""),
        (backlog(900_000), (1, 16), 8, "1800000 wait"),
        (last_to_catch_up, (1, 16), 4, ""),
        // Five workers would leave one with as many of 12 partitions as four do.
        (behind(&[1.0], 12, 3.2), (1, 16), 6, "ScalingUp"),
        (behind(&[1.0], 12, 3.2), (1, 5), 4, "ScalingUp"),
        (behind(&[1.0], 3, 10.0), (1, 16), 3, "ScalingUp"),
        (behind(&[1.0, 0.45], 3, 1.2), (1, 16), 3, "ScalingUp"),
        // Workers without a partition share a keyed step, unless it aggregates its rows where they are read.
        (with_step(behind(&[1.0], 1, 2.0), 1000.0), (1, 16), 3, "ScalingUp"),
        (with_step(behind(&[1.0], 12, 3.2), 1000.0), (1, 16), 6, "ScalingUp"),
        (with_step(behind(&[1.0], 1, 2.0), 10.0), (1, 16), 1, "LimitedByPartitions"),
        (after_aggregate(behind(&[1.0], 1, 2.0)), (1, 16), 3, "ScalingUp"),
        (with_small_topic, (1, 16), 3, "ScalingUp"),
        (behind(&[1.0; 4], 12, 2.0), (1, 5), 4, "it takes 6 to leave the busiest with fewer of the 12 partitions"),
        (behind(&[1.0; 4], 48, 2.0), (1, 4), 4, "LimitedByMax"),
        (behind(&[1.0; 32], 64, 2.0), (1, 32), 32, "at most 32 workers"),
        (behind(&[1.0; 3], 3, 2.0), (1, 16), 3, "LimitedByPartitions"),
        (blocked(behind(&[0.7; 4], 48, 2.0), 0.92), (1, 16), 4, "sink `out` is blocked 92% of the time"),
        (blocked(behind(&[1.0], 48, 2.0), 0.92), (1, 16), 3, "ScalingUp"),
        (behind(&[0.3; 4], 48, 4.0), (1, 16), 4, "WorkersNotBusy"),
        (behind(&[0.2, 0.2, 1.0, 0.2], 48, 2.0), (1, 16), 4, "worker 2 is 100% busy and the others 20%"),
        (steady(&[0.3; 4], 48), (1, 16), 2, "ScalingDown: from 4 to 2 workers, which would have been enough for 10m"),
        (steady(&[0.3; 4], 48), (3, 16), 3, "ScalingDown"),
        (steady(&[0.25; 12], 12), (1, 16), 6, "ScalingDown"),
        (steady(&[0.01; 12], 12), (5, 16), 5, "ScalingDown"),
        (steady(&[0.6, 0.05, 0.05, 0.05], 48), (1, 16), 3, "ScalingDown"),
        (idle, (1, 16), 1, "ScalingDown"),
        (behind(&[0.1; 4], 48, 1.0), (1, 16), 4, ""),
        (without_lag(&[1.0; 2], 0.0), (1, 16), 3, "from 2 to 3 workers: 2000 rows/s are read, and the busiest"),
        (without_lag(&[0.1; 4], 0.0), (1, 16), 1, "ScalingDown"),
        (blocked(without_lag(&[0.1; 4], 0.9), 0.9), (1, 16), 4, "LimitedBySink"),
        (blocked(behind(&[0.05; 4], 48, 2.0), 0.92), (1, 16), 4, "LimitedBySink"),
        // Each update leaves its source as two rows.
        (loads(&[0.9; 2], 48, |source| source.rows_out = 2000.0), (1, 16), 3, "2000 rows/s arrive, 2000 are read"),
        // Each record is followed by the marker of its transaction.
        (loads(&[0.65; 4], 48, |source| source.arrivals = Some(2000.0)), (1, 16), 4, ""),
        (with_busy_partitions, (1, 16), 4, "ScalingUp"),
    ];
    for (case, (loads, (min, max), chosen, event)) in cases.into_iter().enumerate() {
        let mut job = Scaled::new(loads.len() as u32, min, max);
        job.watch(2 * 3600, &loads);
        let is_told = if event.is_empty() {
            job.events.is_empty()
        } else {
            matches!(&job.events[..], [it] if it.contains(event))
        };
        assert!(job.chosen() == chosen && is_told, "case {case}: {} workers, {:?}", job.chosen(), job.events);
    }
}

#[test]
fn an_overload_must_last_half_a_minute_after_the_warm_up() {
    let (mut job, overload) = (Scaled::new(1, 1, 16), behind(&[1.0], 48, 2.0));
    for _ in 0..5 {
        job.watch(20, &overload);
        job.watch(0, &steady(&[0.6], 48));
    }
    job.running_since = job.now;
    job.watch(50, &overload);
    assert_eq!(job.chosen(), 1);
    job.watch(0, &behind(&[1.0], 48, 50.0));
    assert_eq!(job.chosen(), 3, "one odd look does not set the size");
}

#[test]
fn a_shorter_catch_up_time_takes_more_workers() {
    let chosen = [600, 300, 100].map(|seconds| {
        let mut job = Scaled::new(1, 1, 16);
        job.settings.catch_up_time = Some(Duration::from_secs(seconds));
        job.watch(60, &loads(&[1.0], 48, |source| (source.arrivals, source.lag) = (Some(500.0), Some(600_000))));
        job.chosen()
    });
    assert_eq!(chosen, [2, 3, 8]);
}

#[test]
fn workers_are_removed_after_the_delay_down_to_the_most_that_it_needed() {
    let (mut job, quiet) = (Scaled::new(8, 1, 16), steady(&[0.05; 8], 48));
    job.watch(590, &quiet);
    job.watch(0, &steady(&[0.7; 8], 48));
    job.watch(300, &quiet);
    job.watch(0, &steady(&[0.3; 8], 48));
    job.watch(270, &quiet);
    assert_eq!(job.chosen(), 8);
    job.watch(0, &quiet);
    assert_eq!(job.chosen(), 4);
}

#[test]
fn a_restart_an_edit_or_an_outage_starts_the_wait_anew() {
    for state in [State::NotRunning, State::Edited, State::Outage("down".into())] {
        let mut job = Scaled::new(1, 1, 16);
        job.watch(20, &behind(&[1.0], 48, 2.0));
        (0..100).for_each(|_| job.look(state.clone()));
        job.watch(20, &behind(&[1.0], 48, 2.0));
        assert_eq!((job.chosen(), job.events.len()), (1, usize::from(matches!(state, State::Outage(_)))));
    }
}

#[test]
fn an_increase_that_did_not_help_is_not_repeated_for_an_hour() {
    for (rows, helped) in [(340.0, false), (900.0, true)] {
        let mut job = Scaled::new(1, 1, 32);
        job.watch(30, &behind(&[1.0], 48, 2.0));
        job.rescale();
        let after = loads(&[1.0; 3], 48, |it| (it.rows_in, it.arrivals, it.lag) = (rows, Some(1500.0), Some(20_000)));
        job.watch(3500, &after);
        assert_eq!(job.reason(), if helped { "ScalingUp" } else { "IncreaseDidNotHelp" });
        job.watch(130, &after);
        assert!(job.chosen() > 3);
    }
}

#[test]
fn neither_one_good_look_nor_time_repeats_a_useless_increase_of_a_job_that_keeps_up() {
    let mut job = Scaled::new(2, 1, 32);
    job.watch(30, &steady(&[0.95; 2], 48));
    job.rescale();
    let at = |busy| loads(&[busy; 3], 48, |it| (it.rows_in, it.arrivals) = (666.0, Some(666.0)));
    for _ in 0..10 {
        job.watch(1800, &at(1.0));
        job.watch(0, &at(0.8));
        job.watch(1800, &at(1.0));
        job.watch(0, &loads(&[0.9; 3], 48, |_| {}));
    }
    assert_eq!((job.chosen(), job.reason()), (3, "IncreaseDidNotHelp"));
}

#[test]
fn an_obstacle_that_comes_and_goes_is_one_event_an_hour() {
    let mut job = Scaled::new(4, 1, 4);
    for _ in 0..100 {
        job.watch(40, &behind(&[1.0; 4], 48, 2.0));
        assert_eq!(job.reason(), "LimitedByMax");
        job.watch(0, &steady(&[0.7; 4], 48));
        assert_eq!(job.reason(), "KeepingUp");
    }
    assert_eq!(job.events.len(), 2);
}

#[test]
fn workers_that_cannot_start_are_given_up_down_to_an_even_number_that_fits() {
    for (room, min, chosen) in [(2, 1, 2), (3, 1, 3), (5, 1, 4), (12, 1, 6), (2, 5, 5), (2, 12, 12)] {
        let mut job = Scaled::new(2, 1, 16);
        job.watch(30, &behind(&[1.0; 2], 12, 4.0));
        job.settings.min = min;
        let state = State::Rescaling { since: job.now, shortage: Some(Shortage { room, cause: "no room".into() }) };
        (0..3).for_each(|_| job.look(state.clone()));
        assert_eq!(job.chosen(), 12);
        job.look(state);
        assert_eq!((job.chosen(), job.reason() == "WorkersCannotStart"), (chosen, chosen < 12));
    }
}

#[test]
fn each_failed_rescale_doubles_the_wait_for_the_next() {
    let shortage = Some(Shortage { room: 1, cause: "no room".into() });
    let cases = [
        (State::Rescaling { since: Default::default(), shortage }, [2, 4, 8, 16, 30, 30]),
        (State::RolledBack("it failed".into()), [60, 120, 240, 480, 960, 1440]),
    ];
    for (failure, minutes) in cases {
        let (mut job, overload) = (Scaled::new(1, 1, 16), behind(&[1.0], 48, 2.0));
        job.watch(30, &overload);
        let waits = [(); 6].map(|()| {
            job.look(failure.clone());
            let since = job.now;
            job.watch(100 * 3600, &overload);
            Duration::between(since, job.now).millis() / 60_000
        });
        assert_eq!(waits, minutes);
    }
}
