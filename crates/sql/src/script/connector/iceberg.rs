//! The connector `iceberg`, and the tables of an Iceberg catalog.

use streamjob_api::{Duration, IcebergOauth, IcebergSigv4, IcebergSink, Sink};

use super::site::{Site, names};
use crate::script::{options::Options, remark::Result, syntax::Entry};

pub fn sink(site: &mut Site, updates: bool) -> Result<Sink> {
    let key = site.primary_key();
    let ([_, database, table], options) = (&site.relation.path, &mut site.options);
    require_rest(options)?;
    let database = options.text("catalog-database").unwrap_or(database.clone());
    let table = format!("{database}.{}", options.text("catalog-table").unwrap_or(table.clone()));
    let upserts =
        options.take_any(&["upsert-enabled", "write.upsert.enabled"]).as_ref().map(Entry::flag).transpose()?;
    for format in ["write.format.default", "write-format"] {
        options.only(format, "parquet", "remove it")?;
    }
    options.only("format-version", "2", "remove it")?;
    options.only("overwrite-enabled", "false", "a sink removes no files")?;
    options.only("branch", "main", "remove it")?;
    options.skip(&["type", "connector", "catalog-name", "default-database", "property-version"]);
    options.tuning(&["io-impl", "cache-enabled", "cache.*", "clients", "s3.path-style-access", "write.*", "write-*"]);
    options.tuning(&[
        "commit.*",
        "history.*",
        "read.*",
        "distribution-mode",
        "target-file-size-bytes",
        "compression-*",
    ]);
    options.tuning(&["header.X-Iceberg-Access-Delegation", "token-refresh-enabled", "rest-metrics-reporting-enabled"]);

    let credential = options.text("credential");
    let (id, secret) = credential.as_ref().map(|it| it.split_once(':').unwrap_or(("", it))).unzip();
    let values = [
        ("clientId", id.map(String::from)),
        ("clientSecret", secret.map(String::from)),
        ("token", options.text("token")),
        ("AWS_ACCESS_KEY_ID", options.take_any(&["s3.access-key-id", "rest.access-key-id"]).map(|it| it.value)),
        (
            "AWS_SECRET_ACCESS_KEY",
            options.take_any(&["s3.secret-access-key", "rest.secret-access-key"]).map(|it| it.value),
        ),
        ("AWS_SESSION_TOKEN", options.take_any(&["s3.session-token", "rest.session-token"]).map(|it| it.value)),
    ];
    let oauth = IcebergOauth {
        token_url: options.text("oauth2-server-uri"),
        scope: options.text("scope"),
        audience: options.text("audience"),
    };
    let is_existing = site.table.takes_query_columns && site.table.definition.options.is_empty();
    if is_existing {
        options
            .notes
            .add(options.line, "the script does not list the table's columns, so the query's go to them by name");
    }
    if key.is_none() && (upserts == Some(true) || updates && !is_existing) {
        return site.refuse("its rows are upserted, so it needs a key; add PRIMARY KEY (...) NOT ENFORCED");
    }
    let iceberg = IcebergSink {
        catalog: options.require("uri")?.value,
        warehouse: options.text("warehouse"),
        oauth: Some(oauth).filter(|oauth| credential.is_some() && *oauth != IcebergOauth::default()),
        sigv4: sigv4(options)?,
        endpoint: options.text("s3.endpoint"),
        region: options.take_any(&["client.region", "s3.region"]).map(|entry| entry.value),
        key: key.filter(|_| updates || upserts == Some(true)),
        partition_by: names(&site.table.definition.partitioned_by),
        add_columns: Some(false),
        // Flink commits at each checkpoint.
        commit_interval: Some(Duration::ZERO),
        vended_credentials: None,
        secret_name: site.secret("", &values),
        table,
    };
    Ok(Sink { iceberg: Some(iceberg), ..Sink::default() })
}

fn require_rest(options: &mut Options) -> Result<()> {
    const PROBLEM: &str = "only a REST catalog is supported; set 'catalog-type' = 'rest' and its 'uri'";
    match options.take_any(&["catalog-type", "catalog-impl"]) {
        Some(entry) if entry.is("rest") || entry.is("org.apache.iceberg.rest.RESTCatalog") => Ok(()),
        Some(entry) => entry.refuse(&format!("is '{}', but {PROBLEM}", entry.value)),
        None => crate::script::remark::refuse(options.line, PROBLEM),
    }
}

fn sigv4(options: &mut Options) -> Result<Option<IcebergSigv4>> {
    let kinds = [("sigv4", true), ("oauth2", false), ("none", false)];
    let by_kind = options.read("rest.auth.type", |it| it.one_of(&kinds))?;
    if options.read("rest.sigv4-enabled", Entry::flag)?.or(by_kind) != Some(true) {
        return Ok(None);
    }
    let region = options.require("rest.signing-region")?.value;
    Ok(Some(IcebergSigv4 { region, service: options.text("rest.signing-name") }))
}
