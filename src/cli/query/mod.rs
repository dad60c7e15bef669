//! `streamjob sql`.

mod arguments;
mod places;
mod prompt;
mod session;

use streamjob_api::Dialect;

pub use self::arguments::Arguments;
use self::session::Session;
use super::error::Error;

pub async fn sql(arguments: Arguments) -> Result<(), Error> {
    let mut session = Session::open(&arguments, arguments.flink.then_some(Dialect::Flink))?;
    match &arguments.query {
        Some(query) => session.execute(query).await.map(drop),
        None => prompt::run(&mut session).await,
    }
}
