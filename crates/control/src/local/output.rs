//! The standard output of workers that share it with each other, or with a line of progress.

use std::{io, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::ChildStdout,
};
use tokio_util::sync::CancellationToken;

use super::console::Console;

/// A longer line is written in pieces.
const LONGEST_LINE: u64 = 2 << 20;
/// Beside a line of progress, each piece takes a line of its own.
const LONGEST_ROW: u64 = 64 << 20;

/// Copies whole lines only, since a program may flush in mid-line and workers' output would mix. Ends once all is
/// written.
pub async fn print_lines(output: ChildStdout, exited: CancellationToken, console: Console) -> io::Result<()> {
    let mut output = BufReader::with_capacity(64 << 10, output);
    loop {
        let mut lines = Vec::new();
        // A descendant that has left the group may keep the pipe open.
        let abandoned = async {
            exited.cancelled().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        let mut limited = (&mut output).take(if console.terminal.is_some() { LONGEST_ROW } else { LONGEST_LINE });
        let length = tokio::select! {
            length = limited.read_until(b'\n', &mut lines) => length?,
            () = abandoned => 0,
        };
        if let Some(end) = memchr::memrchr(b'\n', output.buffer()) {
            lines.extend_from_slice(&output.buffer()[..=end]);
            output.consume(end + 1);
        }
        // The line of progress would be drawn over a line that has not ended.
        if console.terminal.is_some() && lines.last().is_some_and(|last| *last != b'\n') {
            lines.push(b'\n');
        }
        let console = console.clone();
        tokio::task::spawn_blocking(move || console.write(io::stdout(), &lines)).await??;
        if length == 0 {
            return Ok(());
        }
    }
}
