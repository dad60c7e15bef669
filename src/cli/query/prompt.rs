//! Reads statements from the keyboard, or from standard input.

use std::io::IsTerminal;

use rustyline::{DefaultEditor, error::ReadlineError};

use super::session::Session;
use crate::cli::{error::Error, output::print_stderr, result::Ending};

const HELP: &str = "End each statement with a semicolon. Ctrl-C stops a query, and Ctrl-D leaves.
  SELECT * FROM 'orders.csv' LIMIT 5;    reads a file, a folder, a bucket prefix or a topic
  SHOW TABLES;                           lists the sources and steps
  DESCRIBE orders;                       lists the columns of a table or a query";

/// At the keyboard, an error is shown and the prompt goes on. Otherwise an error or Ctrl-C ends the command.
pub async fn run(session: &mut Session<'_>) -> Result<(), Error> {
    let (mut editor, is_typed) = (DefaultEditor::new().map_err(Error::other)?, std::io::stdin().is_terminal());
    if is_typed {
        print_stderr(HELP);
    }
    let mut pending = String::new();
    loop {
        let prompt = match (is_typed, pending.is_empty()) {
            (false, _) => "",
            (true, true) => "sql> ",
            (true, false) => "  -> ",
        };
        match tokio::task::block_in_place(|| editor.readline(prompt)) {
            Ok(line) => pending += &format!("{}\n", line.trim_start_matches('\u{feff}')),
            Err(ReadlineError::Interrupted) => pending.clear(),
            Err(ReadlineError::Eof) if is_typed || pending.is_empty() => return Ok(()),
            Err(ReadlineError::Eof) => return session.execute(&pending).await.map(drop),
            Err(error) => return Err(Error::Input(format!("cannot read standard input: {error}"))),
        }
        match pending.trim().trim_end_matches(';').to_ascii_lowercase().as_str() {
            "quit" | "exit" | "\\q" => return Ok(()),
            "help" | "\\?" => {
                print_stderr(HELP);
                pending.clear();
            }
            _ => {}
        }
        let (statements, rest) = streamjob_sql::split_statements(&pending);
        for statement in statements {
            editor.add_history_entry(format!("{statement};")).map_err(Error::other)?;
            match session.execute(statement).await {
                Err(error) if is_typed => print_stderr(&format!("error: {error}")),
                Ok(Ending::Interrupted) if !is_typed => return Err(Error::other("stopped by Ctrl-C")),
                result => _ = result?,
            }
        }
        pending = rest.into();
    }
}
