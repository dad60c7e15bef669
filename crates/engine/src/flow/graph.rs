//! Builds the dataflow of a plan.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use datafusion::arrow::array::RecordBatch;
use streamjob_sql::{NodeId, Op, Plan};
use streamjob_state::{Chain, Store};
use timely::dataflow::{
    InputHandleVec, ProbeHandle, Scope, StreamVec,
    channels::pact::{Exchange, Pipeline},
    operators::{Concat, Concatenate, Probe},
};

use super::{
    Time, begins_round,
    operators::{Gate, Parcel},
    timeline::{Tick, Timeline},
};
use crate::{
    function,
    function::Function,
    policy::now,
    step,
    step::{
        Referee,
        aggregate::{Group, Partial, Totals},
    },
};

type Rows<'s> = StreamVec<'s, Time, RecordBatch>;

/// A node's state, and the files that hold it.
pub struct Keyed {
    pub store: Store,
    pub chain: Chain,
}

/// What the engine shares with the operators.
pub struct Graph {
    pub sources: Vec<InputHandleVec<Time, RecordBatch>>,
    pub ticks: InputHandleVec<Time, Tick>,
    /// Passes a time once every operator of every worker has.
    pub probe: ProbeHandle<Time>,
    pub gate: Rc<Gate>,
    pub timeline: Rc<RefCell<Timeline>>,
    pub referee: Rc<Referee>,
    pub states: BTreeMap<NodeId, Rc<RefCell<Keyed>>>,
}

impl Graph {
    pub fn build(&mut self, scope: Scope<Time>, plan: &Plan, mut functions: BTreeMap<NodeId, Function>) {
        let ticked = self.ticked(scope);
        let mut streams: Vec<Rows> = Vec::new();
        for (id, node) in plan.nodes.iter().enumerate() {
            let (referee, name) = (self.referee.clone(), node.step.clone());
            let mut rows = match &node.op {
                Op::Source(source) => self.sources[*source].to_stream(scope),
                Op::Union(inputs) => scope.concatenate(inputs.iter().map(|&input| streams[input].clone())),
                Op::Map(input, map) => {
                    let map = map.clone();
                    self.gate.each(streams[*input].clone(), Pipeline, move |rows| {
                        Ok(Vec::from_iter(step::map(&name, &map, rows, &referee)?))
                    })
                }
                Op::Group(input, plan) => {
                    let group = Group { step: name, plan: plan.clone() };
                    self.group(streams[*input].clone().concat(ticked.clone()), group, self.states[&id].clone())
                }
                Op::Function(input, _) => match functions.remove(&id) {
                    Some(function) => self.function(streams[*input].clone(), function, self.states.get(&id).cloned()),
                    None => unreachable!("every function is started before the dataflow"),
                },
            };
            if node.is_result {
                let counter = self.referee.tally.policy.metrics.step_records(&node.step);
                let counted = self.gate.each(rows, Pipeline, move |rows: RecordBatch| {
                    counter.inc_by(rows.num_rows() as u64);
                    Ok(vec![rows])
                });
                rows = counted.probe_with(&self.probe);
            }
            streams.push(rows);
        }
        for (sink, (input, _)) in plan.sinks.iter().enumerate() {
            let outputs = self.referee.outputs.clone();
            let written = self.gate.each(streams[*input].clone(), Pipeline, move |rows| {
                outputs.write(sink, rows);
                Ok(Vec::<()>::new())
            });
            written.probe_with(&self.probe);
        }
    }

    /// A stream without rows, whose frontier passes an epoch once the timeline has it.
    fn ticked<'s>(&mut self, scope: Scope<'s, Time>) -> Rows<'s> {
        let timeline = self.timeline.clone();
        let arrived = self.gate.each(self.ticks.to_stream(scope), Exchange::new(|tick: &Tick| tick.to), move |tick| {
            let ahead = &mut timeline.borrow_mut().ahead;
            *ahead = (tick.time + 1).max(*ahead);
            Ok(vec![tick])
        });
        let timeline = self.timeline.clone();
        let recorded = self.gate.in_order(arrived, move |epochs, _| {
            epochs.into_iter().for_each(|(time, ticks)| timeline.borrow_mut().record(time, ticks));
            Ok(Vec::new())
        });
        recorded.probe_with(&self.probe)
    }

    fn group<'s>(&self, rows: Rows<'s>, group: Group, state: Rc<RefCell<Keyed>>) -> Rows<'s> {
        let workers = rows.scope().peers();
        if let Some(windowing) = &group.plan.window {
            self.timeline.borrow_mut().follow(&windowing.clock.sources);
        }
        let (timeline, plan, restored) = (self.timeline.clone(), group.plan.clone(), state.borrow().store.open_from);
        let open_from = move |time| {
            plan.window.as_ref().map_or(i64::MIN, |windowing| {
                let watermark = windowing.clock.read(timeline.borrow().before(&windowing.clock.sources, time));
                windowing.window.first_start(watermark).max(restored)
            })
        };

        let shared = (group.clone(), self.referee.clone(), self.gate.clone(), open_from.clone());
        let (mut held, mut keys, mut was_open_from) = (None, 0, restored);
        let parcels = self.gate.in_order(rows, move |epochs, until| {
            let (group, referee, gate, open_from) = &shared;
            let mut partial = held.take().unwrap_or_else(|| Partial::new(group, keys));
            for (time, batches) in epochs {
                batches.into_iter().try_for_each(|rows| partial.fold(rows, open_from(time), referee))?;
            }
            // A checkpoint, and a window that closes, must have every row that came before them.
            let closes = std::mem::replace(&mut was_open_from, open_from(until)) != was_open_from;
            if closes || begins_round(until) || !partial.is_worth_holding() {
                keys = partial.keys();
                return Ok(Parcel::address(partial.split(workers)));
            }
            held = Some(partial);
            gate.wants_epoch.set(true);
            Ok(Vec::new())
        });

        let (referee, timeline) = (self.referee.clone(), self.timeline.clone());
        self.gate.in_order(self.gate.exchange(parcels), move |epochs, until| {
            let parcels: Vec<_> = epochs.into_values().flatten().collect();
            let totals = Totals { group: &group, store: &mut state.borrow_mut().store, referee: &referee };
            match &group.plan.window {
                Some(windowing) => {
                    let latest = timeline.borrow().latest(&windowing.clock.sources);
                    totals.advance(&parcels, windowing.window.slide, open_from(until), latest)
                }
                None => totals.update(parcels, now()),
            }
        })
    }

    fn function<'s>(&self, rows: Rows<'s>, mut function: Function, state: Option<Rc<RefCell<Keyed>>>) -> Rows<'s> {
        let (plan, here, workers) = (function.plan.clone(), rows.scope().index(), rows.scope().peers());
        let parcels = self
            .gate
            .each(rows, Pipeline, move |rows| Ok(Parcel::address(function::route(&plan, &rows, here, workers)?)));
        let referee = self.referee.clone();
        self.gate.in_order(self.gate.exchange(parcels), move |epochs, _| {
            let mut state = state.as_ref().map(|state| state.borrow_mut());
            let parcels: Vec<_> = epochs.into_values().flatten().collect();
            function.apply(&parcels, state.as_mut().map(|state| &mut state.store), &referee)
        })
    }
}
