//! Turning changes to a repository's state into the files that git would have written for them.

use std::collections::HashSet;

use super::settings::{self, bytes_of};
use super::stash;
use crate::apply::{AreaDraft, DraftResult, refusal};
use crate::error::{Error, Result};
use crate::git::history::Values;
use crate::git::names::{STASH, short_name};
use crate::git::read::{Layout, index, object_hash, packed_ref};
use crate::git::reftable::RefDraft;
use crate::model::{GitChange, GitKey, RelPath, branch_of};

const AUTHOR: &str = "turnback <turnback@localhost>";

/// Drafts the files for `changes`. The base of `draft` is the repository's shared folder. Worktrees
/// are left to [`super::worktree`]. With reftable, [`RefDraft`] makes a table of the refs and reflogs.
///
/// `detached_heads` are those of the worktrees that go. `commit_of` gives the commit that a tag
/// leads to.
pub fn rewrite(
    draft: &mut AreaDraft,
    layout: &Layout,
    now: &Values,
    changes: &[GitChange],
    detached_heads: &[String],
    commit_of: &dyn Fn(&str) -> Option<String>,
) -> DraftResult<()> {
    let own = RelPath::within(&layout.shared, &layout.own);
    let own = own.ok_or_else(|| refusal("its worktree's data lies apart from the rest"))?;
    let hash = object_hash(draft.disk(), layout)?;
    draft.model_on(&own.join(b"HEAD"))?;
    settings::rewrite(draft, &own, changes)?;
    let mut draft = RefDraft::new(draft, &own, hash)?;
    // Whoever holds one of these is running git here.
    draft.lock(&own.join(b"HEAD"));
    draft.lock(&own.join(b"index"));
    let mut writer = Rewriter {
        no_object: hash.null().to_string(),
        draft,
        own,
        deleted_refs: HashSet::new(),
    };
    let mut staged = Vec::new();
    for change in changes {
        let after = change.after.as_deref();
        match change.key() {
            GitKey::Head => writer.set_line(&writer.own.join(b"HEAD"), after)?,
            GitKey::Ref(name) => writer.set_ref(name, change)?,
            GitKey::Stash => writer.set_stash(after)?,
            GitKey::File(name) => writer.set_operation_file(name, after)?,
            GitKey::Staged(path) => staged.push((path, change)),
            _ => {}
        }
    }
    if !staged.is_empty() {
        let path = writer.own.join(b"index");
        let place = layout.own.join("index");
        let written_at = writer.draft.disk().stat(&place)?.map(|stat| stat.mtime);
        let old = index::decode(writer.draft.read(&path)?.as_deref(), &place, hash)?;
        writer.draft.write(
            &path,
            index::encode(old, written_at.unwrap_or_default(), &staged)?,
        )?;
    }
    writer.unpack_deleted_refs()?;
    writer.log_head(now, changes, detached_heads, commit_of)?;
    writer.draft.finish(commit_of)
}

/// The objects that must exist for these changes to make sense.
pub fn objects_needed(changes: &[GitChange]) -> Vec<gix::ObjectId> {
    let mut ids = Vec::new();
    for change in changes {
        let after = change.after.as_deref();
        match change.key() {
            GitKey::Staged(_) => {
                let stages = index::stages(after);
                let stored = stages.filter(|staged| index::has_object(staged.mode, staged.flags));
                ids.extend(stored.map(|staged| staged.id));
            }
            GitKey::File(name) if !name.ends_with("_HEAD") => {}
            GitKey::Head | GitKey::Ref(_) | GitKey::Stash | GitKey::File(_) => {
                ids.extend(
                    stash::commits(after).filter_map(|word| word.parse::<gix::ObjectId>().ok()),
                );
            }
            _ => {}
        }
    }
    ids
}

fn path_of(name: &str) -> Result<RelPath> {
    let path = RelPath::new(bytes_of(name)?).filter(|path| !path.is_root());
    path.ok_or_else(|| Error::damaged(format!("{name:?} is no name in a repository")))
}

struct Rewriter<'a, 'b> {
    draft: RefDraft<'a, 'b>,
    /// The worktree's own folder.
    own: RelPath,
    /// The name that stands for no object.
    no_object: String,
    deleted_refs: HashSet<Vec<u8>>,
}

impl Rewriter<'_, '_> {
    fn set_line(&mut self, path: &RelPath, line: Option<&str>) -> DraftResult<()> {
        self.draft.lock(path);
        match line {
            Some(line) => self.draft.write(path, bytes_of(&format!("{line}\n"))?),
            None => self.draft.remove(path),
        }
    }

    fn set_ref(&mut self, name: &str, change: &GitChange) -> DraftResult<()> {
        let log = path_of(&format!("logs/{name}"))?;
        self.set_line(&path_of(name)?, change.after.as_deref())?;
        let Some(after) = &change.after else {
            self.deleted_refs.insert(bytes_of(name)?);
            return self.draft.remove(&log);
        };
        if let Some(entries) = &change.reflog {
            self.draft.write(&log, bytes_of(entries)?)?;
        } else if name.starts_with(GitKey::BRANCHES) && branch_of(after).is_none() {
            let line = self.log_line(change.before.as_deref(), Some(after), "turnback: put back");
            self.append(&log, &line)?;
        }
        Ok(())
    }

