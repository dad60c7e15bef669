//! What a worker is told before its start order.

use std::{fmt::Display, net::SocketAddr, path::PathBuf, str::FromStr};

use streamjob_api::{Failure, protocol::env};

use crate::{crashed, state::Identity, supervisor::link::SUPERVISED};

pub(crate) struct Settings {
    pub identity: Identity,
    pub listen: SocketAddr,
    pub admin_listen: Option<SocketAddr>,
    pub memory_limit: Option<u64>,
    /// Only `streamjob run` sets it.
    pub address_file: Option<PathBuf>,
    pub has_supervisor: bool,
}

impl Settings {
    pub fn from_env() -> Result<Self, Failure> {
        Ok(Self {
            identity: Identity {
                worker: needed(env::WORKER)?,
                attempt: needed(env::ATTEMPT)?,
                token: needed(env::TOKEN)?,
            },
            listen: needed(env::LISTEN)?,
            admin_listen: optional(env::ADMIN_LISTEN)?,
            memory_limit: optional(env::MEMORY_LIMIT)?,
            address_file: std::env::var_os(env::ADDRESS_FILE).map(PathBuf::from),
            has_supervisor: std::env::var_os(SUPERVISED).is_some(),
        })
    }
}

fn optional<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>, Failure> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|error| crashed(format!("{name}: {error}")))).transpose()
}

pub(crate) fn needed<T: FromStr<Err: Display>>(name: &str) -> Result<T, Failure> {
    optional(name)?.ok_or_else(|| crashed(format!("{name} is not set; the operator and `streamjob run` start workers")))
}
