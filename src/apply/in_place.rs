//! Writing a file that has several names (hard links) in place, so that they all get the bytes.
//!
//! No rename makes that atomic. Instead a recovery knows a half-written file by its bytes: it is as
//! long as one of the two versions, and each byte is that of one of them, or zero. An edit
//! can look the same, so such a file is copied before it is rolled back.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};

use super::access;
use super::stage::{StagedStep, write_content};
use super::swap::short_name;
use super::writer::Writer;
use crate::disk::{Access, File, is_absent};
use crate::error::{Error, Result};
use crate::model::{Content, Entry, RelPath, Step};
use crate::store::hash_file;

const OWNER_WRITE: u16 = 0o200;
/// A write clears these bits of a mode.
const SET_ID: u16 = 0o6000;
/// How often to try to have a file alone. A program that only reads it may hold it for good.
const TRIES: usize = 3;
const COPY_BYTES: u64 = 1 << 20;

pub enum Attempt {
    Done,
    /// The file was not as expected, and is untouched.
    Surprise,
    /// The file is untouched, since it may not be written: it is another user's, or is running.
    Refused,
}

/// The paths of those steps that are to be written in place.
///
/// That takes a file with no more names than it had in the version that it returns to. A name that
/// was added since may be there to keep the present version.
pub fn choose<'s>(writer: &Writer, steps: &'s [StagedStep]) -> Result<BTreeSet<&'s RelPath>> {
    let steps = || steps.iter().map(|staged| &staged.step);
    let mut by_inode: BTreeMap<Option<u64>, (Vec<&Step>, u32)> = BTreeMap::new();
    for step in steps().filter(|step| step.concerns_aliases()) {
        by_inode
            .entry(step.old.identity())
            .or_default()
            .0
            .push(step);
    }
    for step in steps().filter(|step| step.old.is_file() && !step.concerns_aliases()) {
        if let Some((_, leaving)) = by_inode.get_mut(&step.old.identity()) {
            *leaving += 1;
        }
    }

    let mut chosen = BTreeSet::new();
    for (staying, leaving) in by_inode.into_values() {
        let Step { path, old, new } = staying[0];
        let stat = writer.inspector().stat(path)?;
        let stat = stat.filter(|stat| old.lies_in(stat));
        let aliases = stat.map_or(0, |stat| stat.aliases().saturating_sub(leaving));
        let agree = staying.iter().all(|step| step.new == *new);
        if agree && (1..=new.aliases()).contains(&aliases) {
            chosen.extend(staying.iter().map(|step| &step.path));
        }
    }
    Ok(chosen)
}

/// Takes a step in place, durably.
pub fn write(writer: &Writer, Step { path, old, new }: &Step) -> Result<Attempt> {
    if !writer.inspector().holds(path, old)? {
        return Ok(Attempt::Surprise);
    }
    let opened = match Opened::new(writer, path, old) {
        Err(error) if is_refusal(&error) => return Ok(Attempt::Refused),
        Err(error) if is_absent(&error) => return Ok(Attempt::Surprise),
        opened => opened?,
    };
    if opened.has_other_writer || Some(opened.content()?) != old.content() {
        opened.leave()?;
        return Ok(Attempt::Surprise);
    }
    opened.rewrite(writer, path, old, new)?;
    Ok(Attempt::Done)
}

/// Returns a file that the step may have written in place to its old state, durably. One that
/// someone has edited since is left as it is.
///
/// A file that reads as old is written too. An earlier rollback may have failed to flush it.
pub fn roll_back(writer: &Writer, step: &Step) -> Result<()> {
    let Step { path, old, new } = step;
    let (Some(old_content), Some(new_content)) = (old.content(), new.content()) else {
        return Ok(());
    };
    let stat = writer.inspector().stat(path)?;
    let Some(stat) = stat.filter(|stat| stat.is_file() && old.lies_in(stat)) else {
        return Ok(());
    };
    let loosely = |mode: u16| mode | OWNER_WRITE | SET_ID;
    let mut modes = [old.mode(), new.mode()].into_iter().flatten();
    if !modes.any(|mode| loosely(mode) == loosely(stat.mode))
        || !writer.store.is_intact(old_content)?
    {
        return Ok(());
    }
    let opened = match Opened::new(writer, path, old) {
        Err(error) if is_refusal(&error) || is_absent(&error) => return Ok(()),
        opened => opened?,
    };
    let found = opened.content()?;
    let versions = [old_content, new_content];
    let is_about_to_be_saved = opened.has_other_writer && found == old_content;
    if is_about_to_be_saved || !is_mixture(writer, &*opened.file, versions)? {
        return Ok(opened.leave()?);
    }
    if !versions.contains(&found) {
        rescue(writer, &*opened.file, path, found)?;
    }
    let mut wanted = old.clone();
    if old.attributes() == new.attributes() {
        // The step changes none, so any difference is someone else's doing.
        wanted = wanted.with_attributes(opened.file.attributes()?.only_recorded());
    }
    opened.rewrite(writer, path, new, &wanted)
}

