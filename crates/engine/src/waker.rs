use std::{
    sync::{Arc, OnceLock},
    thread::Thread,
};

/// Wakes the dataflow's thread, which parks while it has nothing to do.
#[derive(Clone, Default)]
pub struct DataflowWaker(Arc<OnceLock<Thread>>);

impl DataflowWaker {
    /// The dataflow's thread calls this before it first looks for work, so no earlier wake is needed.
    pub fn register(&self) {
        self.0.get_or_init(std::thread::current);
    }

    pub fn wake(&self) {
        self.0.get().inspect(|thread| thread.unpark());
    }
}
