//! Keeping a way back to a file that only the agent's own rewind holds.
//!
//! That rewind offers only the prompts in the conversation, so a cut would hide such a file for good.

use std::collections::BTreeMap;
use std::path::PathBuf;

use turnback::Session;

use super::undone;
use crate::agents::hosts::Host;
use crate::error::Result;
use crate::terminal::plain;

/// Tells the person where the agent keeps the files that undo could not take back. `copies` has the
/// agent's copy of each file from before the turns that are about to be cut.
pub fn note(
    host: &Host,
    session: &Session,
    mut copies: BTreeMap<String, PathBuf>,
) -> Result<Option<String>> {
    if copies.is_empty() {
        return Ok(None);
    }
    let turns = undone::redoable_turns(session)?;
    let unrecorded = turns.iter().flat_map(|turn| &turn.unprotected);
    // An ignored folder is named in place of its files.
    let unrecorded: Vec<_> = unrecorded
        .map(|note| session.root().join(&note.path))
        .collect();
    copies.retain(|path, _| {
        let file = session.root().join(path);
        unrecorded.iter().any(|place| file.starts_with(place))
    });
    let lines = copies.iter().map(|(path, copy)| {
        format!(
            "{} has kept {} as it was before. To get it back, copy this file over it: {}",
            host.title,
            plain(path),
            plain(&copy.to_string_lossy())
        )
    });
    Ok(lines.reduce(|text, line| format!("{text}\n{line}")))
}
