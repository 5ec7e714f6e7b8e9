//! Where a mirror lies, and the kinds of file in a `.git`.

use std::path::{Path, PathBuf};

use crate::model::RelPath;

/// The path of `.git` itself, in a worktree or in a mirror's folder.
pub fn dot_git() -> RelPath {
    RelPath::ROOT.join(b".git")
}

/// The folder that holds the `.git` of the repository with this identity.
pub fn folder(store_folder: &Path, identity: u64) -> PathBuf {
    store_folder.join(format!("git/{identity:x}"))
}

/// Whether a path below `.git` holds objects. Their names are their content, and the mirror never
/// drops one.
pub fn holds_objects(path: &RelPath) -> bool {
    let names: Vec<&[u8]> = path.names().collect();
    let is_object =
        |pair: &[&[u8]]| pair[0] == b"objects" && (pair[1].len() == 2 || pair[1] == b"pack");
    let is_a_ref = names.iter().any(|name| *name == b"refs");
    names.windows(2).any(is_object) && !is_a_ref && !path.name().starts_with(b"multi-pack-index")
}

/// Whether a path lies in a `.git`, in a part that holds settings or scripts.
pub fn holds_settings(path: &RelPath) -> bool {
    let mut inside = path.names().skip_while(|name| *name != b".git");
    matches!(
        inside.nth(1),
        Some(b"config" | b"hooks" | b"info" | b"description")
    )
}

/// Whether git only has this file while it is writing: a lock, or an object that is not whole yet.
///
/// Anywhere but among the objects, a name such as `tmp_work` may be that of a branch, a tag, a
/// worktree or a submodule.
pub fn is_temporary(path: &RelPath) -> bool {
    let folder = path.parent();
    let is_among_objects = folder.name() == b"objects" || holds_objects(&folder);
    let is_named_by_a_person = folder.names().any(|name| name == b"refs");
    let is_draft = path.name().starts_with(b"tmp_") && is_among_objects && !is_named_by_a_person;
    is_draft || path.name().ends_with(b".lock")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::samples::path;

    #[test]
    fn only_locks_and_drafts_of_objects_are_temporary() {
        for (name, expected) in [
            (".git/index.lock", true),
            (".git/objects/tmp_objdir-incoming-a1", true),
            (".git/objects/1f/tmp_obj_a1", true),
            (".git/objects/pack/tmp_pack_a1", true),
            (".git/modules/lib/objects/pack/tmp_idx_a1", true),
            (".git/refs/heads/tmp_work", false),
            (".git/refs/heads/objects/tmp_work", false),
            (".git/refs/tags/objects/1f/tmp_tag", false),
            (".git/logs/refs/heads/tmp_work", false),
            (".git/worktrees/tmp_tree", false),
            (".git/modules/tmp_lib", false),
            (".git/hooks/tmp_helper", false),
        ] {
            assert_eq!(is_temporary(&path(name)), expected, "{name}");
        }
    }
}
