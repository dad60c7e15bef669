use datafusion::arrow::datatypes::DataType;
use serde_json::{Value, json};

use crate::{
    AggregateFunction, Definitions, Fingerprint, Op, Plan, StateLayout,
    ValueSource::{self, Null, Saved, Zero},
    tests::{assert_refused, pipeline},
};

const SCHEMA: &str = r#"k TEXT, a INT, b INT, price DECIMAL(9, 2), seen TIMESTAMP, "it's" INT, "x, y" INT,
    "size (cm)" INT, "open (" INT, "sort by (z)" INT, "a), count(b" INT"#;
const GUARDED: &str = "sum(a / nullif(b, 0))";

fn plan(sql: &str, mut step: Value) -> Plan {
    (step["name"], step["sql"]) = (json!("s"), json!(sql));
    Plan::new(&pipeline(SCHEMA, json!([step]))).unwrap()
}

fn by_k(aggregates: &str) -> String {
    format!("SELECT {aggregates}{} k FROM t GROUP BY k", if aggregates.is_empty() { "" } else { "," })
}

/// An edit, with the old layout made from texts alone, as a restore makes it.
struct Edit(StateLayout, StateLayout);

impl Edit {
    fn new(old: &str, new: &str, step: Value) -> Self {
        let old = plan(old, json!({}));
        let states = old.states().map(|(_, state)| (&state.name, &state.fingerprint, &state.definitions));
        Self(StateLayout::new([].into_iter(), states), StateLayout::from(&plan(new, step)))
    }

    fn of(old: &str, new: &str, step: Value) -> Self {
        Self::new(&by_k(old), &by_k(new), step)
    }

    #[track_caller]
    fn accepted(&self) -> Option<Vec<ValueSource>> {
        assert_eq!(self.0.check(&self.1), Ok(()));
        assert!(self.0.is_usable_by("s", &self.1));
        self.0.carry_over("s", &self.1)
    }

    #[track_caller]
    fn refusal(&self) -> String {
        self.0.check(&self.1).unwrap_err().message
    }

    /// The list that the refusal says to write as `field`.
    #[track_caller]
    fn advice(&self, field: &str) -> Value {
        let message = self.refusal();
        let list = message.split_once(&format!("`{field}: ")).and_then(|(_, rest)| rest.split_once("` to the step"));
        let list = list.expect(&message).0.replace("{from:", "{\"from\":").replace(", to: ", ", \"to\": ");
        serde_json::from_str(&list).unwrap()
    }
}

#[test]
fn added_aggregates_start_empty_and_the_others_keep_their_values() {
    for (old, new, values) in [
        ("sum(a)", "sum(a), count(*)", vec![Zero, Saved(0)]),
        ("count(*)", "count(*), avg(a), max(k)", vec![Null, Zero, Saved(0), Null]),
        ("avg(b), sum(a)", "sum(a), min(a), avg(b), avg(a)", vec![Null, Zero, Saved(0), Saved(1), Null, Saved(2)]),
        ("", "min(a)", vec![Null]),
        ("", "count(*)", vec![Zero]),
        ("avg(a), count(*), sum(price)", "sum(price)", vec![Saved(3)]),
        ("avg(a), count(*)", "avg(a)", vec![Saved(0), Saved(1)]),
        ("count(*)", "", vec![Null]),
    ] {
        assert_eq!(Edit::of(old, new, json!({})).accepted(), Some(values), "{old} to {new}");
    }
    assert_eq!(Edit::of("sum(a), count(*)", "count(*), sum(a)", json!({})).accepted(), None);
}

#[test]
fn each_change_has_a_sentence() {
    let changes = |old, new, step| {
        let Edit(old, new) = Edit::of(old, new, step);
        old.changes(&new)
    };
    assert_eq!(changes("count(*)", "count(*)", json!({})), [""; 0]);
    assert_eq!(changes("count(*), max(a)", "count(*)", json!({})), ["in the step `s`, the saved `max(a)` is dropped"]);
    let keep = json!({"keepState": [{"from": "sum(a / b)", "to": GUARDED}]});
    assert_eq!(
        changes("sum(a / b)", "sum(a / nullif(b, 0)), max(a)", keep),
        [
            "in the step `s`, `max(a)` starts empty, and covers only the records from now on",
            "in the step `s`, `sum(a / nullif(b, 0))` goes on from the saved `sum(a / b)`",
        ]
    );
}

