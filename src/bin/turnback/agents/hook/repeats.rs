//! Telling an event from its repeat, for an agent that runs turnback's hook once for each settings
//! file that names it.
//!
//! Both hooks get the same fields. If the event's time is among those, no other event has the same.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use crate::agents::hosts::payload::Fields;
use crate::error::Result;

/// The file in a session's folder with the hashes of the last events, one on each line.
const LAST_EVENTS: &str = "events-heard";
const EVENTS_KEPT: usize = 64;
/// The file in a session's folder with the id of the last command, and its answer.
const LAST_ANSWER: &str = "answer";

/// A hash that stands for one event, if that tells its time.
pub fn hash_of(fields: &Fields) -> Option<String> {
    fields.get("timestamp")?;
    let text = serde_json::to_vec(fields).ok()?;
    Some(blake3::hash(&text).to_string())
}

/// Notes an event in the session's folder `store`. Returns whether another hook already has.
pub fn note(store: &Path, hash: &str) -> io::Result<bool> {
    let (file, earlier) = lock_and_read(&store.join(LAST_EVENTS))?;
    if earlier.lines().any(|line| line == hash) {
        return Ok(true);
    }
    let newest = [hash].into_iter().chain(earlier.lines());
    let kept: Vec<_> = newest.take(EVENTS_KEPT).collect();
    overwrite(&file, &kept.join("\n"))?;
    Ok(false)
}

/// Answers the command with this `id`, or repeats the answer that another hook has given to it.
pub fn answer_once(
    store: &Path,
    id: &str,
    answer: impl FnOnce() -> Result<String>,
) -> Result<String> {
    let (file, earlier) = lock_and_read(&store.join(LAST_ANSWER))?;
    if let Some(text) = earlier.strip_prefix(&format!("{id}\n")) {
        return Ok(text.into());
    }
    let text = answer()?;
    // The command is done, so a full disk must not hide its answer.
    let _ = overwrite(&file, &format!("{id}\n{text}"));
    Ok(text)
}

/// Locks a file against the other hook, and reads it. A damaged one counts as empty.
fn lock_and_read(path: &Path) -> io::Result<(File, String)> {
    let mut options = File::options();
    let file = options.read(true).write(true).create(true).open(path)?;
    file.lock()?;
    let text = io::read_to_string(&file).unwrap_or_default();
    Ok((file, text))
}

fn overwrite(mut file: &File, text: &str) -> io::Result<()> {
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(text.as_bytes())
}
