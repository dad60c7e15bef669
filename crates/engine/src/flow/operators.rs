//! The two kinds of operator that every node is made of, and what travels between workers.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Visitor};
use streamjob_api::Failure;
use timely::{
    dataflow::{
        StreamVec,
        channels::pact::{Exchange, ParallelizationContract, Pipeline},
        operators::Operator,
    },
    scheduling::Activator,
};

use super::{Time, next_round};
use crate::alarm::Alarm;

/// Builds operators, and keeps the stateful ones from entering a round too early.
pub struct Gate {
    alarm: Arc<Alarm>,
    /// The first time that is held back.
    until: Cell<Time>,
    waiting: RefCell<Vec<Activator>>,
    /// An operator holds rows back, and must be called again even if no more come.
    pub wants_epoch: Cell<bool>,
}

impl Gate {
    pub fn new(alarm: Arc<Alarm>) -> Rc<Self> {
        Rc::new(Self {
            alarm,
            until: Cell::new(next_round(0)),
            waiting: RefCell::default(),
            wants_epoch: Cell::default(),
        })
    }

    pub fn open_next_round(&self) {
        self.until.set(next_round(self.until.get()));
        self.waiting.borrow().iter().for_each(Activator::activate);
    }

    /// `None` once anything has failed.
    fn attempt<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Option<T> {
        if self.alarm.is_raised() {
            return None;
        }
        work().map_err(|failure| self.alarm.raise(failure)).ok()
    }

    /// Applies `logic` to each item as it arrives.
    pub fn each<'s, D: 'static, O: 'static>(
        self: &Rc<Self>,
        stream: StreamVec<'s, Time, D>,
        pact: impl ParallelizationContract<Time, Vec<D>>,
        mut logic: impl FnMut(D) -> Result<Vec<O>, Failure> + 'static,
    ) -> StreamVec<'s, Time, O> {
        let gate = self.clone();
        stream.unary(pact, "each", |_, _| {
            move |input, output| {
                input.for_each(|time, items| {
                    for item in items.drain(..) {
                        match gate.attempt(|| logic(item)) {
                            Some(mut results) => output.session(&time).give_container(&mut results),
                            // An epoch that lost rows must never look complete, here or to a peer.
                            None => std::mem::forget(time.retain_least(0)),
                        }
                    }
                });
            }
        })
    }

    /// Whenever more epochs are complete, gives `logic` their items in order, and the first time
    /// that is not complete. A fast peer's later epochs arrive early, and wait here.
    pub fn in_order<'s, D: 'static, O: 'static>(
        self: &Rc<Self>,
        stream: StreamVec<'s, Time, D>,
        mut logic: impl FnMut(BTreeMap<Time, Vec<D>>, Time) -> Result<Vec<O>, Failure> + 'static,
    ) -> StreamVec<'s, Time, O> {
        let (gate, scope) = (self.clone(), stream.scope());
        stream.unary_frontier(Pipeline, "in order", |mut done, operator| {
            gate.waiting.borrow_mut().push(scope.activator_for(operator.address));
            let mut waiting = BTreeMap::<Time, Vec<D>>::new();
            move |(input, frontier), output| {
                input.for_each(|time, items| {
                    waiting.entry(time.least().copied().unwrap_or_default()).or_default().append(items)
                });
                let until = frontier.frontier().iter().copied().fold(gate.until.get(), Time::min);
                if until > *done.time() {
                    let later = waiting.split_off(&until);
                    if let Some(mut results) = gate.attempt(|| logic(std::mem::replace(&mut waiting, later), until)) {
                        output.session(&done).give_container(&mut results);
                        done.downgrade(&until);
                    }
                }
            }
        })
    }

    /// Sends each parcel to its worker.
    pub fn exchange<'s>(self: &Rc<Self>, parcels: StreamVec<'s, Time, Parcel>) -> StreamVec<'s, Time, Vec<u8>> {
        self.each(parcels, Exchange::new(|parcel: &Parcel| parcel.to), |parcel| Ok(vec![parcel.bytes]))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Parcel {
    to: u64,
    #[serde(serialize_with = "write_whole", deserialize_with = "read_whole")]
    bytes: Vec<u8>,
}

impl Parcel {
    /// `contents` has an item for each worker.
    pub fn address(contents: Vec<Vec<u8>>) -> Vec<Self> {
        (0..).zip(contents).filter(|(_, bytes)| !bytes.is_empty()).map(|(to, bytes)| Self { to, bytes }).collect()
    }
}

// By itself serde would copy a byte at a time.
fn write_whole<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn read_whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    struct Whole;
    impl Visitor<'_> for Whole {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("bytes")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    deserializer.deserialize_bytes(Whole)
}