#[test]
fn a_changed_expression_is_refused_with_advice_that_works() {
    for (old, new, kept, reset) in [
        ("count(*), sum(a / b)", "count(*), sum(a / nullif(b, 0))", None, vec![Saved(0), Null]),
        ("avg(a / b)", "avg(CAST(a AS DOUBLE) / b)", None, vec![Null, Zero]),
        ("sum(b), sum(a + 1)", "sum(a + 1), sum(0 + b)", Some(vec![Saved(1), Saved(0)]), vec![Null, Saved(0)]),
        ("max(a + 1), min(a)", "max(a + 2), min(b)", None, vec![Null, Null]),
        (r#"count(*) FILTER (WHERE k = 'a"\')"#, "count(k)", None, vec![Zero]),
    ] {
        let advice = Edit::of(old, new, json!({})).advice("keepState");
        assert_eq!(Edit::of(old, new, json!({"keepState": advice})).accepted(), kept, "{old} to {new}");
        assert_eq!(Edit::of(old, new, json!({"resetState": advice})).accepted(), Some(reset), "{old} to {new}");
        for field in ["keepState", "resetState"] {
            assert_eq!(Edit::of(new, new, json!({field: advice})).accepted(), None, "{field} twice for {new}");
        }
    }
    let advice = Edit::of("sum(a / b)", GUARDED, json!({})).advice("keepState");
    assert_eq!(advice, json!([{"from": "sum(a / b)", "to": GUARDED}]));
}

#[test]
fn another_function_or_type_can_be_reset_but_not_kept() {
    for (old, new) in [("min(a)", "max(a)"), ("sum(a)", "sum(price)"), ("sum(a)", "sum(CAST(a AS DOUBLE))")] {
        let advice = Edit::of(old, new, json!({})).advice("resetState");
        assert!(Edit::of(old, new, json!({"keepState": advice})).refusal().contains("another function or type"));
        assert_eq!(Edit::of(old, new, json!({"resetState": advice})).accepted(), Some(vec![Null]));
    }
    Edit::of("min(a)", "min(a), max(a)", json!({"keepState": [{"from": "min(a)", "to": "max(a)"}]})).refusal();
}

#[test]
fn an_entry_that_stays_in_the_manifest_lets_no_later_change_pass() {
    let sums = |v: &str| format!("SELECT sum(v), sum(b) FROM (SELECT {v} AS v, b FROM t)");
    let advice = Edit::new(&sums("a"), &sums("a * 2"), json!({})).advice("keepState");
    let others = [json!([{"from": "sum(v)", "to": "sum(v)"}]), json!([{"from": "sum(b)", "to": "sum(v)"}])];
    for field in ["keepState", "resetState"] {
        Edit::new(&sums("a"), &sums("a * 2"), json!({field: advice})).accepted();
        for entries in others.iter().chain([&advice]) {
            Edit::new(&sums("a * 2"), &sums("a * 3"), json!({field: entries})).refusal();
        }
    }
}

#[test]
fn an_entry_that_renamed_a_count_lets_no_later_change_pass() {
    let count = |v: &str| format!("SELECT count(v) FROM (SELECT {v} AS v FROM t)");
    for field in ["keepState", "resetState"] {
        let step = json!({field: [{"from": "count(a)", "to": "count(v)"}]});
        Edit::new("SELECT count(a) FROM t", &count("a"), step.clone()).accepted();
        let advice = Edit::new(&count("a"), &count("b"), step).advice("keepState");
        Edit::new(&count("a"), &count("b"), json!({field: advice})).accepted();
    }
}

#[test]
fn an_entry_decides_only_its_own_pair() {
    let keep = |from: &str| json!({"keepState": [{"from": from, "to": GUARDED}]});
    Edit::of("sum(a / b)", GUARDED, keep("sum(a / typo)")).refusal();
    let both = Edit::of("sum(a / b), max(a)", "sum(a / nullif(b, 0)), max(b)", keep("sum(a / b)"));
    assert_eq!(both.advice("keepState"), json!([{"from": "max(a)", "to": "max(b)"}]));
}

#[test]
fn allowing_data_loss_keeps_the_aggregates_that_did_not_change() {
    let Edit(old, new) = Edit::of("count(*), sum(a)", "count(*), sum(b)", json!({}));
    assert_eq!(
        old.incompatibilities(&new),
        ["the step `s` has saved `sum(a) BIGINT`, and now computes `sum(b) BIGINT`"]
    );
    assert!(old.is_usable_by("s", &new));
    assert_eq!(old.carry_over("s", &new), Some(vec![Saved(0), Null]));
    let Edit(old, new) = Edit::of("sum(a)", "sum(b)", json!({}));
    assert!(!old.is_usable_by("s", &new));
}

#[test]
fn other_keys_or_windows_are_refused_whatever_happens_to_the_aggregates() {
    let sql = |aggregates: &str, v: &str, by: &str| {
        format!("SELECT {aggregates}, {by} FROM (SELECT *, {v} AS v FROM t) GROUP BY {by}")
    };
    let [hour, day] = ["hour", "day"].map(|unit| format!("tumble(seen, INTERVAL '1 {unit}')"));
    for (old, new) in [(("a", "k"), ("a", "b")), (("a", "v"), ("b", "v")), (("a", &*hour), ("a", &*day))] {
        let keep = json!({"keepState": [{"from": "sum(a)", "to": "sum(b)"}]});
        for (aggregates, step) in [("sum(a), sum(b)", json!({})), ("sum(b)", keep)] {
            let edit = Edit::new(&sql("sum(a)", old.0, old.1), &sql(aggregates, new.0, new.1), step);
            assert!(!edit.refusal().contains("keepState") && !edit.0.is_usable_by("s", &edit.1));
        }
    }
}

#[test]
fn aggregates_are_matched_in_every_input_of_a_union() {
    let sql = |aggregates: &str, inputs: &[&str]| {
        let inputs: Vec<_> =
            inputs.iter().map(|input| format!("SELECT {} AS w FROM t", input.replace(',', " AS v,"))).collect();
        format!("SELECT v, {aggregates} FROM ({}) GROUP BY v", inputs.join(" UNION ALL "))
    };
    let old = sql("sum(w)", &["a, a", "b, b"]);
    let edit = |inputs, step| Edit::new(&old, &sql("count(*), sum(w)", inputs), step);
    assert_eq!(edit(&["b, b", "a, a", "a, b"], json!({})).accepted(), Some(vec![Zero, Saved(0)]));
    edit(&["a, b", "b, a"], json!({})).refusal();
    let advice = edit(&["a, a", "b, a"], json!({})).advice("keepState");
    assert_eq!(edit(&["a, a", "b, a"], json!({"keepState": advice})).accepted(), Some(vec![Zero, Saved(0)]));
}

#[test]
fn an_aggregate_over_aggregates_or_with_a_hashed_definition_is_matched() {
    let long = format!("max(concat(k, '{}'))", "x".repeat(1000));
    let edit = Edit::of(&format!("count(*), {long}, sum(a)"), &long, json!({}));
    assert_eq!(edit.accepted(), Some(vec![Saved(1)]));
    let sql = |aggregates: &str| {
        format!(
            "SELECT {aggregates} FROM (SELECT greatest(sum(a), sum(b)) AS v FROM t \
             GROUP BY tumble(seen, INTERVAL '1 hour'))"
        )
    };
    let Edit(old, new) = Edit::new(&sql("max(v), min(v)"), &sql("min(v)"), json!({}));
    assert_eq!((old.carry_over("s", &new), old.carry_over("s#2", &new)), (None, Some(vec![Saved(1)])));
}

#[test]
fn state_without_definitions_is_matched_by_name_and_type() {
    let (name, fingerprint) = ("s".to_owned(), "count(*), sum(price * 1.1) DOUBLE by (k TEXT)".to_owned());
    let edit = |new: &str| {
        let old = StateLayout::new([].into_iter(), [(&name, &fingerprint, &Definitions::new())].into_iter());
        Edit(old, StateLayout::from(&plan(&by_k(new), json!({}))))
    };
    assert_eq!(edit("count(*)").accepted(), Some(vec![Saved(0)]));
    edit("count(*), max(a), sum(price * 1.1)").refusal();
}

#[test]
fn odd_names_and_literals_are_split_rightly_or_refused() {
    let count = |literal: &str| format!("count(*) FILTER (WHERE k = '{literal}')");
    let sum = |column: &str| format!("sum(\"{column}\")");
    let literals = ["a, b", "O''Hare", ":)", "(", "", "''", "x by (y", "é TEXT, ü"].map(|text| (count(text), true));
    let columns = ["it's", "x, y", "size (cm)", "sort by (z)"].map(|name| (sum(name), true));
    let doubtful = [count("a, sum(b) BIGINT"), sum("open ("), "count(\"a), count(b\")".into()].map(|odd| (odd, false));
    let all: Vec<_> = literals.into_iter().chain(columns).chain(doubtful).collect();
    for (first, first_splits) in &all {
        for (second, second_splits) in all.iter().filter(|(second, _)| second != first) {
            let both = format!("{first} AS p, {second} AS q, sum(zz) AS r");
            let sql = |aggregates: &str| by_k(aggregates).replace("FROM t", "FROM (SELECT *, a AS zz FROM t)");
            let edit = Edit::new(&sql(&both), &sql(&format!("{both}, avg(a)")), json!({}));
            if *first_splits && *second_splits {
                assert_eq!(edit.accepted(), Some(vec![Null, Zero, Saved(0), Saved(1), Saved(2)]), "{both}");
            } else {
                assert!(!edit.0.is_usable_by("s", &edit.1), "{both}");
            }
        }
    }
}

#[test]
fn a_fingerprint_reads_back_as_it_was_planned() {
    for sql in [
        "SELECT count(*) FROM t",
        "SELECT k, price, \"x, y\", \"it's\", concat(k, ', (') FROM t GROUP BY 1, 2, 3, 4, 5",
        "SELECT avg(price), max(seen - seen) > INTERVAL '1 hour', min(k) FROM t GROUP BY tumble(seen, INTERVAL '1 day')",
        "SELECT sum(a) FILTER (WHERE k IN ('a', 'b')) FROM t GROUP BY hop(seen, INTERVAL '1 hour', INTERVAL '1 day'), \
         a > 0, seen::DATE, CAST(b AS INT UNSIGNED), CAST(a AS REAL)",
    ] {
        let plan = plan(sql, json!({}));
        let (id, state) = plan.states().next().unwrap();
        let (Op::GroupBy(_, planned), read) = (&plan.nodes[id].op, Fingerprint::parse(&state.fingerprint).expect(sql))
        else {
            panic!("{sql} has no GROUP BY")
        };
        assert_eq!((read.is_function, read.has_window), (false, planned.window.is_some()));
        let keys: Vec<_> = planned.keys.iter().map(|key| (key.name.clone(), key.data_type.clone())).collect();
        assert_eq!((read.keys, read.aggregates.len()), (keys, planned.aggregates.len()));
        for (read, planned) in read.aggregates.iter().zip(&planned.aggregates) {
            assert_eq!((&read.name, read.function), (&planned.name, planned.function));
            assert!(read.function == AggregateFunction::Count || read.input_type == planned.input_type);
        }
    }
    let function = Fingerprint::parse("function by (k TEXT, n INT)").unwrap();
    assert!(function.is_function && function.aggregates.is_empty());
    assert_eq!(function.keys, [("k".into(), DataType::Utf8), ("n".into(), DataType::Int32)]);
    for text in ["", "by (", "by (k)", "median(a) INT by ()", "sum(a) by ()", "sum(a) INT, count(*) by ()"] {
        assert_eq!(Fingerprint::parse(text), None, "{text}");
    }
}

#[test]
fn an_entry_that_could_do_nothing_is_refused() {
    let entry = |to: &str| json!([{"from": "sum(b)", "to": to}]);
    let (sql, function) = (by_k("count(*), sum(a)"), json!({"command": ["f"], "schema": "n INT", "keyBy": "k"}));
    for (mut step, field, problem) in [
        (json!({"sql": sql, "keepState": entry("sum(c)")}), "keepState[0].to", "one of: `count(*)`, `sum(a)`"),
        (json!({"sql": sql, "resetState": entry("")}), "resetState[0].to", "one of: `count(*)`, `sum(a)`"),
        (json!({"sql": "SELECT k FROM t", "keepState": entry("sum(a)")}), "keepState[0]", "applies only"),
        (json!({"function": function, "resetState": entry("sum(a)")}), "resetState[0]", "applies only"),
        (json!({"sql": sql, "keepState": [{"from": "", "to": "sum(a)"}]}), "keepState[0].from", "must name"),
        (
            json!({"sql": sql, "keepState": entry("sum(a)"), "resetState": entry("sum(a)")}),
            "resetState[0].to",
            "in keepState[0] too",
        ),
    ] {
        step["name"] = json!("s");
        assert_refused(&pipeline(SCHEMA, json!([step])), &format!("steps[0].{field}"), problem);
    }
}
