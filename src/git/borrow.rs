//! Copying the table of git's index from another session. That takes a fraction of the time that
//! reading a large index does.

use super::read::{Part, Watch, WatchCache, table};
use crate::error::Result;
use crate::home::Location;
use crate::log;
use crate::model::{Content, RelPath};
use crate::store::Store;

/// Copies the table of the root's index from the latest other session into the open batch, and
/// returns it with its watch. `key` is the cache's for that index, and `marks` are the repository's.
/// Returns `None` if the index may have changed since, or any of the table is lost.
pub fn copy_index_table(
    location: &Location,
    store: &Store,
    key: &str,
    marks: [Option<u64>; 2],
) -> Result<Option<(Content, Watch)>> {
    let Some((lender, table, watch)) = current_table(location, key, marks) else {
        return Ok(None);
    };
    let Ok(Some(mut objects)) = table::pages(&lender, table) else {
        return Ok(None);
    };
    objects.push(table);
    Ok(store.copy_all(&lender, &objects)?.then_some((table, watch)))
}

fn current_table(
    location: &Location,
    key: &str,
    marks: [Option<u64>; 2],
) -> Option<(Store, Content, Watch)> {
    let folder = location.siblings().ok()?.into_iter().next()?.folder;
    let log = location.home.peek(&folder)?;
    let known = log.state().git.repositories.get(RelPath::ROOT)?;
    if known.marks != marks || log.header()?.log_version != log::VERSION {
        return None;
    }
    let table = known.tables[Part::Index as usize]?;
    let mut cache = WatchCache::default();
    cache.load_once(location.disk(), &folder);
    let watch = cache.confirm(location.disk(), key, table)?;
    let store = Store::open(
        location.home.shared_disk(),
        &folder,
        &log.state().store.packs,
    );
    Some((store, table, watch))
}
