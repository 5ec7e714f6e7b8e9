//! The events that a workspace has ready, while another one's log decides whether they count.

use std::path::Path;

use super::journal::{MAX_BYTES, write_durably};
use crate::disk::Disk;
use crate::error::Result;
use crate::log::event::{Body, Event};
use crate::model::{EventSeq, Joint, Millis, bad_json, bytes};

pub const FILE: &str = "prepared";
pub const MAGIC: [u8; 8] = *b"tbprepd\0";

/// Stores `events` durably, as a line with the operation's id and then one for each event.
pub fn write_and_flush(
    disk: &dyn Disk,
    store_folder: &Path,
    joint: &Joint,
    events: &[Body],
) -> Result<()> {
    let mut text = format!("{}\n", joint.id).into_bytes();
    for body in events {
        let event = Event {
            seq: EventSeq::default(),
            time: Millis::default(),
            body: body.clone(),
        };
        event.write(&mut text).map_err(bad_json)?;
    }
    remove(disk, store_folder)?;
    write_durably(disk, store_folder, FILE, &bytes::add_checksum(MAGIC, &text))
}

/// Returns `None` if the file is missing or torn, or belongs to another operation.
pub fn read(disk: &dyn Disk, store_folder: &Path, joint: &Joint) -> Result<Option<Vec<Body>>> {
    let stored = disk.read(&store_folder.join(FILE), MAX_BYTES)?;
    Ok(stored.and_then(|stored| decode(&stored, joint)))
}

fn decode(stored: &[u8], joint: &Joint) -> Option<Vec<Body>> {
    let text = bytes::verify_checksum(MAGIC, stored)?.strip_suffix(b"\n")?;
    let mut lines = text.split(|&byte| byte == b'\n');
    lines.next().filter(|id| *id == joint.id.as_bytes())?;
    let events = lines.map(|line| Some(Event::parse(line).ok()?.body));
    events.collect()
}

/// This needs no flush, since the file counts only beside its operation's journal.
pub fn remove(disk: &dyn Disk, store_folder: &Path) -> Result<()> {
    Ok(disk.discard(&store_folder.join(FILE))?)
}
