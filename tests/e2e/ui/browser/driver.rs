//! Plays the scenarios of `ui/tests` in Chromium.

use std::{
    io::{BufRead, BufReader, Read, Seek, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::support::{program, repository, skip};

const HOW: &str = "use tests/run, which installs it";

pub struct Browser {
    chromium: PathBuf,
    node: PathBuf,
}

impl Browser {
    /// `None`, after a skip, where a part is not installed.
    pub fn find() -> Option<Self> {
        let (chromium, node) = (program("chromium", HOW)?, program("node", HOW)?);
        if !repository("ui/node_modules/playwright-core").is_dir() {
            skip("a test that needs playwright-core", HOW);
            return None;
        }
        Some(Self { chromium, node })
    }

    /// Opens `address`, and plays the scenarios one after the other. A scenario gives a cue for what happens outside
    /// the browser, such as killing a worker or checking an effect, and goes on once `on_cue` has returned.
    #[track_caller]
    pub fn play(&self, address: &str, scenarios: &[&str], mut on_cue: impl FnMut(&str)) {
        let mut errors = tempfile::tempfile().unwrap();
        let mut command = Command::new(&self.node);
        command.arg(repository("ui/tests/play.js")).arg(&self.chromium).arg(address).args(scenarios);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone().unwrap());
        // If `on_cue` panics, the script's input closes, and it ends with its browser.
        let mut script = command.spawn().unwrap();
        for cue in BufReader::new(script.stdout.take().unwrap()).lines() {
            on_cue(&cue.unwrap());
            writeln!(script.stdin.as_ref().unwrap()).unwrap();
        }
        let _input = script.stdin.take();
        let (status, mut text) = (script.wait().unwrap(), String::new());
        errors.rewind().and_then(|()| errors.read_to_string(&mut text)).unwrap();
        assert!(status.success(), "{scenarios:?} failed:\n{text}");
    }
}
