//! Follows docs/getting-started.md, as far as it needs no cluster.

use std::{fs, process::Command};

use super::query::printed;
use crate::support::{
    repository,
    run::{Project, binary, streamjob},
};

#[test]
fn each_command_of_the_first_job_prints_what_the_page_shows() {
    let (page, project) = (fs::read_to_string(repository("docs/getting-started.md")).unwrap(), Project::new("{}"));
    fs::copy(repository("examples/flights.csv"), project.path("flights.csv")).unwrap();
    let mut commands = 0;
    for (kind, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match kind {
            "yaml" if block.starts_with("tests:") => project.write("job.test.yaml", block),
            "yaml" => project
                .write("job.yaml", project.read("job.yaml").split("    steps:").next().unwrap().to_owned() + block),
            _ => {}
        }
        for (arguments, shown) in block.split("$ streamjob ").skip(1).filter_map(|it| it.split_once('\n')) {
            let mut shell = Command::new("sh");
            shell.env_clear().envs(streamjob().get_envs().filter_map(|(name, value)| Some((name, value?))));
            shell.args(["-c", &format!("\"$0\" {arguments}")]).arg(binary()).current_dir(project.dir());
            let (out, _) = printed(shell.output().unwrap(), 0);
            assert!(out.contains(shown), "{arguments}:\n{out}");
            commands += 1;
        }
    }
    project.run(&[], 0);
    assert_eq!((commands, project.published("out").len()), (6, 7));
}
