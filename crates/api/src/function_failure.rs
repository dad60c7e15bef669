//! How the message of a failure names a user's function.
//!
//! A job keeps its worker image when the operator is upgraded, and older workers name the function only in the text.
//! So the wording is part of the protocol, and this file is the only place that reads it.

const START_FAILURE: &str = "the function in container";

/// The step whose function a worker's message names.
pub(crate) fn named_function(message: &str) -> Option<&str> {
    Some(message.split_once("function `")?.1.split_once('`')?.0)
}

/// The operator's message about a function that cannot start. `what` is such as "exited with code 1".
pub fn function_start_failure(container: &str, what: &str) -> String {
    format!("{START_FAILURE} {container} {what} at its start")
}

/// Whether the lines below the first of a recorded failure are a function's log. The pod may no longer have that log,
/// since the kubelet restarts a function's container.
pub fn has_function_log(message: &str) -> bool {
    let names_function = |summary: &str| named_function(summary).is_some() || summary.contains(START_FAILURE);
    message.split_once('\n').is_some_and(|(summary, _)| names_function(summary))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_that_only_speaks_of_a_function_does_not_hide_the_pods_log() {
        assert!(has_function_log("worker 0 failed: function `f` no longer listens\nKeyError"));
        assert!(has_function_log(&(function_start_failure("function-f", "exited with code 1") + "\nImportError")));
        assert!(!has_function_log("worker 0 failed: at org.apache.flink.api.common.functions.Map\n  at Job.map"));
    }
}
