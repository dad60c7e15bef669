//! Turns the properties of Kafka's Java client into a login and librdkafka's settings.

use std::collections::BTreeMap;

use streamjob_api::{KafkaOauth, MskIam, Names};

use super::site::Site;
use crate::script::{options::Options, remark::Result, syntax::Entry};

/// The properties that librdkafka has too, each with its name there.
const SHARED: [(&str, &str); 9] = [
    ("isolation.level", "isolation.level"),
    ("compression.type", "compression.type"),
    ("client.id", "client.id"),
    ("client.rack", "client.rack"),
    ("linger.ms", "linger.ms"),
    ("fetch.min.bytes", "fetch.min.bytes"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("security.protocol", "security.protocol"),
    ("sasl.mechanism", "sasl.mechanism"),
];

pub struct Client {
    pub brokers: Names,
    pub secret_name: Option<String>,
    pub oauth: Option<KafkaOauth>,
    pub msk_iam: Option<MskIam>,
    pub properties: Option<BTreeMap<String, String>>,
}

pub fn client(site: &mut Site) -> Result<Client> {
    let servers = site.options.require("properties.bootstrap.servers")?;
    let brokers = servers.value.split([',', ';']).map(|it| it.rsplit("://").next().unwrap_or(it).trim().to_owned());
    let brokers = Names(brokers.filter(|broker| !broker.is_empty()).collect());
    if brokers.is_empty() {
        return servers.refuse("must name a broker, as in 'kafka:9092'");
    }
    let mut options = Options::new([], site.options.line, site.options.notes);
    for (key, entry) in site.options.take_below("properties.") {
        options.put(&key, entry);
    }
    let mut properties: BTreeMap<_, _> =
        SHARED.iter().filter_map(|(java, own)| Some(((*own).to_owned(), options.text(java)?))).collect();
    let mut client = Client { brokers, secret_name: None, oauth: None, msk_iam: None, properties: None };
    let protocol = properties.get("security.protocol").map(|it| it.to_ascii_uppercase()).unwrap_or_default();
    let mut secret = Vec::new();
    if protocol.starts_with("SASL") {
        secret.extend(login(&mut options, &mut properties, &mut client)?);
    } else {
        properties.remove("sasl.mechanism");
    }
    if protocol.ends_with("SSL") {
        secret.extend(certificates(&mut options, &mut properties)?);
    }
    for entry in options.take_matching(&["sasl.*", "ssl.*"]) {
        options.note(&entry, "has no use in the login that the other properties choose, and is left out");
    }
    if let Some(entry) = options.take_matching(&["interceptor.classes", "partitioner.class"]).first() {
        return entry.refuse("names a Java class, which streamjob cannot load; remove it, or use `spec.flink`");
    }
    options.tuning(&["*"]);
    client.secret_name = site.secret("", &secret);
    Ok(Client { properties: Some(properties).filter(|properties| !properties.is_empty()), ..client })
}

type SecretValues = Vec<(&'static str, Option<String>)>;

fn login(
    options: &mut Options,
    properties: &mut BTreeMap<String, String>,
    client: &mut Client,
) -> Result<SecretValues> {
    let jaas = options.take("sasl.jaas.config").unwrap_or(Entry {
        key: "properties.sasl.jaas.config".into(),
        value: String::new(),
        line: options.line,
    });
    let mut values = jaas_values(&jaas.value);
    match properties.get("sasl.mechanism").map_or("GSSAPI", String::as_str) {
        "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" => match (values.remove("username"), values.remove("password")) {
            (Some(user), Some(password)) => Ok(vec![("username", Some(user)), ("password", Some(password))]),
            _ => jaas.refuse("must hold username=\"...\" and password=\"...\""),
        },
        "OAUTHBEARER" => {
            options.skip(&["sasl.login.callback.handler.class"]);
            let extensions =
                values.iter().filter_map(|(key, it)| Some((key.strip_prefix("extension_")?.into(), it.clone())));
            let extensions = Some(extensions.collect::<BTreeMap<_, _>>()).filter(|all| !all.is_empty());
            let token_url = options.require("sasl.oauthbearer.token.endpoint.url")?.value;
            let mut value =
                |old: &str, new: &str| values.remove(old).or(options.text(&format!("sasl.oauthbearer.{new}")));
            client.oauth = Some(KafkaOauth { token_url, scope: value("scope", "scope"), audience: None, extensions });
            Ok(vec![
                ("clientId", value("clientId", "client.credentials.client.id")),
                ("clientSecret", value("clientSecret", "client.credentials.client.secret")),
            ])
        }
        "AWS_MSK_IAM" => {
            options.skip(&["sasl.client.callback.handler.class"]);
            properties.remove("sasl.mechanism");
            let region = client.brokers[0].split_once(".amazonaws.com").and_then(|(host, _)| host.rsplit('.').next());
            let Some(region) = region.filter(|_| !values.contains_key("awsRoleArn")) else {
                return jaas
                    .refuse("is supported for MSK with the pod's own role, and brokers whose names hold their region");
            };
            client.msk_iam = Some(MskIam { region: region.into() });
            Ok(Vec::new())
        }
        _ => jaas.refuse(
            "goes with the 'properties.sasl.mechanism' PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM",
        ),
    }
}

/// The `name="value"` pairs of a JAAS entry.
fn jaas_values(mut text: &str) -> BTreeMap<String, String> {
    let mut values = BTreeMap::new();
    while let Some((before, rest)) = text.split_once('=') {
        let (mut letters, mut value) = (rest.trim_start().chars(), String::new());
        let quote = letters.as_str().starts_with(['"', '\'']).then(|| letters.next()).flatten();
        while let Some(letter) = letters.next().filter(|it| quote.map_or(!" \t\n;".contains(*it), |quote| quote != *it))
        {
            value.extend(if letter == '\\' { letters.next() } else { Some(letter) });
        }
        values.insert(before.split_whitespace().last().unwrap_or_default().into(), value);
        text = letters.as_str();
    }
    values
}

fn certificates(options: &mut Options, properties: &mut BTreeMap<String, String>) -> Result<SecretValues> {
    if options.text("ssl.endpoint.identification.algorithm").is_some_and(|name| name.is_empty()) {
        properties.insert("ssl.endpoint.identification.algorithm".into(), "none".into());
    }
    if let Some(entry) = options.take("ssl.truststore.location") {
        match options.get("ssl.truststore.type").is_some_and(|kind| kind.is("PEM")) {
            true => drop(properties.insert("ssl.ca.location".into(), entry.value)),
            false => options
                .note(&entry, "is a Java store, and is left out; for a private authority, add ca.crt to a Secret"),
        }
    }
    if let Some(entry) = options.take("ssl.keystore.location") {
        let advice =
            "give them in PEM, as 'properties.ssl.keystore.certificate.chain' and 'properties.ssl.keystore.key'";
        return entry.refuse(&format!("is a Java store, whose certificate and key cannot be read; {advice}"));
    }
    options.skip(&["ssl.truststore.type", "ssl.keystore.type"]);
    Ok(vec![
        ("ca.crt", options.text("ssl.truststore.certificates")),
        ("tls.crt", options.text("ssl.keystore.certificate.chain")),
        ("tls.key", options.text("ssl.keystore.key")),
    ])
}
