//! A second catalog, written in Go, whose bucket takes only the file names that are usual in a table.

use serde_json::json;

use super::job::Job;
use crate::support::iceberg::{Seaweed, Table};

#[test]
fn a_table_in_seaweedfs_is_created_appended_to_and_widened() {
    let Some(seaweed) = Seaweed::start() else { return };
    let Some(table) = Table::at(seaweed.catalog(), seaweed.s3()) else { return };
    let job = Job::to(table, "id INT");
    let (endpoint, sigv4) = (format!("http://{}", seaweed.s3()), json!({"region": "us-east-1", "service": "s3"}));
    job.edit_sink(json!({"catalog": format!("http://{}", seaweed.catalog())}));
    job.edit_sink(json!({"endpoint": endpoint, "sigv4": sigv4, "partitionBy": "bucket(2, id)"}));
    job.send_ids();
    let mut run = job.start();
    job.until_read(&mut run);
    run.until("all rows to be in the table", |_| job.table.python_rows().len() == job.ids().len());
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(0), job.ids()));
    drop(run);

    let mut rows = Vec::from_iter(job.ids().iter().map(|row| json!({"id": row["id"], "note": null})));
    rows.push(json!({"id": 100, "note": "new"}));
    job.set_sql("SELECT id, 'new' AS note FROM t");
    job.send(&json!([{"id": 100}]));
    job.finish(0);
    assert_eq!(job.table.python_rows(), rows);
    job.table.check_files();
}
