//! Telling a file that was made in a turn from an older one, where birth times can be set back.
//!
//! On macOS, what `tar x` or `cp -p` makes looks as old as its original, and so like the only copy of
//! something that was moved in. So each turn makes a file in the store, the mark, and
//! [`MadeSince`] tells by the inode numbers what is no older than that.
//!
//! A mark that is missing, old, copied or on another volume corrects less, and undo then keeps more.

use std::io;
use std::path::{Path, PathBuf};

use crate::disk::{Access, MadeSince};
use crate::model::{Sighting, Stat};
use crate::transaction::Reader;

/// Where the mark lies, if it is of any use on this volume.
fn place(reader: Reader) -> Option<PathBuf> {
    let folder = &reader.location.folder;
    let is_of_use = reader.disk().dates_by_inode(folder);
    is_of_use.then(|| folder.join("birth.mark"))
}

/// The mark's stat. It holds its own inode number, since that of a restored copy would say nothing.
fn read(reader: Reader) -> Option<Stat> {
    let mark = reader.disk().open(&place(reader)?, Access::Read).ok()?;
    let stat = mark.stat().ok()?;
    (mark.bytes(0, 8).ok()? == stat.inode.to_le_bytes()).then_some(stat)
}

fn make(reader: Reader, place: &Path) -> io::Result<()> {
    reader.disk().discard(place)?;
    let mark = reader.disk().open(place, Access::Create)?;
    mark.write_at(&mark.stat()?.inode.to_le_bytes(), 0)
}

/// Makes a new mark, unless the newest turn has one.
pub fn renew(reader: Reader) {
    let began = reader.state.turns.last().map(|turn| turn.time.nanos());
    if let Some(place) = place(reader)
        && read(reader).is_none_or(|mark| mark.born < began)
    {
        let _ = make(reader, &place);
    }
}

/// Corrects the birth times of what was made after the mark.
pub fn correct(reader: Reader, sightings: &mut [Sighting]) {
    let Some(mark) = read(reader) else { return };
    let mut stats = sightings.iter().filter_map(|sighting| sighting.stat);
    if stats.any(|stat| stat.inode > mark.inode && stat.born < mark.born)
        && let Some(made) = MadeSince::find(reader.disk(), mark, &reader.location.folder)
    {
        for sighting in sightings {
            sighting.stat = sighting.stat.map(|stat| made.date(stat));
        }
    }
}
