//! The workspace as tools and people see it: their edits, and what is there.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io;
use std::path::Path;

use arbitrary::{Arbitrary, Unstructured};

use super::folders::{make_folder, remove_all};
use super::git::{Git, without_times};
use crate::disk::{Access, Disk};
use crate::git::reftable;
use crate::model::hash::combine;
use crate::model::{Attributes, Kind, RelPath};

const NAMES: [&str; 10] = [
    "a", "b", "A", "d", "d/a", "d/b", "d/e", "d/e/a", "n", "n/m/a",
];
/// An ignored file, which only a rename can bring back.
pub const SECRET: Name = Name("d/k.secret");
const LINES: u8 = 9;

const ATTRIBUTE: &str = "user.note";

/// A mode, and extended attributes.
type Rights = (u16, Attributes);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Found {
    File(Rights, Vec<u8>),
    Link(Vec<u8>),
    Folder(Rights),
}

impl fmt::Debug for Found {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File((mode, attributes), bytes) => write!(
                out,
                "file {mode:o} {attributes:?}  \"{}\"",
                bytes[..bytes.len().min(99)].escape_ascii()
            ),
            Self::Link(target) => write!(out, "link to {}", target.escape_ascii()),
            Self::Folder((mode, attributes)) => write!(out, "folder {mode:o} {attributes:?}"),
        }
    }
}

pub type Files = BTreeMap<RelPath, Found>;

/// Everything below `root`, which may be missing, and the root itself while it is read-only.
pub fn read_all(disk: &dyn Disk, root: &Path) -> io::Result<Files> {
    let mut files = Files::new();
    let mut folders = vec![root.to_owned()];
    let shut = disk.stat(root)?.filter(|stat| stat.mode & 0o200 == 0);
    files.extend(shut.map(|stat| {
        (
            RelPath::default(),
            Found::Folder((stat.mode, Attributes::default())),
        )
    }));
    while let Some(folder) = folders.pop() {
        for path in disk.list(&folder)? {
            let (Some(stat), Some(inside)) = (disk.stat(&path)?, RelPath::within(root, &path))
            else {
                continue;
            };
            let rights =
                || Ok::<_, io::Error>((stat.mode, disk.open(&path, Access::Read)?.attributes()?));
            let found = match stat.kind {
                Kind::Folder => Found::Folder(rights()?),
                Kind::Link => Found::Link(disk.folder(&folder)?.read_link(inside.name())?),
                _ => {
                    let bytes = disk.read(&path, u64::MAX)?.unwrap_or_default();
                    let is_reflog = inside.names().any(|name| name == b"logs");
                    Found::File(
                        rights()?,
                        if is_reflog {
                            without_times(&bytes)
                        } else {
                            reftable::without_times(&bytes, without_times).unwrap_or(bytes)
                        },
                    )
                }
            };
            files.insert(inside, found);
            folders.extend((stat.kind == Kind::Folder).then_some(path));
        }
    }
    Ok(files)
}

/// Whether nothing is in the root, whatever is outside it.
pub fn is_root_empty(files: &Files) -> bool {
    files
        .keys()
        .all(|path| path.names().next() == Some(b"beyond"))
}

pub fn differing(one: &Files, other: &Files) -> BTreeSet<RelPath> {
    one.keys()
        .chain(other.keys())
        .filter(|path| one.get(*path) != other.get(*path))
        .cloned()
        .collect()
}

/// One of a few paths, so that edits collide.
#[derive(Clone, Copy, Debug)]
pub struct Name(pub &'static str);

impl Arbitrary<'_> for Name {
    fn arbitrary(input: &mut Unstructured) -> arbitrary::Result<Self> {
        input.choose(&NAMES).copied().map(Self)
    }
}

/// Each one first removes what is in its way, so files, folders and links swap places.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Changes one line in place.
    Write(Name, u8),
    /// Fills a file with more than one record of a pack holds.
    Enlarge(Name),
    /// Cuts off the second half of a file, in place.
    Halve(Name),
    Remove(Name),
    Move(Name, Name),
    /// A link to a folder outside the workspace.
    Link(Name),
    /// Gives a file a second name.
    HardLink(Name, Name),
    MakeFolder(Name),
    /// Makes a file executable or a folder read-only, or the reverse.
    FlipMode(Name),
    /// Gives a file or folder an extended attribute, or takes it away.
    FlipAttribute(Name),
    RemoveRoot,
    Git(Git),
    /// Writes the file outside the root that calls name, or removes its folder. This is always
    /// flushed.
    Outside(Option<u8>),
}

impl Arbitrary<'_> for Edit {
    fn arbitrary(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let name = input.arbitrary()?;
        Ok(match input.int_in_range(0..=99)? {
            0..3 => Self::Write(SECRET, 0),
            3..5 => Self::Move(SECRET, name),
            5..37 => Self::Write(name, input.int_in_range(0..=LINES - 1)?),
            37 => Self::Halve(name),
            38..40 => Self::HardLink(name, input.arbitrary()?),
            40..45 => Self::FlipAttribute(name),
            45..59 => Self::Remove(name),
            59..74 => Self::Move(name, input.arbitrary()?),
            74..81 => Self::Link(name),
            81..88 => Self::MakeFolder(name),
            88..96 => Self::FlipMode(name),
            96..98 => Self::FlipMode(Name("")),
            98 => Self::Enlarge(name),
            _ => Self::RemoveRoot,
        })
    }
}

