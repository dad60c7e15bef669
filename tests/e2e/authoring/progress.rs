//! What `streamjob run` shows on a terminal.

use serde_json::{Value, json};

use crate::support::{
    run::Project,
    terminal::Terminal,
    wait::{self, PATIENCE},
};

fn printing(datagen: Value) -> Project {
    let sources = [json!({"name": "numbers", "schema": "id INT", "datagen": datagen})];
    // The aggregate gives both workers rows to print.
    let steps = [json!({"name": "once", "sql": "SELECT DISTINCT id FROM numbers"})];
    let pipeline = json!({"sources": sources, "steps": steps, "sinks": [{"name": "out", "stdout": {}}]});
    Project::new(&json!({"parallelism": 2, "checkpointing": {"interval": "200ms"}, "pipeline": pipeline}).to_string())
}

fn sequence(end: u64, rate: u64) -> Value {
    json!({"rowsPerSecond": rate, "fields": {"id": {"kind": "Sequence", "start": 1, "end": end}}})
}

/// The rows on the screen. Each other line must be a whole event or a whole line of a log.
#[track_caller]
fn ids(screen: &[String]) -> Vec<u64> {
    let (rows, others): (Vec<_>, Vec<_>) = screen.iter().partition(|line| line.starts_with('{'));
    let starts = ["Starting: ", "Resumed: ", "Running: attempt", "Suspended: ", "Completed: ", "worker ", "[worker "];
    for line in others.iter().filter(|line| !line.is_empty()) {
        assert!(starts.iter().any(|start| line.starts_with(start)) && !line.contains(['\x1b', '\r']), "{line:?}");
    }
    let id = |row: &&String| serde_json::from_str::<Value>(row).unwrap()["id"].as_u64().unwrap();
    rows.iter().map(id).collect()
}

fn percent(line: &str) -> Option<u64> {
    line.split_once('%')?.0.rsplit(' ').next()?.parse().ok()
}

#[test]
fn a_bar_follows_bounded_input_across_a_resume_and_garbles_no_row() {
    let project = printing(sequence(200_000, 1000));
    let mut wide = Terminal::run(&project, "xterm", 100, "");
    let line = wide.until_line(|line| percent(line) > Some(0) && line.contains(" written"));
    assert!(line.starts_with('[') && line.contains(" rows/s  checkpoint "), "{line}");
    let mut printed = ids(&wide.interrupt());
    let resumed_at = printed.len() as u64 / 2000;

    project.write("job.yaml", project.read("job.yaml").replace("\"rowsPerSecond\":1000", "\"rowsPerSecond\":1"));
    let mut narrow = Terminal::run(&project, "xterm", 20, "");
    let line = narrow.until_line(|line| percent(line).is_some());
    assert!((resumed_at..=resumed_at + 1).contains(&percent(&line).unwrap()) && !line.contains('['), "{line}");
    assert!(line.trim_end().ends_with(['%', 's']), "a figure is cut off: {line}");
    let screen = narrow.interrupt();
    printed.extend(ids(&Vec::from_iter(screen.into_iter().filter(|line| !line.starts_with("Edited: ")))));
    printed.sort_unstable();
    assert_eq!(printed, Vec::from_iter(1..=printed.len() as u64));
}

#[test]
fn a_flood_of_rows_reaches_the_terminal_whole_and_leaves_no_line_behind() {
    let project = printing(sequence(30_000, 1_000_000));
    let mut terminal = Terminal::run(&project, "xterm", 80, "");
    let screen = terminal.finish();
    let mut printed = ids(&screen);
    printed.sort_unstable();
    assert!(printed == Vec::from_iter(1..=30_000) && terminal.sent().contains("\x1b[2K"));
    assert!(screen.contains(&"Completed: 30000 records read, 30000 written, 0 skipped".into()));
}

#[test]
fn a_worker_prints_to_the_terminal_itself_so_that_no_committed_row_waits_in_another_process() {
    let project = printing(json!({"rowsPerSecond": 100}));
    let terminal = Terminal::run(&project, "xterm", 80, "");
    terminal.until_line(|line| line.contains(" rows/s"));
    let screen = terminal.screen();
    let worker = screen.iter().find_map(|line| line.strip_prefix("worker 0 of attempt 1 is process ")).unwrap();
    let output = std::fs::read_link(format!("/proc/{worker}/fd/1")).unwrap();
    assert!(output.starts_with("/dev/pts"), "{output:?}");
}

#[test]
fn endless_input_has_a_rate_and_no_bar() {
    let project = printing(json!({"rowsPerSecond": 100}));
    let mut terminal = Terminal::run(&project, "xterm", 80, "> rows");
    terminal.until_line(|line| line.contains(" rows/s"));
    assert!(ids(&terminal.interrupt()).is_empty() && !terminal.sent().contains('%'));
    assert!(project.read("rows").starts_with("{\"id\":"));
}

#[test]
fn a_dumb_terminal_and_rows_that_come_through_a_pipe_get_plain_lines() {
    for (kind, rest) in [("dumb", ""), ("xterm", "| cat")] {
        let project = printing(sequence(100_000, 10));
        let terminal = Terminal::run(&project, kind, 80, rest);
        let has_line = |start: &str| terminal.screen().iter().any(|line| line.starts_with(start));
        wait::until("plain lines", PATIENCE, || (has_line("checkpoint ") && has_line("{\"id\":")).then_some(()));
        assert!(!terminal.sent().contains('\x1b'));
    }
}
