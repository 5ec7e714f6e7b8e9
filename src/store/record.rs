//! One object inside a pack: a checksummed head, then its payload.

use std::cell::RefCell;
use std::io;

use xxhash_rust::xxh3::xxh3_64;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::CParameter;

use super::Id;
use crate::bytes::Fields;

pub const HEAD: usize = 48;
pub const MAGIC: [u8; 3] = *b"\xf7tb";
/// The most bytes one record holds. Anything longer is split into chunks.
pub const MAX_PIECE: usize = 256 << 10;
const LEVEL: i32 = 1;
/// Fewer, longer matches: on source code, quicker by more than it is larger.
const SHORTEST_MATCH: u32 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The payload is the object.
    Plain = 0,
    /// The payload is the object as one zstd frame.
    Compressed = 1,
    /// The payload names an object that lists the names of this one's chunks.
    Chunked = 2,
}

#[derive(Clone, Copy)]
pub struct Head {
    pub form: Form,
    pub id: Id,
    /// The length of the object; zero if it is chunked.
    pub size: u32,
    pub payload: u32,
}

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

impl Head {
    pub fn encode(&self) -> Vec<u8> {
        let mut head =
            [&MAGIC[..], &[self.form as u8], &self.size.to_le_bytes(), &self.payload.to_le_bytes(), &self.id.0]
                .concat();
        head.extend((xxh3_64(&head) as u32).to_le_bytes());
        head
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes.strip_prefix(&MAGIC)?);
        let form = *[Form::Plain, Form::Compressed, Form::Chunked].get(usize::from(fields.u8()?))?;
        let (size, payload, id) = (fields.u32()?, fields.u32()?, Id(fields.array()?));
        let sound = fields.u32()? == xxh3_64(&bytes[..HEAD - 4]) as u32 && size.max(payload) as usize <= MAX_PIECE;
        sound.then_some(Self { form, id, size, payload })
    }

    /// The object, if the payload holds it and it matches its name.
    pub fn unpack(&self, payload: Vec<u8>) -> Option<Vec<u8>> {
        let bytes = match self.form {
            Form::Plain => payload,
            Form::Compressed => {
                DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(&payload, self.size as usize)).ok()?
            }
            Form::Chunked => return None,
        };
        (Id::of(&bytes) == self.id).then_some(bytes)
    }
}

/// The head and payload for `bytes`, which are at most `MAX_PIECE` long.
pub fn pack(id: Id, bytes: &[u8]) -> io::Result<(Head, Vec<u8>)> {
    let compressed = COMPRESSOR.with_borrow_mut(|slot| match slot {
        Some(zstd) => zstd.compress(bytes),
        None => {
            let zstd = slot.insert(Compressor::new(LEVEL)?);
            zstd.set_parameter(CParameter::MinMatch(SHORTEST_MATCH))?;
            zstd.compress(bytes)
        }
    })?;
    let (form, payload) =
        if compressed.len() < bytes.len() { (Form::Compressed, compressed) } else { (Form::Plain, bytes.to_vec()) };
    Ok((Head { form, id, size: bytes.len() as u32, payload: payload.len() as u32 }, payload))
}
