//! The lines at the bottom of a terminal that are drawn again and again.

use std::io;

use console::Term;

use crate::cli::{error::Error, output::escape_controls};

pub struct LiveTable {
    terminal: Term,
    lines: usize,
}

impl LiveTable {
    pub fn on_terminal() -> Option<Self> {
        let terminal = Term::buffered_stdout();
        let can_redraw = terminal.is_term() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        can_redraw.then_some(Self { terminal, lines: 0 })
    }

    /// The width and the height.
    pub fn size(&self) -> (u16, usize) {
        let (height, width) = self.terminal.size();
        (width, height.into())
    }

    pub fn draw(&mut self, frame: &str) -> Result<(), Error> {
        self.replace(&escape_controls(frame)).map_err(Error::other)
    }

    pub fn clear(&mut self) -> Result<(), Error> {
        self.draw("")
    }

    /// A line that wrapped or scrolled away could not be erased.
    fn replace(&mut self, frame: &str) -> io::Result<()> {
        let (width, height) = self.size();
        self.terminal.clear_line()?;
        self.terminal.clear_last_lines(std::mem::take(&mut self.lines))?;
        for line in frame.lines().take(height.saturating_sub(1)) {
            self.terminal.write_line(&console::truncate_str(line, width.into(), "…"))?;
            self.lines += 1;
        }
        self.terminal.flush()
    }
}
