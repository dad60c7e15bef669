//! The example, which needs the official image and so is only checked.

use std::fs::read_to_string;

use crate::support::{output, repository, run::streamjob};

#[test]
fn the_example_is_valid_and_is_the_one_in_the_docs() {
    let file = repository("examples/flink/job.yaml");
    assert!(output(streamjob().arg("check").arg(&file)).contains("ExponentialDelay"));
    let manifest = read_to_string(file).unwrap();
    let manifest = &manifest[manifest.find("apiVersion").unwrap()..];
    assert!(read_to_string(repository("docs/flink.md")).unwrap().contains(manifest));
}