fn flip_attribute(disk: &dyn Disk, path: &Path) -> io::Result<()> {
    if disk.stat(path)?.is_some_and(|stat| stat.kind == Kind::Link) {
        return Ok(());
    }
    let file = disk.open(path, Access::Read)?;
    let value = file.attributes()?.is_empty().then_some(&b"set"[..]);
    file.set_attribute(ATTRIBUTE, value)
}

impl Edit {
    /// `stamp` makes the new text differ from all that came before.
    pub fn apply(self, disk: &dyn Disk, root: &Path, stamp: u64) -> io::Result<()> {
        let kind = |path: &Path| disk.stat(path).map(|stat| stat.map(|stat| stat.kind));
        let make_way = |Name(name)| {
            let path = root.join(name);
            make_folder(disk, root, path.parent().unwrap_or(root)).map(|()| path)
        };
        // Nothing is done through a link, so whatever changes outside the root is turnback's doing.
        let existing = |Name(name)| {
            let path = root.join(name);
            let mut above = path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != root);
            let direct =
                above.all(|folder| kind(folder).is_ok_and(|kind| kind == Some(Kind::Folder)));
            if direct && kind(&path)?.is_some() {
                Ok(path)
            } else {
                Err(io::Error::from(io::ErrorKind::NotFound))
            }
        };
        let rewrite = |name, change: &dyn Fn(Vec<u8>) -> Vec<u8>| {
            let path = make_way(name)?;
            if kind(&path)? != Some(Kind::File) {
                remove_all(disk, &path)?;
                disk.open(&path, Access::Create)?.set_mode(0o644)?;
            }
            let bytes = disk.read(&path, u64::MAX)?.unwrap_or_default();
            let file = disk.open(&path, Access::Update)?;
            file.set_len(0)
                .and_then(|()| file.write_at(&change(bytes), 0))
        };
        match self {
            Self::Write(name, line) => rewrite(name, &|bytes| {
                let mut lines = bytes
                    .split_inclusive(|&byte| byte == b'\n')
                    .map(<[u8]>::to_vec)
                    .collect::<Vec<_>>();
                lines.extend(
                    (lines.len()..LINES.into())
                        .map(|number| format!("line {number}\n").into_bytes()),
                );
                lines[usize::from(line)] = format!("v{stamp:05}\n").into_bytes();
                lines.concat()
            }),
            Self::Enlarge(name) => rewrite(name, &|_| {
                (0..40_000)
                    .flat_map(|n| combine([stamp, n]).to_le_bytes())
                    .collect()
            }),
            Self::Halve(name) => rewrite(name, &|bytes| bytes[..bytes.len() / 2].to_vec()),
            Self::Remove(name) => remove_all(disk, &existing(name)?),
            Self::Move(from, to) => disk.rename(&existing(from)?, &make_way(to)?),
            Self::Link(name) => {
                let path = make_way(name)?;
                // Making the same link again would be a change that no listing shows.
                if kind(&path)? == Some(Kind::Link) {
                    return Ok(());
                }
                remove_all(disk, &path)?;
                disk.make_link(
                    root.with_file_name("outside")
                        .as_os_str()
                        .as_encoded_bytes(),
                    &path,
                )
            }
            Self::HardLink(from, to) => match existing(from)? {
                from if kind(&from)? == Some(Kind::File) => disk.hard_link(&from, &make_way(to)?),
                _ => Ok(()),
            },
            Self::MakeFolder(Name(name)) => make_folder(disk, root, &root.join(name)),
            Self::FlipMode(name) => {
                let path = existing(name)?;
                match disk.stat(&path)? {
                    Some(stat) if stat.kind == Kind::Folder => {
                        disk.set_folder_mode(&path, stat.mode ^ 0o200)
                    }
                    Some(stat) if stat.kind == Kind::File => {
                        disk.open(&path, Access::Read)?.set_mode(stat.mode ^ 0o111)
                    }
                    _ => Ok(()),
                }
            }
            Self::FlipAttribute(name) => flip_attribute(disk, &existing(name)?),
            Self::RemoveRoot => remove_all(disk, root),
            Self::Outside(line) => {
                let beyond = root.with_file_name("beyond");
                let edit = line.map_or(Self::Remove(Name("n")), |line| {
                    Self::Write(Name("n/a"), line % LINES)
                });
                edit.apply(disk, &beyond, stamp)?;
                for path in beyond.join("n/a").ancestors() {
                    disk.open_existing(path, Access::Read)?
                        .map_or(Ok(()), |file| file.flush())?;
                }
                Ok(())
            }
            Self::Git(command) => command.apply(disk, root, stamp),
        }
    }
}
