//! The connector `jdbc`, for PostgreSQL.

use streamjob_api::{Duration, Lookup, PostgresSink, PostgresSource, Sink, Source};
use url::form_urlencoded;

use super::site::Site;
use crate::script::{options::Options, remark::Result, syntax::Entry};

pub fn source(site: &mut Site, is_lookup: bool) -> Result<Source> {
    let (url, secret_name, table) = connection(site)?;
    let lookup = is_lookup.then(|| cache(&mut site.options)).transpose()?;
    if !is_lookup && let Some(entry) = site.options.get("scan.partition.column") {
        return entry.refuse(
            "would leave out the rows beyond its bounds; remove the 'scan.partition' options, and filter with WHERE",
        );
    }
    site.options.tuning(&["scan.fetch-size", "scan.auto-commit", "filter.handling.policy"]);
    site.options.skip(&[if is_lookup { "scan.partition.*" } else { "lookup.*" }]);
    let postgres = PostgresSource { url, secret_name, table, ..PostgresSource::default() };
    Ok(Source { postgres: Some(postgres), lookup, ..Source::default() })
}

pub fn sink(site: &mut Site, updates: bool) -> Result<Sink> {
    let ((url, secret_name, table), key) = (connection(site)?, site.primary_key());
    site.refuse_updates(updates && key.is_none(), "add PRIMARY KEY (...) NOT ENFORCED, by which rows are upserted")?;
    site.options.tuning(&["sink.buffer-flush.*", "sink.max-retries"]);
    site.options.skip(&["filter.handling.policy"]);
    Ok(Sink { postgres: Some(PostgresSink { url, secret_name, table, key }), ..Sink::default() })
}

fn cache(options: &mut Options) -> Result<Lookup> {
    options.tuning(&["lookup.max-retries", "lookup.async"]);
    let kind = options.read("lookup.cache", |it| it.one_of(&[("NONE", false), ("PARTIAL", true)]))?;
    let is_legacy = options.get("lookup.cache.max-rows").is_some() && options.get("lookup.cache.ttl").is_some();
    let keys = options.take_any(&["lookup.partial-cache.max-rows", "lookup.cache.max-rows"]);
    let ttl = options.take_any(&["lookup.partial-cache.expire-after-write", "lookup.cache.ttl"]);
    let idle = options.take("lookup.partial-cache.expire-after-access");
    let missing = options
        .take_matching(&[
            "lookup.partial-cache.cache-missing-key",
            "lookup.partial-cache.caching-missing-key",
            "lookup.cache.caching-missing-key",
        ])
        .pop();
    let cache_ttl = ttl.as_ref().or(idle.as_ref()).map(Entry::duration).transpose()?;
    let cache_keys = keys.as_ref().map(Entry::number::<i64>).transpose()?.map(|it| it.clamp(0, u32::MAX.into()) as u32);
    if kind != Some(true) && !is_legacy || cache_ttl == Some(Duration::ZERO) || cache_keys == Some(0) {
        for entry in [keys, ttl, idle, missing].iter().flatten() {
            options.note(entry, "has no effect, since the options turn no cache on");
        }
        return Ok(Lookup { cache_ttl: Some(Duration::ZERO), ..Lookup::default() });
    }
    idle.inspect(|entry| options.note(entry, "counts from when a key was asked for, and not from its last use"));
    if cache_ttl.is_none() {
        options.notes.add(options.line, "the cache has no expiry in the script, and gets one of a minute");
    }
    Ok(Lookup { cache_ttl, cache_keys, cache_missing: missing.as_ref().map(Entry::flag).transpose()? })
}

/// The URL, the Secret and the table.
fn connection(site: &mut Site) -> Result<(String, Option<String>, String)> {
    let options = &mut site.options;
    let (entry, mut table) = (options.require("url")?, options.require("table-name")?.value);
    // What stands before the `?` goes into the manifest, so it must hold no login.
    let Some(rest) = entry
        .value
        .trim()
        .strip_prefix("jdbc:postgresql://")
        .filter(|rest| !rest.split('?').take(1).any(|it| it.contains(['@', '='])))
    else {
        let form = "jdbc:postgresql://host:5432/database, with any parameters after a `?`";
        return entry.refuse(&format!("must be {form}; for another database, use `spec.flink`"));
    };
    options.only("driver", "org.postgresql.Driver", "remove it")?;
    options.tuning(&["connection.max-retry-timeout"]);
    let (mut user, mut password, mut settings) = (options.text("username"), options.text("password"), Vec::new());
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "user" => user = Some(value.into()),
            "password" => password = Some(value.into()),
            "sslmode" => settings = vec![format!("sslmode={value}")],
            "ssl" if settings.is_empty() && value != "false" => settings.push("sslmode=verify-full".into()),
            "ssl" => {}
            "currentSchema" if !table.contains('.') && !value.contains(',') => table = format!("{value}.{table}"),
            "currentSchema" if table.contains('.') => {}
            "currentSchema" | "options" | "sslcert" | "sslkey" | "sslrootcert" => {
                let advice = "name the schema in 'table-name', and put ca.crt, tls.crt and tls.key in the Secret";
                return entry.refuse(&format!("has the parameter {name}, which is not supported; {advice}"));
            }
            _ => options
                .note(&entry, &format!("has the parameter {name}, which only tunes Java's driver and is left out")),
        }
    }
    let query = settings.iter().map(|setting| format!("?{setting}")).collect::<String>();
    Ok((url(user.as_deref(), &format!("{place}{query}")), site.secret("", &[("password", password)]), table))
}

/// `place` is what follows the user: the host, the port and the database.
pub fn url(user: Option<&str>, place: &str) -> String {
    let user = user.map(|user| escaped(user) + "@").unwrap_or_default();
    format!("postgres://{user}{place}")
}

pub fn escaped(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
