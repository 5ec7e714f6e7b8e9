//! Telling an event from its repeat, for an agent that runs turnback's hook once for each settings
//! file that names it.
//!
//! Both hooks get the same fields. If the event's time is among those, no other event has the same.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use crate::agents::hosts::payload::Fields;

/// The file in a session's folder with the hashes of the last events, one on each line.
const LAST_EVENTS: &str = "events-heard";
const EVENTS_KEPT: usize = 64;

/// A hash that stands for one event, if that tells its time.
pub fn hash_of(fields: &Fields) -> Option<String> {
    fields.get("timestamp")?;
    let text = serde_json::to_vec(fields).ok()?;
    Some(blake3::hash(&text).to_string())
}

/// Notes an event in the session's folder `store`. Returns whether another hook already has.
pub fn note(store: &Path, hash: &str) -> io::Result<bool> {
    let mut options = File::options();
    options.read(true).write(true).create(true);
    let mut file = options.open(store.join(LAST_EVENTS))?;
    file.lock()?;
    let earlier = io::read_to_string(&file)?;
    if earlier.lines().any(|line| line == hash) {
        return Ok(true);
    }
    let newest = [hash].into_iter().chain(earlier.lines());
    let kept: Vec<_> = newest.take(EVENTS_KEPT).collect();
    file.rewind()?;
    file.write_all(kept.join("\n").as_bytes())?;
    Ok(false)
}
