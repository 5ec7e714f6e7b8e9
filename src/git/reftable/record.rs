//! The values of a table's records, as bytes and as the text of git's files.

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::hash::Kind;

use crate::model::bytes::Fields;

/// The type of a record that hides the older ones with its key. It has no value.
pub const DELETION: u8 = 0;

/// A kind of value. Each has its own section in a table.
pub trait Value: Sized {
    /// The byte that starts each block of the section.
    const BLOCK: u8;
    /// Whether an update's number stands between a record's key and its value.
    const IS_NUMBERED: bool;

    /// Takes a value of the type `kind` off `fields`. Returns `None` if it is malformed.
    fn decode(fields: &mut Fields, kind: u8, hash: Kind) -> Option<Self>;

    /// Appends the value, and returns its type.
    fn encode(&self, out: &mut Vec<u8>) -> u8;
}

/// What a ref points to.
pub enum Target {
    Object(ObjectId),
    /// An annotated tag, and the object that it leads to.
    Tag(ObjectId, ObjectId),
    /// Another ref.
    Symbolic(Vec<u8>),
}

impl Target {
    /// The line of a ref's file, without its end.
    pub fn text(&self) -> Vec<u8> {
        match self {
            Self::Object(id) | Self::Tag(id, _) => id.to_string().into(),
            Self::Symbolic(name) => [b"ref: ", &name[..]].concat(),
        }
    }

    pub fn parse(text: &[u8], hash: Kind) -> Option<Self> {
        let line = text.trim_ascii_end();
        match line.strip_prefix(b"ref: ") {
            Some(name) => Some(Self::Symbolic(name.into())),
            None => parse_id(line, hash).map(Self::Object),
        }
    }
}

impl Value for Target {
    const BLOCK: u8 = b'r';
    const IS_NUMBERED: bool = true;

    fn decode(fields: &mut Fields, kind: u8, hash: Kind) -> Option<Self> {
        Some(match kind {
            1 => Self::Object(take_id(fields, hash)?),
            2 => Self::Tag(take_id(fields, hash)?, take_id(fields, hash)?),
            3 => Self::Symbolic(take_string(fields)?),
            _ => return None,
        })
    }

    fn encode(&self, out: &mut Vec<u8>) -> u8 {
        match self {
            Self::Object(id) => {
                out.extend(id.as_bytes());
                1
            }
            Self::Tag(id, peeled) => {
                out.extend([id.as_bytes(), peeled.as_bytes()].concat());
                2
            }
            Self::Symbolic(name) => {
                push_string(out, name);
                3
            }
        }
    }
}

/// One entry of a reflog.
pub struct LogEntry {
    old: ObjectId,
    new: ObjectId,
    name: Vec<u8>,
    email: Vec<u8>,
    seconds: u64,
    /// The time zone's digits as a number: 530 for `+0530`. Git's document says minutes, but this
    /// is what git writes.
    zone: i16,
    message: Vec<u8>,
}

impl LogEntry {
    /// Whether it only marks that the reflog exists. Git lists no such entry.
    pub fn is_marker(&self) -> bool {
        self.old.is_null() && self.new.is_null()
    }

    /// The line of a reflog's file, with its end.
    pub fn line(&self) -> Vec<u8> {
        let ids = format!("{} {} ", self.old, self.new);
        let time = format!("> {} {:+05}", self.seconds, self.zone);
        let mut line = [
            ids.as_bytes(),
            &self.name,
            b" <",
            &self.email,
            time.as_bytes(),
        ]
        .concat();
        let message = self.message.strip_suffix(b"\n").unwrap_or(&self.message);
        if !message.is_empty() {
            line.push(b'\t');
            line.extend(message);
        }
        let mut line = line.replace("\n", " ");
        line.push(b'\n');
        line
    }

    pub fn parse(line: &[u8], hash: Kind) -> Option<Self> {
        let line = line.strip_suffix(b"\n")?;
        let (old, rest) = line.split_once_str(" ")?;
        let (new, rest) = rest.split_once_str(" ")?;
        let (name, rest) = rest.split_once_str(" <")?;
        let (email, rest) = rest.split_once_str("> ")?;
        let (time, message) = rest.split_once_str("\t").unwrap_or((rest, b""));
        let (seconds, zone) = time.to_str().ok()?.split_once(' ')?;
        Some(Self {
            old: parse_id(old, hash)?,
            new: parse_id(new, hash)?,
            name: name.into(),
            email: email.into(),
            seconds: seconds.parse().ok()?,
            zone: zone.parse().ok()?,
            message: [message, b"\n"].concat(),
        })
    }
}

impl Value for LogEntry {
    const BLOCK: u8 = b'g';
    const IS_NUMBERED: bool = false;

    fn decode(fields: &mut Fields, kind: u8, hash: Kind) -> Option<Self> {
        if kind != 1 {
            return None;
        }
        Some(Self {
            old: take_id(fields, hash)?,
            new: take_id(fields, hash)?,
            name: take_string(fields)?,
            email: take_string(fields)?,
            seconds: take_varint(fields)?,
            zone: i16::from_be_bytes(fields.array()?),
            message: take_string(fields)?,
        })
    }

    fn encode(&self, out: &mut Vec<u8>) -> u8 {
        out.extend([self.old.as_bytes(), self.new.as_bytes()].concat());
        push_string(out, &self.name);
        push_string(out, &self.email);
        push_varint(out, self.seconds);
        out.extend(self.zone.to_be_bytes());
        push_string(out, &self.message);
        1
    }
}

/// The key of the entry that an update made in a ref's log. Newer entries sort first.
pub fn log_key(name: &[u8], update: u64) -> Vec<u8> {
    [name, b"\0", &(!update).to_be_bytes()].concat()
}

fn parse_id(hex: &[u8], hash: Kind) -> Option<ObjectId> {
    ObjectId::from_hex(hex).ok().filter(|id| id.kind() == hash)
}

fn take_id(fields: &mut Fields, hash: Kind) -> Option<ObjectId> {
    ObjectId::try_from(fields.0.split_off(..hash.len_in_bytes())?).ok()
}

fn take_string(fields: &mut Fields) -> Option<Vec<u8>> {
    let length = usize::try_from(take_varint(fields)?).ok()?;
    Some(fields.0.split_off(..length)?.into())
}

fn push_string(out: &mut Vec<u8>, string: &[u8]) {
    push_varint(out, string.len() as u64);
    out.extend(string);
}

/// Takes a number with 7 bits in each byte, highest first. Each further byte also adds one to those
/// before it, so that no number has two forms.
pub fn take_varint(fields: &mut Fields) -> Option<u64> {
    let mut byte = fields.u8()?;
    let mut number = u64::from(byte & 0x7f);
    while byte & 0x80 != 0 {
        byte = fields.u8()?;
        number = number.checked_add(1)?.checked_mul(128)? | u64::from(byte & 0x7f);
    }
    Some(number)
}

pub fn push_varint(out: &mut Vec<u8>, mut number: u64) {
    let start = out.len();
    out.push(number as u8 & 0x7f);
    while number >= 128 {
        number = number / 128 - 1;
        out.insert(start, number as u8 | 0x80);
    }
}
