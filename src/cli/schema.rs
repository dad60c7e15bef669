//! `streamjob schema`.

use super::error::Error;

pub fn schema() -> Result<(), Error> {
    Err(Error::other("not written yet"))
}
