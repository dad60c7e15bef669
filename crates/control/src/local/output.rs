//! The standard output of programs that share it.

use std::time::Duration;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::ChildStdout,
};
use tokio_util::sync::CancellationToken;

/// The most that Tokio writes to standard output in one piece.
const LONGEST_LINE: u64 = 2 << 20;

/// Copies whole lines only, since a program may flush in mid-line and workers' output would mix. Ends once all is
/// written.
pub async fn print_lines(output: ChildStdout, exited: CancellationToken) -> std::io::Result<()> {
    let (mut output, mut stdout, mut lines) = (BufReader::new(output), tokio::io::stdout(), Vec::new());
    loop {
        // A descendant that has left the group may keep the pipe open.
        let abandoned = async {
            exited.cancelled().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        let mut limited = (&mut output).take(LONGEST_LINE);
        let length = tokio::select! {
            length = limited.read_until(b'\n', &mut lines) => length?,
            () = abandoned => 0,
        };
        if let Some(end) = memchr::memrchr(b'\n', output.buffer()) {
            lines.extend_from_slice(&output.buffer()[..=end]);
            output.consume(end + 1);
        }
        stdout.write_all(&lines).await?;
        stdout.flush().await?;
        lines.clear();
        if length == 0 {
            return Ok(());
        }
    }
}
