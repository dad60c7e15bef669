//! An Apache Iceberg table, as a sink.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Duration, Invalid, Names, require};

/// A table in an Iceberg REST catalog, whose columns are matched by name. It is created if it is missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IcebergSink {
    /// The catalog's address without `/v1`, such as `http://catalog:8181`.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^https?://') && !self.matches('://[^/]*@')",
        "message": "must be an https:// or http:// URL; credentials go in the Secret",
    }]))]
    pub catalog: String,
    /// Which of the catalog's warehouses has the table, if it has several.
    pub warehouse: Option<String>,
    /// The namespace and the table, with dots between them: `web.clicks`.
    #[schemars(length(max = 1024))]
    pub table: String,
    /// A Secret with `token`, or `clientId` and `clientSecret`, for the catalog; with the bucket's keys, as in
    /// `checkpointing.storage`; or with both.
    pub secret_name: Option<String>,
    /// Where and for what the Secret's `clientId` and `clientSecret` get a token.
    pub oauth: Option<IcebergOauth>,
    /// Signs requests to the catalog with AWS Signature Version 4.
    pub sigv4: Option<IcebergSigv4>,
    /// Whether to ask the catalog for the bucket's keys, and to prefer them. Default: true.
    pub vended_credentials: Option<bool>,
    /// The address of the S3-compatible server that holds the table's files. Default: the one that the catalog names.
    pub endpoint: Option<String>,
    /// The region of the table's bucket. Default: the one that the catalog names.
    pub region: Option<String>,
    /// The column, or list of columns, by which rows are upserted. Absent: rows are appended or, if the result updates
    /// them, upserted and deleted by its own key.
    pub key: Option<Names>,
    /// How a table that the sink creates is partitioned: columns, and `year(c)`, `month(c)`, `day(c)`, `hour(c)`,
    /// `bucket(n, c)` or `truncate(n, c)`. A table that exists keeps its own.
    pub partition_by: Option<Names>,
    /// Whether columns and nested fields that the table lacks are added to it. Default: true.
    pub add_columns: Option<bool>,
    /// The least time between two commits. Default: 1m.
    pub commit_interval: Option<Duration>,
}

/// OAuth's client credentials grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IcebergOauth {
    /// The token endpoint. Default: the catalog's own, `/v1/oauth/tokens`.
    pub token_url: Option<String>,
    /// The scopes to ask for, with spaces between them. Default: catalog.
    pub scope: Option<String>,
    /// The audience to ask for.
    pub audience: Option<String>,
}

/// The keys are the Secret's `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, or else the pod's identity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IcebergSigv4 {
    /// The catalog's region, such as `eu-west-1`.
    pub region: String,
    /// The service's signing name, such as `glue` or `s3tables`. Default: execute-api.
    pub service: Option<String>,
}

impl IcebergSink {
    pub fn commit_interval(&self) -> Duration {
        self.commit_interval.unwrap_or(Duration::from_secs(60))
    }

    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        validate_url(&self.catalog, format!("{field}.catalog"))?;
        require(
            !self.catalog.trim_end_matches('/').ends_with("/v1"),
            format!("{field}.catalog"),
            "must not end in /v1, which is added to it",
        )?;
        require(
            self.table.contains('.')
                && self.table.split('.').all(|part| !part.is_empty() && !part.contains(char::is_control)),
            format!("{field}.table"),
            "must be a namespace and a table, such as web.clicks",
        )?;
        self.endpoint.iter().try_for_each(|url| validate_url(url, format!("{field}.endpoint")))?;
        let is_word =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let region = "must be a region, such as eu-west-1";
        require(self.region.as_deref().is_none_or(is_word), format!("{field}.region"), region)?;
        if let Some(oauth) = &self.oauth {
            oauth.token_url.iter().try_for_each(|url| validate_url(url, format!("{field}.oauth.tokenUrl")))?;
            require(self.sigv4.is_none(), format!("{field}.oauth"), "cannot go with sigv4; remove one")?;
            require(
                self.secret_name.is_some(),
                format!("{field}.secretName"),
                "is needed for oauth: a Secret with clientId and clientSecret",
            )?;
        }
        let Some(IcebergSigv4 { region: name, service }) = &self.sigv4 else { return Ok(()) };
        require(is_word(name), format!("{field}.sigv4.region"), region)?;
        require(service.as_deref().is_none_or(is_word), format!("{field}.sigv4.service"), "must be a name such as glue")
    }
}

fn validate_url(url: &str, field: String) -> Result<(), Invalid> {
    let is_plain =
        |url: Url| ["https", "http"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none();
    require(
        Url::parse(url).is_ok_and(is_plain),
        field,
        "must be an https:// or http:// URL; credentials go in the Secret",
    )
}
