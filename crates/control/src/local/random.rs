//! Names that cannot be guessed, for a job's UID and its workers' token.

use super::error::{Error, failed_to};

pub fn random_name() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other).map_err(failed_to("get random bytes"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
