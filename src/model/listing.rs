//! The entries of one folder, and their binary form in a baseline.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::xxh3_64;

use super::attributes::Attributes;
use super::bytes::{Fields, push_sized};
use super::entry::{Clue, Entry, Owner, SkipReason};
use super::object::ObjectId;
use super::path::RelPath;

const ABSENT: u8 = 0;
const FILE: u8 = 1;
const LINK: u8 = 2;
const FOLDER: u8 = 3;
const SKIPPED: u8 = 4;
/// Flags in the tag, for the fields that not every entry has.
const HAS_CLUE: u8 = 0x10;
const HAS_ATTRIBUTES: u8 = 0x20;
const HAS_ALIASES: u8 = 0x40;
/// The size of an encoded file with a name of one byte.
const SMALLEST_FILE: usize = 56;

/// A name in a folder, and what is there.
pub type Child<'a> = (Cow<'a, [u8]>, Entry);

/// Looks up `name` among children that are sorted by name.
pub fn find_child<'a>(children: &'a [Child], name: &[u8]) -> Option<&'a Entry> {
    let index = children
        .binary_search_by(|(other, _)| (**other).cmp(name))
        .ok()?;
    Some(&children[index].1)
}

/// A folder's children, sorted by name.
///
/// Most listings of a large tree are never looked up or changed, so each stays encoded until then.
#[derive(Default)]
pub struct Listing {
    /// Bytes shared with other listings, and this one's part of them. An edit drops them.
    encoded: Option<(Arc<Vec<u8>>, Range<usize>)>,
    decoded: OnceLock<Vec<Child<'static>>>,
}

impl Listing {
    pub fn from_encoded(bytes: Arc<Vec<u8>>, range: Range<usize>) -> Self {
        Self {
            encoded: Some((bytes, range)),
            decoded: OnceLock::new(),
        }
    }

    fn encoded(&self) -> &[u8] {
        match &self.encoded {
            Some((bytes, range)) => &bytes[range.clone()],
            None => &[],
        }
    }

    fn decode_owned(&self) -> Vec<Child<'static>> {
        let children = decode(self.encoded()).into_iter();
        children
            .map(|(name, entry)| (name.into_owned().into(), entry))
            .collect()
    }

    pub fn children(&self) -> &[Child<'static>] {
        self.decoded.get_or_init(|| self.decode_owned())
    }

    /// The children, without keeping them. For one pass over a tree, that is the cheaper way.
    pub fn children_once(&self) -> Cow<'_, [Child<'_>]> {
        match self.decoded.get() {
            Some(children) => Cow::Borrowed(children),
            None => Cow::Owned(decode(self.encoded())),
        }
    }

    /// Lets `change` work on the children, which it must leave sorted.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<Child<'static>>) -> T) -> T {
        let mut children = self.decoded.take().unwrap_or_else(|| self.decode_owned());
        self.encoded = None;
        let result = change(&mut children);
        self.decoded = children.into();
        result
    }

    /// The binary form. It costs nothing unless the listing has been edited.
    pub fn to_bytes(&self) -> Cow<'_, [u8]> {
        match self.encoded {
            Some(_) => self.encoded().into(),
            None => encode(self.children()).into(),
        }
    }

    /// Differs whenever any child does.
    pub fn fingerprint(&self) -> u64 {
        xxh3_64(&self.to_bytes())
    }
}

pub fn encode(children: &[Child]) -> Vec<u8> {
    let mut out = Vec::new();
    for (name, entry) in children {
        push_sized(&mut out, name);
        encode_entry(&mut out, entry);
    }
    out
}

fn encode_entry(out: &mut Vec<u8>, entry: &Entry) {
    let tag_at = out.len();
    match entry {
        Entry::Absent => out.push(ABSENT),
        Entry::File { id, size, mode, .. } => {
            out.push(FILE);
            out.extend(id.0);
            out.extend(size.to_le_bytes());
            out.extend(mode.to_le_bytes());
        }
        Entry::Link { target, .. } => {
            out.push(LINK);
            push_sized(out, target.as_bytes());
        }
        Entry::Folder { mode, .. } => {
            out.push(FOLDER);
            out.extend(mode.to_le_bytes());
        }
        Entry::Skipped {
            why,
            folder,
            identity,
            stamp,
            ..
        } => {
            out.extend([SKIPPED, *why as u8, u8::from(*folder)]);
            out.extend(identity.to_le_bytes());
            out.extend(stamp.to_le_bytes());
        }
    }
    if let Some((user, group)) = entry.owner() {
        out.extend(user.to_le_bytes());
        out.extend(group.to_le_bytes());
    }
    let clue = if entry.is_skipped() {
        entry.size()
    } else {
        entry.identity()
    };
    if let Some(clue) = clue {
        out[tag_at] |= HAS_CLUE;
        out.extend(clue.to_le_bytes());
    }
    if !entry.attributes().is_empty() {
        out[tag_at] |= HAS_ATTRIBUTES;
        push_sized(out, &entry.attributes().to_json());
    }
    if entry.aliases() > 0 {
        out[tag_at] |= HAS_ALIASES;
        out.extend(entry.aliases().to_le_bytes());
    }
}

/// The bytes have matched their hash, so they are malformed only if they were forged. The listing
/// then ends at the first bad child.
fn decode(bytes: &[u8]) -> Vec<Child<'_>> {
    let mut fields = Fields(bytes);
    let mut children = Vec::with_capacity(bytes.len() / SMALLEST_FILE);
    let mut previous: &[u8] = &[];
    while let Some(name) = fields.sized() {
        if !RelPath::is_name(name) || name <= previous {
            break;
        }
        let Some(entry) = decode_entry(&mut fields) else {
            break;
        };
        children.push((name.into(), entry));
        previous = name;
    }
    children
}

#[inline]
fn decode_entry(fields: &mut Fields) -> Option<Entry> {
    let tag = fields.u8()?;
    let clue = |fields: &mut Fields| match tag & HAS_CLUE {
        0 => Some(Clue::default()),
        _ => fields.u64().map(Clue),
    };
    let attributes = |fields: &mut Fields| match tag & HAS_ATTRIBUTES {
        0 => Some(Attributes::default()),
        _ => serde_json::from_slice(fields.sized()?).ok(),
    };
    Some(match tag & !(HAS_CLUE | HAS_ATTRIBUTES | HAS_ALIASES) {
        FILE => Entry::File {
            id: ObjectId(fields.array()?),
            size: fields.u64()?,
            mode: fields.u16()?,
            owner: decode_owner(fields)?,
            identity: clue(fields)?,
            attributes: attributes(fields)?,
            aliases: match tag & HAS_ALIASES {
                0 => Clue::default(),
                _ => Clue(fields.u32()?),
            },
        },
        LINK => Entry::Link {
            target: str::from_utf8(fields.sized()?).ok()?.into(),
            owner: decode_owner(fields)?,
            identity: clue(fields)?,
        },
        FOLDER => Entry::Folder {
            mode: fields.u16()?,
            owner: decode_owner(fields)?,
            identity: clue(fields)?,
            attributes: attributes(fields)?,
        },
        SKIPPED => Entry::Skipped {
            why: *SkipReason::ALL.get(usize::from(fields.u8()?))?,
            folder: fields.u8()? != 0,
            identity: fields.u64()?,
            stamp: fields.u64()?,
            size: Clue((tag & HAS_CLUE != 0).then_some(clue(fields)?.0)),
        },
        _ => return None,
    })
}

fn decode_owner(fields: &mut Fields) -> Option<Owner> {
    Some((fields.u32()?, fields.u32()?))
}
