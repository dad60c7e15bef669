//! How a Kafka source or sink logs in, and the client's settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Invalid, require};

/// SASL OAUTHBEARER, with OAuth's client credentials grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaOauth {
    /// The OAuth server's token endpoint.
    pub token_url: String,
    /// The scopes to ask for, with spaces between them.
    pub scope: Option<String>,
    /// The audience to ask for.
    pub audience: Option<String>,
    /// SASL extensions for the broker, such as `logicalCluster`.
    pub extensions: Option<BTreeMap<String, String>>,
}

/// Amazon MSK's IAM access control.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MskIam {
    /// The cluster's region, such as `eu-west-1`.
    pub region: String,
}

impl KafkaOauth {
    fn validate(&self, field: &str) -> Result<(), Invalid> {
        let url = Url::parse(&self.token_url).ok().filter(|url| ["https", "http"].contains(&url.scheme()));
        require(url.is_some(), format!("{field}.tokenUrl"), "must be an https:// or http:// URL")?;
        require(
            url.is_some_and(|url| url.username().is_empty() && url.password().is_none()),
            format!("{field}.tokenUrl"),
            "credentials go in the Secret, as clientId and clientSecret",
        )?;
        self.extensions.iter().flatten().try_for_each(|(name, value)| {
            let is_name = !name.is_empty() && name != "auth" && name.chars().all(|c| c.is_ascii_alphabetic());
            require(
                is_name && value.chars().all(|c| (' '..='~').contains(&c)),
                format!("{field}.extensions[{name}]"),
                "needs a name of letters other than `auth`, and a value of printable ASCII",
            )
        })
    }
}

pub(super) fn validate_client(
    secret: Option<&str>,
    oauth: &Option<KafkaOauth>,
    msk_iam: &Option<MskIam>,
    properties: Option<&BTreeMap<String, String>>,
    field: &str,
) -> Result<(), Invalid> {
    require(oauth.is_none() || msk_iam.is_none(), field, "set at most one of oauth and mskIam")?;
    if let Some(oauth) = oauth {
        oauth.validate(&format!("{field}.oauth"))?;
        require(
            secret.is_some(),
            format!("{field}.secretName"),
            "oauth needs a Secret with clientId and clientSecret",
        )?;
    }
    if let Some(MskIam { region }) = msk_iam {
        let is_region = !region.is_empty() && region.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        require(is_region, format!("{field}.mskIam.region"), "must be a region such as eu-west-1")?;
    }
    let has_tokens = oauth.is_some() || msk_iam.is_some();
    for (name, value) in properties.into_iter().flatten() {
        let problem = match name.strip_prefix("topic.").unwrap_or(name) {
            "bootstrap.servers" | "metadata.broker.list" => "set brokers instead",
            "group.id" => "set groupId instead",
            "auto.offset.reset" => "set startFrom instead",
            "sasl.password" | "sasl.jaas.config" | "ssl.key.pem" | "ssl.key.password" | "ssl.keystore.password" => {
                "credentials go in the Secret, as username, password, tls.crt and tls.key"
            }
            "sasl.mechanism" | "sasl.mechanisms" if value == "AWS_MSK_IAM" => "set mskIam instead",
            "sasl.mechanism" | "sasl.mechanisms" if has_tokens && value != "OAUTHBEARER" => {
                "oauth and mskIam use OAUTHBEARER, so remove it"
            }
            "security.protocol" if has_tokens && !value.to_lowercase().starts_with("sasl_") => {
                "oauth and mskIam need SASL_SSL or SASL_PLAINTEXT"
            }
            "sasl.oauthbearer.method" if value.eq_ignore_ascii_case("oidc") => "set oauth instead",
            "enable.auto.commit" | "auto.commit.enable" | "enable.auto.offset.store" | "enable.partition.eof" => {
                "offsets follow the checkpoints, so remove it"
            }
            "acks" | "request.required.acks" | "delivery.report.only.error" => {
                "the sink waits for every replica, so remove it"
            }
            "transactional.id" => "set delivery: ExactlyOnce on the sink, and transactionalIdPrefix if you need one",
            "plugin.library.paths" => "plugins are not loaded, so remove it",
            _ => continue,
        };
        return Err(Invalid::new(format!("{field}.properties[{name}]"), problem));
    }
    Ok(())
}
