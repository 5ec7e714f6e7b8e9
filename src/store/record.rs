//! One object inside a pack: a checksummed head, then its payload.

use std::cell::RefCell;
use std::io;

use xxhash_rust::xxh3::xxh3_64;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, ParamSwitch};

use crate::model::ObjectId;
use crate::model::bytes::Fields;

pub const HEAD_SIZE: usize = 48;
pub const MAGIC: [u8; 3] = *b"\xf7tb";
/// The most bytes one record holds. Anything longer is split into chunks.
pub const MAX_PIECE: usize = 256 << 10;
/// Only the last chunk of an object is shorter than this.
pub const MIN_CHUNK: usize = 96 << 10;
const LEVEL: i32 = -3;
/// Fewer and longer matches, a table that fits the nearest cache, and coded literals to win the
/// size back. On source code this is the quickest way to the size that level 1 reaches.
const TUNING: [CParameter; 3] = [
    CParameter::MinMatch(7),
    CParameter::HashLog(12),
    CParameter::LiteralCompressionMode(ParamSwitch::Enable),
];

/// A head and its payload.
pub type Record = (Head, Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The payload is the object.
    Plain = 0,
    /// The payload is the object as one zstd frame.
    Compressed = 1,
    /// The payload names an object that lists the names of this one's chunks.
    Chunked = 2,
    /// The payload points into a bundle that holds the object.
    Part = 3,
}

#[derive(Clone, Copy)]
pub struct Head {
    pub form: Form,
    pub id: ObjectId,
    /// The length of the object; zero if it is chunked.
    pub size: u32,
    /// The length of the payload.
    pub payload: u32,
}

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

impl Head {
    pub fn encode(&self) -> Vec<u8> {
        let mut head = [
            &MAGIC[..],
            &[self.form as u8],
            &self.size.to_le_bytes(),
            &self.payload.to_le_bytes(),
            &self.id.0,
        ]
        .concat();
        head.extend((xxh3_64(&head) as u32).to_le_bytes());
        head
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes.strip_prefix(&MAGIC)?);
        let form = *[Form::Plain, Form::Compressed, Form::Chunked, Form::Part]
            .get(usize::from(fields.u8()?))?;
        let size = fields.u32()?;
        let payload = fields.u32()?;
        let id = ObjectId(fields.array()?);
        let sound = fields.u32()? == xxh3_64(&bytes[..HEAD_SIZE - 4]) as u32
            && size.max(payload) as usize <= MAX_PIECE;
        sound.then_some(Self {
            form,
            id,
            size,
            payload,
        })
    }

    /// The object, if the payload holds it and it matches its name.
    pub fn unpack(&self, payload: Vec<u8>) -> Option<Vec<u8>> {
        self.unpack_unchecked(payload)
            .filter(|bytes| ObjectId::of(bytes) == self.id)
    }

    pub fn unpack_unchecked(&self, payload: Vec<u8>) -> Option<Vec<u8>> {
        match self.form {
            Form::Plain => Some(payload),
            Form::Compressed => DECOMPRESSOR
                .with_borrow_mut(|zstd| zstd.decompress(&payload, self.size as usize))
                .ok(),
            Form::Chunked | Form::Part => None,
        }
    }
}

/// The record for `bytes`, which are at most `MAX_PIECE` long.
pub fn pack(id: ObjectId, bytes: &[u8]) -> io::Result<Record> {
    let compressed = COMPRESSOR.with_borrow_mut(|kept| match kept {
        Some(compressor) => compressor.compress(bytes),
        None => kept.insert(new_compressor()?).compress(bytes),
    })?;
    let head = Head {
        form: Form::Compressed,
        id,
        size: bytes.len() as u32,
        payload: compressed.len() as u32,
    };
    Ok(if compressed.len() < bytes.len() {
        (head, compressed)
    } else {
        plain(id, bytes)
    })
}

pub fn plain(id: ObjectId, bytes: &[u8]) -> Record {
    (
        Head {
            form: Form::Plain,
            id,
            size: bytes.len() as u32,
            payload: bytes.len() as u32,
        },
        bytes.to_vec(),
    )
}

/// The record which says that the object `id` is made of the chunks that the object `list` names.
pub fn chunked(id: ObjectId, list: ObjectId) -> Record {
    let head = Head {
        form: Form::Chunked,
        id,
        size: 0,
        payload: size_of::<ObjectId>() as u32,
    };
    (head, list.0.into())
}

fn new_compressor() -> io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(LEVEL)?;
    for parameter in TUNING {
        compressor.set_parameter(parameter)?;
    }
    Ok(compressor)
}
