//! What a source or a sink is, in a few words. A label names no server, since an address may hold a password.

use streamjob_api::{Sink, Source};

/// The connector and, after `separator`, what it reads.
pub fn of_source(source: &Source, separator: &str) -> String {
    let (connector, place) = match source {
        Source { file: Some(file), .. } => ("file", without_login(&file.path)),
        Source { postgres: Some(postgres), .. } => ("postgres", postgres.table.clone()),
        Source { kafka: Some(kafka), .. } => {
            let several = kafka.topics.as_ref().map(|topics| topics.join(", ")).or(kafka.topic_pattern.clone());
            ("kafka", several.unwrap_or_else(|| kafka.topic.clone()))
        }
        Source { datagen: Some(_), .. } => return "datagen".into(),
        _ => return "source".into(),
    };
    format!("{connector}{separator}{place}")
}

/// The connector and, after `separator`, what it writes to.
pub fn of_sink(sink: &Sink, separator: &str) -> String {
    let (connector, place) = match sink {
        Sink { file: Some(file), .. } => ("file", without_login(&file.path)),
        Sink { postgres: Some(postgres), .. } => ("postgres", postgres.table.clone()),
        Sink { kafka: Some(kafka), .. } => ("kafka", kafka.topic.clone()),
        Sink { iceberg: Some(iceberg), .. } => ("iceberg", iceberg.table.clone()),
        Sink { stdout: Some(_), .. } => return "stdout".into(),
        Sink { blackhole: Some(_), .. } => return "blackhole".into(),
        _ => return "sink".into(),
    };
    format!("{connector}{separator}{place}")
}

/// Leaves out a URL's user and query, which may hold a password or a signature. The spec need not be valid.
fn without_login(path: &str) -> String {
    let Some((scheme, rest)) = path.split_once("://") else { return path.into() };
    let mut place = rest.split('?').next().unwrap_or_default();
    // A key may hold `@`, and a password `/`. No bucket's name holds `:` or `@`.
    if place.split('/').next().is_some_and(|bucket| bucket.contains([':', '@'])) {
        place = place.rsplit_once('@').map_or("", |(_, place)| place);
    }
    format!("{scheme}://{place}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_place_and_loses_its_login() {
        for (path, shown) in [
            ("in/a@b?.csv", "in/a@b?.csv"),
            ("s3://shop/team@2024/10:00", "s3://shop/team@2024/10:00"),
            ("az://shop/in?user=a@b&sig=secret", "az://shop/in"),
            ("s3://me:se/cr@et@shop/in", "s3://shop/in"),
            ("s3://me:sec?ret@shop/in", "s3://"),
        ] {
            assert_eq!(without_login(path), shown);
        }
    }
}
