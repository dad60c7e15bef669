//! How workers' loads reach the status.

use streamjob_api::{OperatorLoad, WorkerLoad};

use super::*;

fn report_lag(world: &mut World, index: u32, lag: u64) {
    let (rows_out, lag) = (lag as f64, Some(lag));
    let operators = vec![OperatorLoad { rows_out, lag, lag_seconds: Some(9.0), ..OperatorLoad::default() }];
    world.worker(index).report.as_mut().unwrap().load = Some(WorkerLoad { operators, ..WorkerLoad::default() });
}

#[test]
fn the_lag_of_the_last_checkpoint_stands_until_every_worker_reports_its_load() {
    let mut world = World::new(json!({}));
    world.worker(0).report.as_mut().unwrap().lag = Some(7);
    (0..2).for_each(|index| report_lag(&mut world, index, 100));
    world.wait(10);
    assert_eq!((world.job.status.lag, &world.job.status.load), (Some(7), &None));
    report_lag(&mut world, 2, 100);
    world.wait(10);
    assert_eq!(world.job.status.lag, Some(300));
    assert_eq!(world.job.status.load.as_ref().unwrap().lag_seconds, Some(9));

    world.edit(json!({"suspend": true}));
    assert_eq!((world.job.status.lag, &world.job.status.load), (None, &None));
}

#[test]
fn a_load_that_changes_each_second_is_written_once_in_ten() {
    let mut world = World::new(json!({}));
    let before = world.writes;
    for second in 1..=30 {
        (0..3).for_each(|index| report_lag(&mut world, index, second * 100));
        world.wait(1);
    }
    assert_eq!(world.writes - before, 3);
    assert!(world.job.status.load.as_ref().unwrap().operators[0].rows_out > 6000.0);
}