/// Copies `file` into the rescue folder, durably. The copy is named after its `content`, so a second
/// recovery, which may find other bytes, does not replace it.
fn rescue(writer: &Writer, file: &dyn File, path: &RelPath, content: Content) -> Result<()> {
    let (disk, folder) = (writer.disk, writer.rescue_folder);
    let name = format!("{}.{:.16}", short_name(path), content.id.to_string());
    let place = folder.join(name);
    disk.make_folders(folder)?;
    disk.discard(&place)?;
    let copy = disk.open(&place, Access::Create)?;
    for offset in (0..content.size).step_by(COPY_BYTES as usize) {
        let length = COPY_BYTES.min(content.size - offset);
        copy.write_at(&file.bytes(offset, length)?, offset)?;
    }
    copy.sync().map_err(Error::flush)?;
    disk.flush_upwards(folder).map_err(Error::flush)
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ExecutableFileBusy
    )
}

/// Whether writing one of the `versions` over the other can leave `file` as it is.
fn is_mixture(writer: &Writer, file: &dyn File, versions: [Content; 2]) -> Result<bool> {
    let size = file.stat()?.size;
    if versions.iter().all(|version| version.size != size) {
        return Ok(false);
    }
    // One bit for each byte of the file, which is set once the byte is accounted for.
    let mut explained = vec![0_u8; size.div_ceil(8) as usize];
    for version in versions {
        let mut offset = 0;
        let mut compare = |piece: Vec<u8>| {
            let found = file.bytes(offset as u64, piece.len() as u64)?;
            for (at, (&found, &stored)) in (offset..size as usize).zip(found.iter().zip(&piece)) {
                explained[at / 8] |= u8::from(found == stored || found == 0) << (at % 8);
            }
            offset += piece.len();
            Ok(())
        };
        writer.store.stream(version, &mut compare)?;
    }
    let count: u64 = explained
        .iter()
        .map(|bits| u64::from(bits.count_ones()))
        .sum();
    Ok(count == size)
}

/// A file that is open for writing. Where the system allows, other programs wait to open it.
struct Opened {
    file: Box<dyn File>,
    /// The mode that it had, if it was made writable in order to open it.
    read_only_mode: Option<u16>,
    has_other_writer: bool,
}

impl Opened {
    /// Fails as `NotFound` unless `path` is the inode of `entry`.
    fn new(writer: &Writer, path: &RelPath, entry: &Entry) -> io::Result<Self> {
        let checked = |file: Box<dyn File>| match file.stat()? {
            stat if entry.lies_in(&stat) => Ok((file, stat.mode)),
            _ => Err(io::Error::from(ErrorKind::NotFound)),
        };
        let open_to_read = || checked(writer.inspector().open(path)?);
        let open_to_write = || {
            let mut tries = 1;
            loop {
                let has_other_writer = writer.inspector().is_being_written(path);
                let (file, _) =
                    checked(writer.disk.open(&path.under(writer.root), Access::Update)?)?;
                if has_other_writer || file.keep_others_out() || tries == TRIES {
                    return Ok::<_, io::Error>((file, has_other_writer));
                }
                tries += 1;
            }
        };

        let (_, mode) = open_to_read()?;
        let read_only_mode = Some(mode).filter(|mode| mode & OWNER_WRITE == 0);
        if read_only_mode.is_some() {
            open_to_read()?.0.set_mode(mode | OWNER_WRITE)?;
        }
        let opened = open_to_write();
        if opened.is_err() && read_only_mode.is_some() {
            open_to_read()?.0.set_mode(mode)?;
        }
        let (file, has_other_writer) = opened?;
        Ok(Self {
            file,
            read_only_mode,
            has_other_writer,
        })
    }

    fn content(&self) -> io::Result<Content> {
        hash_file(&*self.file, self.file.stat()?.size)
    }

    /// Closes the file as it was found.
    fn leave(self) -> io::Result<()> {
        self.read_only_mode
            .map_or(Ok(()), |mode| self.file.set_mode(mode))
    }

    /// Turns the file from the version `from`, or a mixture of both, into `to`.
    fn rewrite(self, writer: &Writer, path: &RelPath, from: &Entry, to: &Entry) -> Result<()> {
        let file = &*self.file;
        let flush = || file.flush().map_err(Error::flush);
        let (Some(content), Some(mode), Some(owner)) = (to.content(), to.mode(), to.owner()) else {
            return Ok(self.leave()?);
        };
        if to.size() > from.size() {
            // The file grows in one durable step, so that no crash leaves a third length.
            file.set_len(content.size)?;
            flush()?;
        }
        if to.content() != from.content() {
            write_content(writer, file, path, content)?;
            file.set_len(content.size)?;
        }
        writer.set_owner(&path.under(writer.root), &file.stat()?, owner);
        access::set_recorded(file, to.attributes())?;
        file.set_mode(mode)?;
        flush()
    }
}
