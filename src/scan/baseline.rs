//! Saving the known tree as objects, and loading it.
//!
//! A baseline is a list of segments, and each segment holds the listings of some folders. A
//! process that runs one command has to read it all, so segments are not compressed, and they
//! load on all cores.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use xxhash_rust::xxh3::xxh3_64;

use crate::disk::Disk;
use crate::error::Result;
use crate::log::State;
use crate::log::event::Baseline;
use crate::model::bytes::{Fields, push_sized};
use crate::model::listing::Listing;
use crate::model::{ObjectId, RelPath, Tree};
use crate::store::Store;

/// Enough for some 15 million files.
const MAX_BYTES: u64 = 1 << 30;
/// The size of a list of 65,536 segments.
const LONGEST_LIST: u64 = (size_of::<ObjectId>() as u64) << 16;
const MIN_SEGMENT_ENTRIES: usize = 512;
const MAX_SEGMENT_ENTRIES: usize = 2048;

type Folder<'a> = (&'a RelPath, &'a Listing);

/// Puts the tree in the store's open batch, and returns the name of its list of segments.
pub fn save(disk: &dyn Disk, store: &Store, tree: &Tree) -> Result<ObjectId> {
    let folders: Vec<Folder> = tree.listings().collect();
    let segments = split_into_segments(&folders);
    let mut names = Vec::new();
    for id in disk.map(&segments, 1, |folders| {
        store.put_uncompressed(&encode_segment(folders))
    }) {
        names.extend(id?.0);
    }
    store.put(&names)
}

/// The paths choose where a segment ends, so that a later baseline shares most segments.
fn split_into_segments<'a>(folders: &'a [Folder<'a>]) -> Vec<&'a [Folder<'a>]> {
    let mut entries = 0;
    let ends_segment = |(folder, listing): &Folder| {
        entries += listing.children_once().len();
        let is_boundary = xxh3_64(folder.as_bytes()).is_multiple_of(32);
        let ends = entries
            >= if is_boundary {
                MIN_SEGMENT_ENTRIES
            } else {
                MAX_SEGMENT_ENTRIES
            };
        if ends {
            entries = 0;
        }
        ends
    };
    folders.split_inclusive(ends_segment).collect()
}

fn encode_segment(folders: &[Folder]) -> Vec<u8> {
    let mut segment = Vec::new();
    for (folder, listing) in folders {
        let bytes = listing.to_bytes();
        if !bytes.is_empty() {
            push_sized(&mut segment, folder.as_bytes());
            push_sized(&mut segment, &bytes);
        }
    }
    segment
}

fn decode_segment(segment: Vec<u8>) -> Option<Vec<(RelPath, Listing)>> {
    let segment = Arc::new(segment);
    let mut fields = Fields(&segment);
    let mut folders = Vec::new();
    while !fields.0.is_empty() {
        let folder = RelPath::new(fields.sized()?)?;
        let length = fields.sized()?.len();
        let end = segment.len() - fields.0.len();
        folders.push((
            folder,
            Listing::from_encoded(segment.clone(), end - length..end),
        ));
    }
    Some(folders)
}

/// Returns `None` if any part of the baseline is missing or damaged.
pub fn load(disk: &dyn Disk, store: &Store, baseline: &Baseline) -> Result<Option<Tree>> {
    let Some(list) = store.read(&baseline.tree, LONGEST_LIST)? else {
        return Ok(None);
    };
    let loaded_bytes = AtomicU64::new(0);
    let load_segment = |name: &[u8; 32]| -> Result<_> {
        let room = MAX_BYTES.saturating_sub(loaded_bytes.load(Relaxed));
        let Some(segment) = store.read(&ObjectId(*name), room)? else {
            return Ok(None);
        };
        loaded_bytes.fetch_add(segment.len() as u64, Relaxed);
        Ok(decode_segment(segment))
    };
    let (names, _) = list.as_chunks();
    let mut folders = Vec::new();
    for segment in disk.map(names, 1, load_segment) {
        let Some(segment) = segment? else {
            return Ok(None);
        };
        folders.extend(segment);
    }
    let folders: BTreeMap<_, _> = folders.into_iter().collect();
    Ok(Some(Tree::new(baseline.root.clone(), folders)))
}

/// The objects that a baseline itself is made of.
pub fn objects(store: &Store, baseline: &Baseline) -> Result<Vec<ObjectId>> {
    let list = store
        .read(&baseline.tree, LONGEST_LIST)?
        .unwrap_or_default();
    let segments = list.as_chunks().0.iter().copied().map(ObjectId);
    Ok(segments.chain([baseline.tree]).collect())
}

/// The newest baseline with the changes since. Returns `None` if there is none, or it is lost.
pub fn current_tree(disk: &dyn Disk, store: &Store, state: &State) -> Result<Option<Tree>> {
    let Some(baseline) = &state.files.baseline else {
        return Ok(None);
    };
    let Some(mut tree) = load(disk, store, baseline)? else {
        return Ok(None);
    };
    tree.set_all(
        state
            .files
            .since_baseline
            .iter()
            .map(|(path, entry)| (path, entry)),
    );
    Ok(Some(tree))
}
