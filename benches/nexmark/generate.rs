//! `cargo run --example nexmark -- FOLDER COUNT PER_SECOND` writes the input of the Nexmark queries.

mod events;

use std::{env, error::Error, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [folder, count, per_second] = &arguments[..] else {
        return Err("give a folder, the number of events, and how many of them make a second".into());
    };
    Ok(events::write(Path::new(folder), count.parse()?, per_second.parse()?)?)
}
