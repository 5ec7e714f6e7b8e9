//! Reading the JSON that an agent sends to a hook.

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc;
use std::time::Duration;

use turnback::protocol::mend_json;

use crate::agents::hosts::hooks::TIMEOUT_SECONDS;
use crate::agents::hosts::payload::Fields;
use crate::error::{CommandError, Result};
use crate::state::file::BOM;

const MAX_BYTES: u64 = 64 << 20;
/// An agent sends its event at once. A script may leave standard input open and send nothing.
const SENT_WITHIN: Duration = Duration::from_secs(2);

/// Whether standard input begins with a JSON object. That stays there to be read.
pub fn is_event_waiting() -> bool {
    if io::stdin().is_terminal() {
        return false;
    }
    let (sender, receiver) = mpsc::channel();
    let peek = move || {
        let first = io::stdin().lock().fill_buf().ok()?.first().copied();
        // PowerShell may put a byte order mark in front, and send that by itself.
        sender
            .send(first == Some(b'{') || first == BOM.bytes().next())
            .ok()
    };
    let _ = std::thread::Builder::new().spawn(peek);
    // Agents set this for Claude Code's hooks. A busy one may be late, and giving up would block its tool.
    let patience = match std::env::var_os("CLAUDE_PROJECT_DIR") {
        Some(_) => Duration::from_secs(TIMEOUT_SECONDS.into()),
        None => SENT_WITHIN,
    };
    receiver.recv_timeout(patience) == Ok(true)
}

pub fn read() -> Result<Fields> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        // The agent would otherwise fail to write the rest.
        io::copy(&mut io::stdin(), &mut io::sink())?;
        return Err(CommandError::invalid(
            "its event is larger than the limit of 64 MiB",
        ));
    }
    let text = String::from_utf8_lossy(&bytes);
    serde_json::from_str(&mend_json(text.trim_start_matches(BOM))).map_err(unreadable)
}

pub fn unreadable(why: impl Display) -> CommandError {
    CommandError::invalid(format!("its event could not be read: {why}"))
}
