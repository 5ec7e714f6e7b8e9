//! Asking on a terminal what should become of the commits and the like that turns have added.

use std::io::{self, Write};

use turnback::{GitChoice, NoticeKind, Outcome};

use crate::error::{CommandError, Result};
use crate::terminal::plain;

/// Asks the person, if the `preview` raises the question.
pub fn ask(preview: &Outcome) -> Result<Option<GitChoice>> {
    let staying = preview
        .notices
        .iter()
        .filter(|notice| notice.kind == NoticeKind::GitStays);
    let messages: Vec<_> = staying.map(|notice| plain(&notice.message)).collect();
    if messages.is_empty() || !preview.conflicts.is_empty() {
        return Ok(None);
    }
    let mut terminal = io::stderr();
    for message in messages {
        writeln!(terminal, "note: {message}")?;
    }
    loop {
        write!(
            terminal,
            "Undo git too? [y]es, [n]o: the files alone, [c]ancel: "
        )?;
        let mut answer = String::new();
        let has_ended = io::stdin().read_line(&mut answer)? == 0;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(GitChoice::Undo)),
            "n" | "no" => return Ok(Some(GitChoice::Keep)),
            answer if has_ended || matches!(answer, "c" | "cancel") => {
                return Err(CommandError::invalid("cancelled, so nothing was changed"));
            }
            _ => {}
        }
    }
}
