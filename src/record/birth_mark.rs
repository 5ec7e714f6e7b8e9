//! Telling a file that was made in a turn from an older one, where birth times can be set back.
//!
//! On macOS, what `tar x` or `cp -p` makes looks as old as its original, and so like the only copy of
//! something that was moved in. But APFS numbers its inodes in rising order. So each turn makes an
//! empty file in the store, the mark, and whatever has a higher number is no older than that.
//!
//! A mark that is missing, old or on another volume corrects less, and undo then keeps more.

use std::path::PathBuf;

use crate::model::{Sighting, Stat};
use crate::transaction::Reader;

/// Where the mark lies, if it is of any use on this volume.
fn place(reader: Reader) -> Option<PathBuf> {
    let folder = &reader.location.folder;
    let is_of_use = reader.disk().dates_by_inode(folder);
    is_of_use.then(|| folder.join("birth.mark"))
}

fn read(reader: Reader) -> Option<Stat> {
    reader.disk().stat(&place(reader)?).ok()?
}

/// Makes a new mark, unless the newest turn has one.
pub fn renew(reader: Reader) {
    let began = reader.state.turns.last().map(|turn| turn.time.nanos());
    if let Some(place) = place(reader)
        && read(reader).is_none_or(|mark| mark.born < began)
    {
        let _ = reader.disk().overwrite(&place, b"");
    }
}

/// Corrects the birth times of what was made after the mark.
pub fn correct(reader: Reader, sightings: &mut [Sighting]) {
    let Some(mark) = read(reader) else { return };
    for sighting in sightings {
        sighting.stat = sighting.stat.map(|stat| stat.dated_by(&mark));
    }
}
