//! The figures of each source, step and sink, over all workers.

use streamjob_api::{OperatorLoad, OperatorRates, WorkerLoad};

use super::{bottleneck::percent, pace::two_digits};

/// All workers of an attempt have one plan, and so list the same operators in the same order.
pub fn of(loads: &[&WorkerLoad]) -> Vec<OperatorRates> {
    let rates = |(index, first): (usize, &OperatorLoad)| {
        let values = |of: fn(&OperatorLoad) -> f64| loads.iter().filter_map(move |it| it.operators.get(index)).map(of);
        OperatorRates {
            kind: first.kind,
            name: first.name.clone(),
            rows_in: two_digits(values(|it| it.rows_in).sum()),
            rows_out: two_digits(values(|it| it.rows_out).sum()),
            busy_percent: percent(values(|it| it.busy).fold(0.0, f64::max)),
            blocked_percent: percent(values(|it| it.blocked).fold(0.0, f64::max)),
        }
    };
    loads.first().into_iter().flat_map(|load| &load.operators).enumerate().map(rates).collect()
}
