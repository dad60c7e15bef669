//! Hints for errors that do not say how to fix them, or say it only in librdkafka's terms.

const LOG_IN: &str = "Put username and password in a Secret, and name it in secretName";

/// Each hint with the text of the error that it is for.
const HINTS: [(&str, &str); 6] = [
    ("Broker transport failure", "If the brokers ask for TLS or a login, check secretName and its Secret's keys"),
    ("SASL mechanism GSSAPI", LOG_IN),
    ("sasl.password must be set", LOG_IN),
    ("Unsupported SASL mechanism", "sasl.mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"),
    ("certificate verify failed", "For a private authority, add its ca.crt to the Secret"),
    ("connecting to a PLAINTEXT broker", "For a login without TLS, set the property security.protocol: SASL_PLAINTEXT"),
];

/// `brokers` are those of the spec.
pub fn hint(error: &str, brokers: &[String]) -> Option<&'static str> {
    let is_refused = error.contains("Connect to ") || error.contains("Failed to resolve");
    if is_refused && !brokers.iter().any(|broker| error.contains(broker)) {
        return Some("That address is from a broker's advertised.listeners");
    }
    HINTS.iter().find(|(words, _)| error.contains(words)).map(|(_, hint)| *hint)
}

#[cfg(test)]
mod tests {
    use super::hint;

    #[test]
    fn an_address_that_is_not_the_users_is_traced_to_the_brokers() {
        let error = "kafka-0:9092/1: Failed to resolve 'kafka-0:9092': Name or service not known";
        assert!(hint(error, &["kafka:9092".into()]).unwrap().contains("advertised.listeners"));
        assert_eq!(hint(error, &["kafka-0:9092".into()]), None);
    }
}
