//! Simulated days. With `--nocapture` they print the figures of docs/autoscaling.md.

use std::{collections::BTreeSet, f64::consts::TAU};

use streamjob_api::{AutoscalingStatus, WorkerLoad};

use super::{
    LOOK, Scaled, State,
    model::{Model, WORKER_RATE, Weather},
};

pub const MAX: u32 = 24;
const SEEDS: u64 = 10;
const STEP_HOURS: f64 = LOOK.millis() as f64 / 3_600_000.0;
const MINUTE: f64 = 1.0 / 60.0;
/// An increase this soon after a decrease is flapping.
const FLAP: f64 = 30.0 * MINUTE;

/// The autoscaler, and whatever carries out its choices.
pub trait Controller {
    /// Shows it one step of the job, and returns its status once any rescale is done.
    fn step(&mut self, loads: Vec<WorkerLoad>, is_outage: bool) -> AutoscalingStatus;
}

impl Controller for Scaled {
    fn step(&mut self, loads: Vec<WorkerLoad>, is_outage: bool) -> AutoscalingStatus {
        self.look(match is_outage {
            true => State::Outage("the sink is down".into()),
            false => State::Running { since: self.running_since, loads: Some(loads.iter().collect()) },
        });
        self.rescale();
        self.status.clone().unwrap()
    }
}

pub struct Day {
    pub name: &'static str,
    /// At an hour of the day.
    weather: fn(f64) -> Weather,
    /// The hours in which more workers would not help, and the reason that must then be given.
    limited: Option<(f64, f64, &'static str)>,
    most_rescales: usize,
    /// The longest time for which a backlog may last, beyond those hours.
    catch_up_minutes: f64,
}

const fn calm(arriving: f64) -> Weather {
    Weather { arriving, sink_rate: 100_000.0, hot_share: 0.0 }
}

fn during(hour: f64, from: f64, to: f64, then: Weather, otherwise: Weather) -> Weather {
    if (from..to).contains(&hour) { then } else { otherwise }
}

/// The default `catchUpTime`, and two minutes to notice and to rescale.
const IN_TIME: f64 = 7.0;

pub const DAYS: [Day; 6] = [
    Day {
        name: "a daily wave",
        weather: |hour| calm(5500.0 - 4500.0 * (TAU * hour / 24.0).cos()),
        limited: None,
        most_rescales: 20,
        catch_up_minutes: 1.0,
    },
    Day {
        name: "a tenfold step",
        weather: |hour| during(hour, 8.0, 16.0, calm(10_000.0), calm(1000.0)),
        limited: None,
        most_rescales: 5,
        catch_up_minutes: IN_TIME,
    },
    Day {
        name: "a spike",
        weather: |hour| during(hour, 12.0, 12.0 + 3.0 * MINUTE, calm(20_000.0), calm(2000.0)),
        limited: None,
        most_rescales: 5,
        catch_up_minutes: IN_TIME,
    },
    Day {
        name: "a slow sink",
        weather: |hour| during(hour, 10.0, 11.0, Weather { sink_rate: 1500.0, ..calm(2400.0) }, calm(2400.0)),
        limited: Some((10.0, 11.0, "LimitedBySink")),
        most_rescales: 5,
        catch_up_minutes: IN_TIME,
    },
    Day {
        name: "a hot key",
        weather: |hour| during(hour, 10.0, 11.0, Weather { hot_share: 0.5, ..calm(2400.0) }, calm(2400.0)),
        limited: Some((10.0, 11.0, "LimitedByHotKey")),
        most_rescales: 5,
        catch_up_minutes: IN_TIME,
    },
    Day {
        name: "an outage",
        weather: |hour| during(hour, 10.0, 10.5, Weather { sink_rate: 0.0, ..calm(2400.0) }, calm(2400.0)),
        limited: Some((10.0, 10.5, "LimitedByOutage")),
        most_rescales: 5,
        catch_up_minutes: IN_TIME,
    },
];

#[derive(Debug, Default)]
pub struct Outcome {
    /// Worker-hours, as a multiple of the ideal.
    pub cost: f64,
    /// The hour, and the numbers of workers before and after.
    pub rescales: Vec<(f64, u32, u32)>,
    pub backlog_minutes: f64,
}

impl Day {
    /// The fewest workers that are at most 70% busy, if they shared the input perfectly and rescaled in no time.
    pub fn ideal(&self, hour: f64) -> u32 {
        ((self.weather)(hour).arriving / (0.7 * WORKER_RATE)).ceil() as u32
    }

