//! The binary in a pseudo-terminal, which `script` provides.

use std::{
    fs::File,
    io::Write,
    process::{Child, Command, Stdio},
};

use super::{
    run::{Project, binary, streamjob},
    wait::{self, PATIENCE},
};

pub struct Terminal<'a> {
    project: &'a Project,
    columns: usize,
    script: Child,
}

impl<'a> Terminal<'a> {
    /// `streamjob run`. `rest` follows the command in the shell.
    pub fn run(project: &'a Project, kind: &str, columns: usize, rest: &str) -> Self {
        Self::start(project, kind, columns, &format!("run job.yaml {rest}"))
    }

    /// The shell reads `arguments`.
    pub fn start(project: &'a Project, kind: &str, columns: usize, arguments: &str) -> Self {
        let mut script = Command::new("script");
        script.env_clear().envs(streamjob().get_envs().filter_map(|(name, value)| Some((name, value?))));
        script.env("TERM", kind).env("BINARY", binary()).env("STREAMJOB_SILENCE", "30s").current_dir(project.dir());
        let command = format!("stty cols {columns} rows 24 -echo; exec \"$BINARY\" {arguments}");
        script.args(["-qefc", &command, "/dev/null"]).stdin(Stdio::piped());
        Self { project, columns, script: script.stdout(File::create(project.path("tty")).unwrap()).spawn().unwrap() }
    }

    pub fn sent(&self) -> String {
        self.project.read("tty")
    }

    /// The lines that a terminal would show, with those that have scrolled away, each of them unwrapped.
    pub fn screen(&self) -> Vec<String> {
        let apply = |line: &str| {
            // Erasing a line that has wrapped would leave its start behind.
            let (erased, shown) = line.rsplit_once("\r\x1b[2K").unwrap_or(("", line));
            assert!(erased.split("\r\x1b[2K").all(|it| it.chars().count() <= self.columns), "{line:?}");
            shown.to_owned()
        };
        self.sent().split("\r\n").map(apply).collect()
    }

    /// Waits for a line of progress that passes `test`, and returns it.
    #[track_caller]
    pub fn until_line(&self, test: impl Fn(&str) -> bool) -> String {
        wait::until("a line of progress", PATIENCE, || self.screen().pop().filter(|line| test(line)))
    }

    pub fn press(&self, keys: &str) {
        self.script.stdin.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Presses Ctrl-C, and returns what stays on the screen.
    pub fn interrupt(&mut self) -> Vec<String> {
        self.press("\x03");
        self.finish()
    }

    pub fn finish(&mut self) -> Vec<String> {
        assert!(wait::until("the run to end", PATIENCE, || self.script.try_wait().unwrap()).success());
        self.screen()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.script.kill().ok();
        self.script.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- the terminal: {:?}", self.sent());
        }
    }
}
