//! Making a table with at most one block of refs and one of reflog entries, which needs no index.

use std::io::Write;
use std::ops::RangeInclusive;

use gix::hash::Kind;

use super::decode::{Records, crc32};
use super::record::{DELETION, LogEntry, Target, Value, push_varint};

/// Git's own size for a block. A table whose blocks are larger declares a larger one.
const USUAL_BLOCK_SIZE: usize = 4096;
/// A binary search in a block can start at every so many records.
const RESTART_INTERVAL: usize = 16;

/// The table for the updates with these numbers. Returns `None` if a block would pass 16 MiB.
pub fn table(
    hash: Kind,
    updates: &RangeInclusive<u64>,
    refs: &Records<Target>,
    logs: &Records<LogEntry>,
) -> Option<Vec<u8>> {
    let (version, hash_name): (u8, &[u8]) = match hash {
        Kind::Sha1 => (1, b""),
        _ => (2, b"s256"),
    };
    let (first, last) = (updates.start().to_be_bytes(), updates.end().to_be_bytes());
    let mut table = [&b"REFT"[..], &[version, 0, 0, 0], &first, &last, hash_name].concat();
    let header_size = table.len();

    // The first block has position 0, and counts the header as a part of itself.
    let mut logs_position = 0;
    if !refs.is_empty() {
        table.extend(block(refs, header_size)?);
    }
    if !logs.is_empty() {
        if !refs.is_empty() {
            logs_position = table.len();
        }
        let block = block(logs, table.len() - logs_position)?;
        let (head, body) = block.split_at(4);
        table.extend(head);
        let mut stream = flate2::write::ZlibEncoder::new(table, flate2::Compression::default());
        stream.write_all(body).ok()?;
        table = stream.finish().ok()?;
    }
    let block_size = u24(table.len().next_multiple_of(USUAL_BLOCK_SIZE))?;
    table[5..8].copy_from_slice(&block_size);

    let mut footer = table[..header_size].to_vec();
    for position in [0, 0, 0, logs_position as u64, 0] {
        footer.extend(position.to_be_bytes());
    }
    table.extend(&footer);
    table.extend(crc32(&footer));
    Some(table)
}

/// A block whose offsets count from `header_size` bytes before it. Each key is written in full.
fn block<V: Value>(records: &Records<V>, header_size: usize) -> Option<Vec<u8>> {
    let mut block = vec![V::BLOCK, 0, 0, 0];
    let mut restarts = Vec::new();
    for (index, (key, value)) in records.iter().enumerate() {
        if index.is_multiple_of(RESTART_INTERVAL) {
            restarts.push(u24(header_size + block.len())?);
        }
        let mut encoded = Vec::new();
        if V::IS_NUMBERED {
            // The table's first update.
            push_varint(&mut encoded, 0);
        }
        let kind = value.as_ref().map(|value| value.encode(&mut encoded));
        let length_and_kind = (key.len() as u64) << 3 | u64::from(kind.unwrap_or(DELETION));
        push_varint(&mut block, 0);
        push_varint(&mut block, length_and_kind);
        block.extend(key);
        block.extend(encoded);
    }
    block.extend(restarts.as_flattened());
    block.extend(u16::try_from(restarts.len()).ok()?.to_be_bytes());
    let length = u24(header_size + block.len())?;
    block[1..4].copy_from_slice(&length);
    Some(block)
}

fn u24(number: usize) -> Option<[u8; 3]> {
    let [overflow, bytes @ ..] = u32::try_from(number).ok()?.to_be_bytes();
    (overflow == 0).then_some(bytes)
}