    /// Runs these hours with a job that has the ideal number of workers at first, and checks what must always hold.
    pub fn run(&self, seed: u64, (start, end): (f64, f64), controller: &mut dyn Controller) -> Outcome {
        let mut workers = self.ideal(start);
        let (mut model, mut outcome) = (Model::new(seed, workers), Outcome::default());
        let (mut used, mut ideal, mut behind, mut reasons) = (0, 0, 0.0, BTreeSet::new());
        let is_limited = |hour| self.limited.is_some_and(|(from, to, _)| (from..to).contains(&hour));
        for hour in (0..).map(|step| start + f64::from(step) * STEP_HOURS).take_while(|hour| *hour < end) {
            let weather = (self.weather)(hour);
            let status = controller.step(model.step(weather), weather.sink_rate == 0.0);
            (used, ideal) = (used + workers, ideal + self.ideal(hour));
            if status.parallelism != workers {
                outcome.rescales.push((hour, workers, status.parallelism));
                workers = status.parallelism;
                model.rescale(workers);
            }
            reasons.extend(is_limited(hour).then_some(status.reason));
            let has_backlog = model.lag() > 10.0 * weather.arriving && !is_limited(hour);
            behind = if has_backlog { behind + STEP_HOURS / MINUTE } else { 0.0 };
            outcome.backlog_minutes = outcome.backlog_minutes.max(behind);
        }
        outcome.cost = f64::from(used) / f64::from(ideal);

        let what = format!("{}, seed {seed}: {outcome:.2?}", self.name);
        let is_flap =
            |pair: &[(f64, u32, u32)]| matches!(pair, [(t, a, b), (u, c, d)] if b < a && d > c && u - t < FLAP);
        assert!(!outcome.rescales.windows(2).any(is_flap), "flapping in {what}");
        assert!(outcome.rescales.len() <= self.most_rescales, "too many rescales in {what}");
        assert!(outcome.backlog_minutes <= self.catch_up_minutes && behind == 0.0, "a backlog lasts in {what}");
        assert!(!outcome.rescales.iter().any(|(hour, ..)| is_limited(*hour)), "a useless rescale in {what}");
        assert!(self.limited.is_none_or(|(.., reason)| reasons.contains(reason)), "only {reasons:?} in {what}");
        outcome
    }
}

#[test]
fn a_day_costs_at_most_one_and_a_half_times_the_ideal_without_flapping_or_a_lasting_backlog() {
    let seeds = std::env::var("STREAMJOB_SEEDS").ok().and_then(|seeds| seeds.parse().ok()).unwrap_or(SEEDS);
    println!("The worst of {seeds} seeds:\n| Day | Worker-hours | Rescales | Events | Longest backlog |");
    for day in &DAYS {
        let (mut cost, mut rescales, mut events, mut minutes) = (0.0, 0, 0, 0.0);
        for seed in 0..seeds {
            let mut job = Scaled::new(day.ideal(0.0), 1, MAX);
            let outcome = day.run(seed, (0.0, 24.0), &mut job);
            assert!(outcome.cost <= 1.5, "{}, seed {seed}: {outcome:.2?}", day.name);
            assert!(job.events.len() <= outcome.rescales.len() + 2, "{}, seed {seed}: {:#?}", day.name, job.events);
            (cost, minutes) = (outcome.cost.max(cost), outcome.backlog_minutes.max(minutes));
            (rescales, events) = (outcome.rescales.len().max(rescales), job.events.len().max(events));
        }
        println!("| {} | {cost:.2}× | {rescales} | {events} | {minutes:.1} min |", day.name);
    }
}
