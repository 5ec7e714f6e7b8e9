//! Finding which sessions share packs. The hard links alone tell, so no note can mislead a purge.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::folder::Home;
use crate::error::Result;
use crate::model::Stat;
use crate::store::is_pack_file;

/// The pack files in a session's folder, whether or not its log lists them.
pub fn packs_in(home: &Home, session: &Path) -> Result<Vec<(PathBuf, Stat)>> {
    let mut packs = Vec::new();
    for path in home.disk().list(session)? {
        if is_pack_file(&path) {
            packs.extend(home.disk().stat(&path)?.map(|stat| (path, stat)));
        }
    }
    Ok(packs)
}

/// The other sessions, of any workspace, that hold a pack of one of `sessions`.
pub fn other_holders(home: &Home, sessions: &[PathBuf]) -> Result<Vec<PathBuf>> {
    // By each pack's device and inode, how many of its names have not been found yet.
    let mut missing: HashMap<(u64, u64), u32> = HashMap::new();
    for session in sessions {
        for (_, stat) in packs_in(home, session)? {
            let names = missing
                .entry((stat.device, stat.inode))
                .or_insert(stat.links);
            *names = names.saturating_sub(1);
        }
    }
    // Most packs stay in one workspace, and then no other one is listed.
    let mut workspaces = home.disk().list(&home.workspaces_folder())?;
    workspaces.sort_by_key(|folder| !sessions.iter().any(|session| session.starts_with(folder)));
    let mut holders = Vec::new();
    for workspace in workspaces {
        if missing.values().all(|&names| names == 0) {
            break;
        }
        for session in home.disk().list(&workspace)? {
            if sessions.contains(&session) {
                continue;
            }
            for (_, stat) in packs_in(home, &session)? {
                if let Some(names) = missing.get_mut(&(stat.device, stat.inode)) {
                    *names = names.saturating_sub(1);
                    holders.push(session.clone());
                }
            }
        }
    }
    holders.dedup();
    Ok(holders)
}

/// The folders of the workspaces that `sessions` lie in.
pub fn workspaces_of(sessions: &[PathBuf]) -> BTreeSet<PathBuf> {
    let parents = sessions.iter().filter_map(|session| session.parent());
    parents.map(Path::to_owned).collect()
}

/// The sessions of `workspaces`, and those of each workspace that a chain of shared packs leads to.
pub fn sessions_sharing_with(
    home: &Home,
    mut workspaces: BTreeSet<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let mut sessions = Vec::new();
    while !workspaces.is_empty() {
        for workspace in &workspaces {
            sessions.extend(home.disk().list(workspace)?);
        }
        workspaces = workspaces_of(&other_holders(home, &sessions)?);
    }
    sessions.sort();
    sessions.dedup();
    Ok(sessions)
}
