//! Comparing a recorded version of a file with the one that git has checked out.

use crate::git::worktree_of;
use crate::model::{Entry, RelPath};
use crate::transaction::Reader;

/// A longer file is not read for this.
const MAX_BYTES: u64 = 4 << 20;

/// Whether HEAD is known to have just this `version` of the file at `path`.
pub fn is_committed(reader: Reader, path: &RelPath, version: &Entry) -> bool {
    let compare = || {
        let top = reader.state.git.top_of(path)?;
        let worktree = worktree_of(reader.location, reader.log, top);
        let path = RelPath::within(&worktree, &path.under(&reader.location.root))?;
        let bytes = reader
            .store
            .read(&version.content()?.id, MAX_BYTES)
            .ok()??;
        let repository = reader.disk().git(&worktree)?;
        Some(repository.has_in_head(path.as_bytes(), &bytes))
    };
    compare() == Some(true)
}
