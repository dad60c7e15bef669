//! The examples of a lookup, an interval join, a top-N and sessions. DuckDB gives the same tables.

use serde_json::{Value, json};

use super::table::{Row, final_table, published};
use crate::support::run::Project;

#[track_caller]
fn assert_table(example: &str, expected: Value) {
    let project = Project::example(&format!("{example}/job.yaml"));
    project.run(&[], 0);
    let expected: Vec<Row> = serde_json::from_value(expected).unwrap();
    assert_eq!(final_table(&published(&project.path("out"))), final_table(&expected));
}

#[test]
fn enrichment_prices_each_order_and_keeps_that_of_an_unknown_product() {
    let expected = json!([
        {"id": 1, "sku": "tea", "product": "Green tea", "total": 9},
        {"id": 2, "sku": "pot", "product": "Teapot", "total": 24.9},
        {"id": 3, "sku": "urn", "product": null, "total": null},
        {"id": 4, "sku": "tea", "product": "Green tea", "total": 4.5},
        {"id": 5, "sku": "cup", "product": "Cup", "total": 25},
    ]);
    assert_table("enrichment", expected);
}

#[test]
fn unpaid_orders_are_those_without_a_payment_within_the_hour() {
    let expected = json!([
        {"id": 2, "customer": "bob", "due": "2025-03-01T10:10:00Z"},
        {"id": 4, "customer": "cy", "due": "2025-03-01T11:05:00Z"},
    ]);
    assert_table("unpaid-orders", expected);
}

#[test]
fn the_leaderboard_ends_with_each_games_best_three() {
    let expected = json!([
        {"game": "chess", "place": 1, "player": "dee", "total": 70},
        {"game": "chess", "place": 2, "player": "ada", "total": 55},
        {"game": "chess", "place": 3, "player": "bob", "total": 40},
        {"game": "go", "place": 1, "player": "cy", "total": 35},
        {"game": "go", "place": 2, "player": "ada", "total": 15},
    ]);
    assert_table("leaderboard", expected);
}

#[test]
fn a_click_that_arrives_out_of_order_joins_two_sessions() {
    let expected = json!([
        {"visitor": "ada", "began": "2025-03-01T09:00:00Z", "ended": "2025-03-01T09:34:00Z", "clicks": 4, "pages": 3},
        {"visitor": "ada", "began": "2025-03-01T11:00:00Z", "ended": "2025-03-01T11:00:00Z", "clicks": 1, "pages": 1},
        {"visitor": "bob", "began": "2025-03-01T09:01:00Z", "ended": "2025-03-01T09:01:00Z", "clicks": 1, "pages": 1},
        {"visitor": "bob", "began": "2025-03-01T09:40:00Z", "ended": "2025-03-01T09:45:00Z", "clicks": 2, "pages": 2},
    ]);
    assert_table("sessions", expected);
}
