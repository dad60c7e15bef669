//! A PostgreSQL table, as a source and as a sink.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invalid, Names, require};

/// A table that is read once, or in the order of one column, or whose changes are read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PostgresSource {
    /// `postgres://user@host:5432/database`, optionally with `?sslmode=verify-full`. No password.
    /// Several hosts are separated by commas.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^postgres(ql)?://') && !self.matches('://[^/@]*:[^/@]*@|[?&]password=')",
        "message": "must be postgres://user@host:5432/database; the password goes in the Secret",
    }]))]
    pub url: String,
    /// A Secret with `password` and, optionally, `username`, `ca.crt`, `tls.crt` and `tls.key`.
    pub secret_name: Option<String>,
    /// A table or view: `orders`, or `shop.orders`.
    pub table: String,
    /// An indexed column that is never null. Its values must grow with time, as those of a sequence
    /// or of `now()` do. Rows are read once no open transaction can commit a lower value. It is needed
    /// with `watch`. Default: the table is read once, in the order of its primary key.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cursor_column: String,
    /// Reads a snapshot of the table and then its inserts, updates and deletes, by logical replication.
    /// Default: false.
    pub changes: Option<bool>,
    /// Keeps polling for new rows, so that the source never ends. Default: false.
    pub watch: Option<bool>,
    /// With `changes`: the replication slot, which nothing else may read. It is created if it is missing. A local run
    /// adds a suffix. Default: `streamjob_<job>_<source>_<hash>`.
    pub slot: Option<String>,
    /// With `changes`: the publication that has the table. It is created if it is missing and the role may.
    /// Default: `streamjob_<table>_<hash>`.
    pub publication: Option<String>,
}

/// A table whose columns are matched by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PostgresSink {
    /// `postgres://user@host:5432/database`, optionally with `?sslmode=verify-full`. No password.
    /// Several hosts are separated by commas.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^postgres(ql)?://') && !self.matches('://[^/@]*:[^/@]*@|[?&]password=')",
        "message": "must be postgres://user@host:5432/database; the password goes in the Secret",
    }]))]
    pub url: String,
    /// A Secret with `password` and, optionally, `username`, `ca.crt`, `tls.crt` and `tls.key`.
    pub secret_name: Option<String>,
    /// A table that exists: `orders`, or `shop.orders`.
    pub table: String,
    /// The column, or list of columns, of a unique index by which rows are upserted. Absent: rows
    /// are appended or, if they are changes, upserted and deleted by their primary key.
    pub key: Option<Names>,
}

impl PostgresSource {
    /// See [`Source::origin`](super::Source::origin).
    pub(super) fn origin(&self) -> String {
        match self.changes {
            Some(true) => format!("the changes of the table {}", self.table),
            _ if self.cursor_column.is_empty() => format!("the rows of the table {}", self.table),
            _ => format!("the table {} by {}", self.table, self.cursor_column.to_ascii_lowercase()),
        }
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        validate_table(&self.url, &self.table, field)?;
        let (cursor, slot) = (format!("{field}.cursorColumn"), format!("{field}.slot"));
        let publication = format!("{field}.publication");
        if self.changes != Some(true) {
            require(self.slot.is_none(), slot, "goes with `changes: true`")?;
            require(self.publication.is_none(), publication, "goes with `changes: true`")?;
            return require(
                self.watch != Some(true) || !self.cursor_column.is_empty(),
                cursor,
                "must name a column, by which `watch` finds the new rows",
            );
        }
        require(
            self.cursor_column.is_empty(),
            cursor,
            "has no use with `changes`, which reads every change; remove it",
        )?;
        require(
            self.watch.is_none(),
            format!("{field}.watch"),
            "has no use with `changes`, which never ends; remove it",
        )?;
        let is_name = |name: &str| (1..=63).contains(&name.len()) && !name.contains('\0');
        let is_plain = |name: &str| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        require(
            self.slot.as_deref().is_none_or(|name| is_name(name) && is_plain(name)),
            slot,
            "must be 1 to 63 lower-case letters, digits and underscores",
        )?;
        require(self.publication.as_deref().is_none_or(is_name), publication, "must be a name of 1 to 63 bytes")
    }
}

impl PostgresSink {
    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        validate_table(&self.url, &self.table, field)
    }
}

fn validate_table(url: &str, table: &str, field: &str) -> Result<(), Invalid> {
    let plain = |url: url::Url| {
        matches!(url.scheme(), "postgres" | "postgresql")
            && url.password().is_none()
            && url.query_pairs().all(|(name, _)| name != "password")
    };
    // A list of hosts is no part of a standard URL, so only the last one is parsed here.
    let start = url.find("://").map_or(0, |at| at + 3);
    let authority = url[start..].split(['/', '?']).next().unwrap_or_default();
    let hosts = authority.rsplit('@').next().unwrap_or_default();
    let others = &hosts[..hosts.rfind(',').map_or(0, |comma| comma + 1)];
    let (before, after) = url.split_at(start + authority.len() - hosts.len());
    require(
        url::Url::parse(&format!("{before}{}", &after[others.len()..])).is_ok_and(plain),
        format!("{field}.url"),
        "must be postgres://user@host:5432/database; the password goes in the Secret",
    )?;
    require(!table.is_empty() && !table.contains('\0'), format!("{field}.table"), "must name a table")
}
