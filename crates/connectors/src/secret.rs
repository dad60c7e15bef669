//! A database's or broker's credentials, as the Secret's files have them now.

use streamjob_api::protocol::Site;
use streamjob_checkpoint::SecretFolder;

#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: Option<String>,
    /// For an OAuth server.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// PEM, as are the client's certificate and key.
    pub ca: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Credentials {
    /// The caller waits an error out as an outage. Its text never includes a file's content.
    pub fn read(secret: Option<&str>, site: &Site) -> Result<Self, String> {
        let Some(secret) = secret else { return Ok(Self::default()) };
        let folder = SecretFolder::find(site, secret).ok_or_else(|| format!("the Secret {secret} is missing"))?;
        let read = |key: &str| match folder.text(key) {
            // Editors and `echo` add a byte order mark or a line end, which is no part of a password.
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())),
            Err(error) if error.is_missing() => Ok(None),
            Err(error) => Err(error.to_string()),
        };
        let found = Self {
            username: read("username")?,
            password: read("password")?,
            client_id: read("clientId")?,
            client_secret: read("clientSecret")?,
            ca: read("ca.crt")?,
            certificate: read("tls.crt")?,
            key: read("tls.key")?,
        };
        if found == Self::default() {
            return Err(format!(
                "the Secret {secret} has none of username, password, ca.crt, tls.crt and tls.key, nor clientId and \
                 clientSecret for Kafka's oauth"
            ));
        }
        Ok(found)
    }
}
