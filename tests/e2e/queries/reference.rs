//! Every example in `docs/queries.md` gives the table that the page shows, and emits what the page says.

use serde_json::{Value, json};

use super::{
    script::read,
    table::{Row, final_table, published},
};
use crate::support::run::Project;

/// A block of SQL, with the first table and the first "**Emits:**" that follow it.
struct Example {
    sql: String,
    rows: Vec<Row>,
    emits: String,
}

fn examples(page: &str) -> Vec<Example> {
    let example = |text: &str| {
        let (sql, rest) = text.split_once("```").unwrap();
        let emits = rest.split_once("**Emits:** ").unwrap().1.split(|it: char| !it.is_alphabetic()).next().unwrap();
        Example { sql: sql.into(), rows: first_table(rest), emits: emits.into() }
    };
    page.split("```sql\n").skip(1).map(example).collect()
}

fn first_table(text: &str) -> Vec<Row> {
    let lines = text.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    let cells: Vec<Vec<_>> = lines.map(|line| line.trim_matches('|').split('|').map(str::trim).collect()).collect();
    let row =
        |values: &Vec<&str>| cells[0].iter().zip(values).map(|(name, cell)| ((*name).into(), value(cell))).collect();
    cells[2..].iter().map(row).collect()
}

fn value(cell: &str) -> Value {
    if cell.contains(':') {
        return format!("2025-03-01T{cell}:00Z").into();
    }
    serde_json::from_str(cell).unwrap_or_else(|_| cell.into())
}

/// A job with the page's sources and their rows, which writes each example to `out/NUMBER`.
fn project(page: &str, examples: &[&Example], envelope: Option<&str>) -> Project {
    let yaml = page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    let mut pipeline: Value = serde_saphyr::from_str(yaml).unwrap();
    let step = |(n, example): (usize, &&Example)| json!({"name": format!("q{n}"), "sql": example.sql});
    let sink = |n| json!({"name": format!("out{n}"), "from": format!("q{n}"), "envelope": envelope, "file": {"path": format!("out/{n}")}});
    pipeline["steps"] = examples.iter().enumerate().map(step).collect();
    pipeline["sinks"] = (0..examples.len()).map(sink).collect();
    let project = Project::new(&json!({"parallelism": 2, "pipeline": pipeline}).to_string());
    for source in pipeline["sources"].as_array().unwrap() {
        let file = source["file"]["path"].as_str().unwrap();
        let rows = first_table(page.split_once(&format!("`{file}`")).unwrap().1);
        project.write(file, rows.iter().map(|row| format!("{}\n", json!(row))).collect::<String>());
    }
    project
}

#[test]
fn every_example_of_the_query_reference_gives_the_table_that_it_shows() {
    let page = read("docs/queries.md");
    let examples = examples(&page);
    assert!(examples.len() >= 20);
    let project = project(&page, &examples.iter().collect::<Vec<_>>(), Some("Debezium"));
    project.run(&[], 0);
    for (n, Example { sql, rows, emits }) in examples.iter().enumerate() {
        let output = published(&project.path(&format!("out/{n}")));
        assert_eq!(final_table(&output), final_table(rows), "{sql}");
        assert!(emits != "appends" || output.iter().all(|change| change["op"] == "c"), "{sql}");
    }
}

#[test]
fn a_plain_file_refuses_just_the_examples_that_the_query_reference_says_delete() {
    let page = read("docs/queries.md");
    for example in examples(&page) {
        assert!(["appends", "updates", "deletes"].contains(&example.emits.as_str()), "{}", example.sql);
        let check = project(&page, &[&example], None).command(&["check", "job.yaml"]);
        let errors = String::from_utf8_lossy(&check.stderr);
        assert_eq!(check.status.success(), example.emits != "deletes", "{}{errors}", example.sql);
        assert!(check.status.success() || errors.contains("envelope: Debezium"), "{}{errors}", example.sql);
    }
}
