//! A function step: the user's process is given records with the state of their keys, and answers
//! with rows and the new state. `docs/functions.md` has the wire format.

mod calls;
mod endpoint;
mod operator;
mod poison;
mod record;
mod timers;
mod wire;

pub use operator::Function;
