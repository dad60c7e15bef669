//! An Iceberg table in a real catalog, as Iceberg's Java library and PyIceberg see it.

mod java;
mod python;
mod seaweed;

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use serde_json::{Value, json};

use self::python::Python;
pub use self::seaweed::Seaweed;
use super::{
    bucket::{ACCESS_KEY, SECRET_KEY},
    http::Request,
};

/// The name of a table that does not exist at first. Nor does its namespace, which no other test uses.
#[derive(Clone)]
pub struct Table {
    pub catalog: SocketAddr,
    /// With dots between its parts.
    pub name: String,
    /// The server of any files in `s3://`. By default, nothing listens there.
    s3: SocketAddr,
    python: &'static Python,
}

impl Table {
    /// In the Java catalog, which keeps files in a folder. `None` after a [`super::skip`].
    pub fn new() -> Option<Self> {
        // Both start up side by side.
        Python::shared()?;
        Self::at(java::catalog()?, "127.0.0.1:1".parse().unwrap())
    }

    pub fn at(catalog: SocketAddr, s3: SocketAddr) -> Option<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Some(Self { catalog, name: format!("space{}.t", COUNT.fetch_add(1, Relaxed)), s3, python: Python::shared()? })
    }

    /// Creates the namespace, with `location` on the server `s3` as the place for its tables.
    pub fn keep_in(&mut self, s3: SocketAddr, location: &str) {
        self.s3 = s3;
        self.python(&format!("catalog.create_namespace(name.split('.')[0], {{'location': '{location}'}})"));
    }

    /// Has PyIceberg create it, with `fields` for `pyarrow.schema`.
    #[track_caller]
    pub fn create(&self, fields: &str, properties: Value) {
        self.python(&format!(
            "catalog.create_namespace_if_not_exists(name.split('.')[0])
             catalog.create_table(name, pa.schema([{fields}]), properties={properties})"
        ));
    }

    /// Runs statements in `tests/iceberg/client.py`, and returns their `result`.
    #[track_caller]
    pub fn python(&self, statements: &str) -> Value {
        let properties = json!({
            "uri": format!("http://{}", self.catalog),
            "s3.endpoint": format!("http://{}", self.s3),
            "s3.region": "us-east-1",
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
        });
        self.python.run(&properties, &self.name, statements)
    }

    /// The rows as PyIceberg reads them, sorted. It cannot apply equality deletes.
    #[track_caller]
    pub fn python_rows(&self) -> Vec<Value> {
        sorted(self.python("result = rows(table)"))
    }

    /// The rows as the Java library reads them from a folder, sorted.
    #[track_caller]
    pub fn java_rows(&self) -> Vec<Value> {
        let reply = Request::new("POST", &format!("{}/rows", self.path()), "").send(self.catalog).unwrap();
        assert_eq!(reply.status, 200, "{}", reply.json());
        sorted(reply.json())
    }

    /// The manifests and the snapshot's summary must be true of the files.
    #[track_caller]
    pub fn check_files(&self) {
        self.python("files.check(table)");
    }

    /// As the Java catalog has it. Null if there is no such table.
    pub fn metadata(&self) -> Value {
        Request::new("GET", &self.path(), "").send(self.catalog).unwrap().json()["metadata"].take()
    }

    /// The oldest first.
    pub fn snapshots(&self) -> Vec<Value> {
        self.metadata()["snapshots"].as_array().cloned().unwrap_or_default()
    }

    fn path(&self) -> String {
        let encode = |part: &str| url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>();
        let (namespace, table) = self.name.rsplit_once('.').unwrap();
        format!("/v1/main/namespaces/{}/tables/{}", encode(&namespace.replace('.', "\x1f")), encode(table))
    }
}

/// An array's rows, in an order that depends only on their values.
pub fn sorted(rows: Value) -> Vec<Value> {
    let mut rows: Vec<Value> = serde_json::from_value(rows).unwrap();
    rows.iter_mut().for_each(Value::sort_all_objects);
    rows.sort_by_cached_key(|row| (row["id"].as_i64(), row.to_string()));
    rows
}
