//! Reading binary files that may be cut short or damaged.

use xxhash_rust::xxh3::xxh3_64;

/// `body` behind a magic number and a checksum.
pub(crate) fn wrap(magic: [u8; 8], body: &[u8]) -> Vec<u8> {
    [&magic, &xxh3_64(body).to_le_bytes(), body].concat()
}

/// The inverse of [`wrap`].
pub(crate) fn unwrap(magic: [u8; 8], bytes: &[u8]) -> Option<&[u8]> {
    let mut fields = Fields(bytes.strip_prefix(&magic)?);
    (fields.u64()? == xxh3_64(fields.0)).then_some(fields.0)
}

/// Takes fixed-width fields off the front of some bytes.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
