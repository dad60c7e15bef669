//! A bucket's Secret: its keys, its `ca.crt`, and any other settings of its service.

use std::collections::BTreeMap;

use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::SecretFolder;

#[derive(Default, PartialEq)]
pub(super) struct Secret {
    /// By the name of their variable. An empty one takes back that of the environment.
    pub settings: BTreeMap<String, String>,
    pub certificates: Vec<CertificateDer<'static>>,
}

impl Secret {
    /// Reads the keys that `setting` knows. Only those that `is_document` may have several lines.
    pub fn read<K>(
        folder: &SecretFolder,
        setting: impl Fn(&str) -> Option<K>,
        is_document: impl Fn(K) -> bool,
    ) -> Result<Self, String> {
        let name = folder.name();
        let read = |key: &str| match folder.text(key) {
            // Editors and `echo` add a byte order mark or a line end, which is no part of a key.
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim().to_owned()),
            Err(error) if error.is_missing() => Ok(String::new()),
            Err(error) => Err(error.to_string()),
        };
        let mut settings = BTreeMap::new();
        for key in folder.keys() {
            let Some(setting) = setting(&key) else { continue };
            let text = read(&key)?;
            // The signer panics on text that cannot be in a header.
            if text.contains(char::is_control) && !is_document(setting) {
                return Err(format!("{key} of the Secret {name} must be one line"));
            }
            settings.insert(key, text);
        }
        let certificates: Result<_, _> = CertificateDer::pem_slice_iter(read("ca.crt")?.as_bytes()).collect();
        Ok(Self { settings, certificates: certificates.map_err(|_| "the Secret's ca.crt is not PEM")? })
    }

    /// The settings in force: those of `environment` that `is_inherited`, and the Secret's over them.
    pub fn over<K>(
        &self,
        environment: impl Iterator<Item = (String, String)>,
        setting: impl Fn(&str) -> Option<K>,
        is_inherited: impl Fn(&K) -> bool,
    ) -> Vec<(K, String)>
    where
        K: PartialEq,
    {
        let known = |(name, value): (String, String)| Some((setting(&name)?, value));
        let own: Vec<_> = self.settings.clone().into_iter().filter_map(known).collect();
        let is_kept = |(key, _): &(K, String)| is_inherited(key) && own.iter().all(|(own, _)| own != key);
        let inherited: Vec<_> = environment.filter_map(known).filter(is_kept).collect();
        inherited.into_iter().chain(own).filter(|(_, value)| !value.is_empty()).collect()
    }

    /// Whether the Secret gives `key` a value, under any of its names.
    pub fn sets<K: PartialEq>(&self, setting: impl Fn(&str) -> Option<K>, key: K) -> bool {
        self.settings.iter().any(|(name, value)| !value.is_empty() && setting(name).as_ref() == Some(&key))
    }
}