    fn set_stash(&mut self, entries: Option<&str>) -> DraftResult<()> {
        let log_path = path_of(&format!("logs/{STASH}"))?;
        self.set_line(&path_of(STASH)?, stash::commits(entries).last())?;
        let Some(entries) = entries else {
            self.deleted_refs.insert(STASH.into());
            return self.draft.remove(&log_path);
        };
        let log = stash::reflog(entries, &self.no_object);
        self.draft.write(&log_path, bytes_of(&log)?)
    }

    fn set_operation_file(&mut self, name: &str, text: Option<&str>) -> DraftResult<()> {
        let path = self
            .own
            .join(path_of(name.trim_end_matches('/'))?.as_bytes());
        match text {
            None => self.draft.remove(&path),
            Some(_) if name.ends_with('/') => self.draft.make_folder(&path),
            Some(text) => self.draft.write(&path, bytes_of(text)?),
        }
    }

    /// Takes each deleted ref out of `packed-refs`, with the line after it that peels it.
    fn unpack_deleted_refs(&mut self) -> DraftResult<()> {
        if self.deleted_refs.is_empty() {
            return Ok(());
        }
        let path = path_of("packed-refs")?;
        self.draft.lock(&path);
        let Some(packed) = self.draft.read(&path)? else {
            return Ok(());
        };
        let mut kept = Vec::new();
        let mut is_deleted = false;
        for line in packed.split_inclusive(|&byte| byte == b'\n') {
            if let Some((name, _)) = packed_ref(line) {
                is_deleted = self.deleted_refs.contains(name);
            }
            if !is_deleted {
                kept.extend_from_slice(line);
            }
        }
        self.draft.write(&path, kept)
    }

    /// Adds to HEAD's reflog its own move, and each commit that loses its name, so that git keeps it.
    fn log_head(
        &mut self,
        now: &Values,
        changes: &[GitChange],
        detached_heads: &[String],
        commit_of: &dyn Fn(&str) -> Option<String>,
    ) -> DraftResult<()> {
        let head = GitKey::Head.text();
        let before = |key: &str| now.get(key).cloned();
        let after = |key: &str| match changes.iter().find(|change| change.key == key) {
            Some(change) => change.after.clone(),
            None => before(key),
        };
        let resolve = |value_of: &dyn Fn(&str) -> Option<String>| {
            let value = value_of(&head)?;
            branch_of(&value).map_or(Some(value.clone()), value_of)
        };
        let mut commit = resolve(&before);
        let mut lines = String::new();
        for change in changes {
            let (name, unnamed): (_, Vec<&str>) = match change.key() {
                GitKey::Ref(name) => (
                    short_name(name),
                    stash::commits(change.before.as_deref()).collect(),
                ),
                GitKey::Stash => {
                    let kept: Vec<_> = stash::commits(change.after.as_deref()).collect();
                    let all = stash::commits(change.before.as_deref());
                    ("a stash", all.filter(|id| !kept.contains(id)).collect())
                }
                GitKey::Worktree(_) => (
                    "a worktree",
                    detached_heads.iter().map(String::as_str).collect(),
                ),
                _ => continue,
            };
            for id in unnamed.into_iter().filter_map(commit_of) {
                if commit.as_ref() != Some(&id) {
                    lines += &self.log_line(
                        commit.as_deref(),
                        Some(&id),
                        &format!("turnback: took back {name}"),
                    );
                    commit = Some(id);
                }
            }
        }
        let (from, to) = (
            before(&head).unwrap_or_default(),
            after(&head).unwrap_or_default(),
        );
        let last = resolve(&after);
        if from != to && branch_of(&from).or(branch_of(&to)).is_some() {
            // `git switch -` reads this message.
            let from = branch_of(&from).map_or(&*from, short_name);
            let to = branch_of(&to).map_or(&*to, short_name);
            let message = format!("checkout: moving from {from} to {to}");
            lines += &self.log_line(commit.as_deref(), last.as_deref(), &message);
        } else if commit != last {
            lines += &self.log_line(commit.as_deref(), last.as_deref(), "turnback: put back");
        }
        if lines.is_empty() {
            return Ok(());
        }
        self.append(&self.own.join(b"logs/HEAD"), &lines)
    }

    fn log_line(&self, old: Option<&str>, new: Option<&str>, message: &str) -> String {
        let (old, new) = (
            old.unwrap_or(&self.no_object),
            new.unwrap_or(&self.no_object),
        );
        let seconds = self.draft.disk().now().millis().0 / 1000;
        format!("{old} {new} {AUTHOR} {seconds} +0000\t{message}\n")
    }

    fn append(&mut self, path: &RelPath, text: &str) -> DraftResult<()> {
        let mut bytes = self.draft.read(path)?.unwrap_or_default();
        bytes.extend(bytes_of(text)?);
        self.draft.write(path, bytes)
    }
}
