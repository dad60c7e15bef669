//! A token for Amazon MSK's IAM access control: a URL presigned with Signature Version 4, in base64.
//!
//! `object_store` presigns only for S3.

use std::time::Duration;

use aws_lc_rs::{digest, hmac};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use object_store::aws::AwsCredential;
use streamjob_api::Timestamp;
use url::form_urlencoded::byte_serialize;

use crate::{aws_identity::AwsIdentity, token::Token};

const SERVICE: &str = "kafka-cluster";
/// The URL is valid for 15 minutes, but temporary keys are renewed only 5 minutes before they expire.
const LIFETIME: Duration = Duration::from_secs(300);

pub struct Signer {
    region: String,
    identity: AwsIdentity,
}

impl Signer {
    pub fn new(region: String) -> Self {
        Self { region, identity: AwsIdentity::default() }
    }

    pub async fn token(&self) -> Result<Token, String> {
        let keys = self.identity.keys(&self.region).await.map_err(|cause| {
            format!("the pod has no AWS identity for mskIam ({cause}). Give its service account an IAM role")
        })?;
        let issued = Timestamp::now();
        let value = BASE64_URL_SAFE_NO_PAD.encode(presign(&self.region, &keys, issued));
        Ok(Token { value, issued, lifetime: LIFETIME })
    }
}

fn presign(region: &str, keys: &AwsCredential, now: Timestamp) -> String {
    let (host, time) = (format!("kafka.{region}.amazonaws.com"), now.strftime("%Y%m%dT%H%M%SZ").to_string());
    let scope = [&time[..8], region, SERVICE, "aws4_request"];
    // In the order of their names, as they are signed.
    let query = [
        ("Action", Some(format!("{SERVICE}:Connect"))),
        ("X-Amz-Algorithm", Some("AWS4-HMAC-SHA256".into())),
        ("X-Amz-Credential", Some(format!("{}/{}", keys.key_id, scope.join("/")))),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some("900".into())),
        ("X-Amz-Security-Token", keys.token.clone()),
        ("X-Amz-SignedHeaders", Some("host".into())),
    ];
    let query = query.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", escape(&value?))));
    let query = query.collect::<Vec<_>>().join("&");

    let sha256 = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", sha256(""));
    let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{}\n{}", scope.join("/"), sha256(&request));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let signature = scope.into_iter().chain([&*to_sign]).fold(format!("AWS4{}", keys.secret_key).into_bytes(), sign);
    let agent = escape(concat!("streamjob/", env!("CARGO_PKG_VERSION")));
    format!("https://{host}/?{query}&X-Amz-Signature={}&User-Agent={agent}", hex(&signature))
}

/// A form's encoding differs from RFC 3986 in three characters.
fn escape(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20").replace('*', "%2A").replace("%7E", "~")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
