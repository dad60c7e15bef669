//! The client of Amazon S3, and of servers that are compatible with it.

use std::collections::BTreeMap;

use object_store::{
    ClientConfigKey,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey},
};

use super::{
    client::{Settings, environment, retry},
    secret::Secret,
};
use crate::SecretFolder;

fn read(folder: &SecretFolder) -> Result<Secret, String> {
    Secret::read(folder, setting, |key| key == AmazonS3ConfigKey::Client(ClientConfigKey::ProxyCaCertificate))
}

/// Any other settings and the certificates still come from `folder`.
pub(super) fn secret_with_keys(
    folder: Option<&SecretFolder>,
    keys: &BTreeMap<String, String>,
) -> Result<Secret, String> {
    let mut secret = folder.map(read).transpose()?.unwrap_or_default();
    secret.settings.extend(keys.clone());
    Ok(secret)
}

pub(super) fn secret(folder: &SecretFolder) -> Result<Secret, String> {
    let secret = read(folder)?;
    for key in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        if secret.settings.get(key).is_none_or(String::is_empty) {
            return Err(format!("the Secret {} has no {key}", folder.name()));
        }
    }
    Ok(secret)
}

pub(super) fn client(settings: &Settings) -> object_store::Result<AmazonS3> {
    let mut builder = settings.secret.map_or_else(AmazonS3Builder::from_env, |secret| builder(secret, environment()));
    if let Some(region) = &settings.storage.region {
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = &settings.storage.endpoint {
        builder = builder
            .with_config(AmazonS3ConfigKey::S3Endpoint, endpoint)
            .with_allow_http(endpoint.starts_with("http://"));
    }
    for (key, value) in settings.options(builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_none()) {
        builder = builder.with_config(AmazonS3ConfigKey::Client(key), value);
    }
    builder.with_bucket_name(settings.bucket).with_retry(retry()).with_http_connector(settings.connector()).build()
}

/// The settings of `environment`, and the Secret's over them. Credentials come from the Secret alone.
fn builder(secret: &Secret, environment: impl Iterator<Item = (String, String)>) -> AmazonS3Builder {
    use AmazonS3ConfigKey::{DefaultRegion, Endpoint, Region, S3Endpoint, Token};
    // Of two names for one thing, the builder prefers one wherever it comes from.
    let meaning = |name: &str| match setting(name) {
        Some(DefaultRegion) => Some(Region),
        Some(S3Endpoint) => Some(Endpoint),
        other => other,
    };
    let own: Vec<_> = secret.settings.keys().map(|name| meaning(name)).chain([Some(Token)]).collect();
    let inherited = environment.filter(|(name, _)| !own.contains(&meaning(name)));
    let all = inherited.chain(secret.settings.clone()).filter(|(_, value)| !value.is_empty());
    let known = all.filter_map(|(name, value)| Some((setting(&name)?, value)));
    known.fold(AmazonS3Builder::new(), |builder, (setting, value)| builder.with_config(setting, value))
}

/// What a variable sets. With a Secret, requests are always signed and the server is always verified.
fn setting(variable: &str) -> Option<AmazonS3ConfigKey> {
    use AmazonS3ConfigKey::{Client, SkipSignature};
    let setting = variable.starts_with("AWS_").then(|| variable.to_ascii_lowercase().parse().ok())?;
    setting.filter(|setting| !matches!(setting, SkipSignature | Client(ClientConfigKey::AllowInvalidCertificates)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use streamjob_api::protocol::Site;

    use super::*;

    #[test]
    fn the_environments_settings_stay_in_force_under_the_secrets_but_its_credentials_do_not() {
        let dir = tempfile::tempdir().unwrap();
        // The variable, its value in the environment, its value in the Secret, and the value in force.
        let cases = [
            ("AWS_ACCESS_KEY_ID", "pod", Some("secret\n"), Some("secret")),
            ("AWS_SECRET_ACCESS_KEY", "pod", Some("secret"), Some("secret")),
            ("AWS_SESSION_TOKEN", "pod", None, None),
            ("AWS_SERVER_SIDE_ENCRYPTION", "aws:kms", None, Some("aws:kms")),
            ("AWS_SSE_KMS_KEY_ID", "pod", Some("secret"), Some("secret")),
            ("AWS_REGION", "eu-west-1", None, Some("eu-west-1")),
            ("AWS_PROXY_URL", "http://proxy", Some(""), None),
            ("AWS_SKIP_SIGNATURE", "true", None, Some("false")),
            ("AWS_ALLOW_INVALID_CERTIFICATES", "true", Some("true"), Some("false")),
        ];
        for (name, _, own, _) in cases {
            own.inspect(|own| fs::write(dir.path().join(name), own).unwrap());
        }
        let environment = cases.iter().map(|(name, value, ..)| (name.to_string(), value.to_string()));
        let site = Site { secrets: [("s3".into(), dir.path().into())].into(), ..Site::default() };
        let builder = builder(&secret(&SecretFolder::find(&site, "s3").unwrap()).unwrap(), environment);
        for (name, .., in_force) in cases {
            assert_eq!(builder.get_config_value(&name.to_lowercase().parse().unwrap()).as_deref(), in_force, "{name}");
        }
    }

    #[test]
    fn the_secrets_region_and_endpoint_win_under_either_of_their_names() {
        let settings = ["AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL"].map(|name| (name.into(), "secret".into()));
        let environment = ["AWS_REGION", "AWS_ENDPOINT_URL_S3"].map(|name| (name.into(), "pod".into()));
        let builder = builder(&Secret { settings: settings.into(), certificates: Vec::new() }, environment.into_iter());
        assert_eq!(builder.get_config_value(&AmazonS3ConfigKey::Region).as_deref(), Some("secret"));
        assert_eq!(builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint), None);
    }
}
