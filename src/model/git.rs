//! A repository's state as keys and values, and a change to one of them.

use serde::{Deserialize, Serialize};

use super::change::Area;
use super::notice::{Notice, NoticeKind};

/// What undo and revert do about the turns' work in git.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum GitChoice {
    /// Take back the files alone.
    Keep,
    /// Also take back HEAD, branches, tags, the stash, the index, operations in progress, added
    /// worktrees and the configuration.
    Undo,
}

impl Notice {
    /// A notice that something stays in git, by this choice or for want of one.
    pub(crate) fn git_stays(choice: Option<GitChoice>, message: String) -> Self {
        match choice {
            Some(_) => Self::new(NoticeKind::GitKept, message),
            None => Self::new(NoticeKind::GitStays, message),
        }
    }
}

/// One thing that a repository holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitKey<'a> {
    /// Its value is `ref: NAME` or a commit.
    Head,
    /// A branch, a tag, a ref of notes or a replacement, by its whole name. Its value is an object's name.
    Ref(&'a str),
    /// Its value has a line for each entry, oldest first.
    Stash,
    /// A path in the index. Its value has a line `MODE OBJECT STAGE FLAGS` for each stage.
    Staged(&'a str),
    /// A file of an operation in progress, with its text. A folder's name ends in `/`.
    File(&'a str),
    /// A linked worktree, by git's name for it. Its value is its folder.
    Worktree(&'a str),
    /// A branch's reflog, by the branch's whole name. Only tables have it: see [`GitChange::reflog`].
    Reflog(&'a str),
    /// A key of the configuration. Its value has a line for each time that it is set, or is a hash.
    Config(&'a str),
    /// The same for `config.worktree`.
    WorktreeConfig(&'a str),
    /// The patterns of a sparse checkout.
    Sparse,
    /// A file of which only a hash is recorded, such as a hook, by its path in `.git`.
    Hashed(&'a str),
    /// The whole `.git`. It has a value while it is there.
    Repository,
}

impl<'a> GitKey<'a> {
    pub const BRANCHES: &'static str = "refs/heads/";
    pub const TAGS: &'static str = "refs/tags/";
    pub const NOTES: &'static str = "refs/notes/";
    pub const REPLACEMENTS: &'static str = "refs/replace/";

    pub fn parse(text: &'a str) -> Self {
        match text.split_once('/') {
            Some(("refs", _)) => Self::Ref(text),
            Some(("index", path)) => Self::Staged(path),
            Some(("file", name)) => Self::File(name),
            Some(("worktree", name)) => Self::Worktree(name),
            Some(("reflog", name)) => Self::Reflog(name),
            Some(("config", key)) => Self::Config(key),
            Some(("config.worktree", key)) => Self::WorktreeConfig(key),
            Some(("hashed", path)) => Self::Hashed(path),
            None if text == "sparse" => Self::Sparse,
            None if text == "HEAD" => Self::Head,
            None if text == "stash" => Self::Stash,
            _ => Self::Repository,
        }
    }

    pub fn text(self) -> String {
        match self {
            Self::Head => "HEAD".into(),
            Self::Ref(name) => name.into(),
            Self::Stash => "stash".into(),
            Self::Staged(path) => format!("index/{path}"),
            Self::File(name) => format!("file/{name}"),
            Self::Worktree(name) => format!("worktree/{name}"),
            Self::Reflog(name) => format!("reflog/{name}"),
            Self::Config(key) => format!("config/{key}"),
            Self::WorktreeConfig(key) => format!("config.worktree/{key}"),
            Self::Sparse => "sparse".into(),
            Self::Hashed(path) => format!("hashed/{path}"),
            Self::Repository => "repository".into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GitChange {
    /// See [`GitKey`].
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// What moved HEAD or a branch, oldest first, as its reflog tells.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub how: Vec<Move>,
    /// The other worktree that has this branch checked out, and so has probably moved it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elsewhere: Option<String>,
    /// The end of the reflog that goes or returns with a branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reflog: Option<String>,
    /// The pid namespace in which a worktree was added. A pid in its lock means nothing in another.
    #[serde(
        default,
        rename = "pidNamespace",
        skip_serializing_if = "Option::is_none"
    )]
    pub pid_namespace: Option<u64>,
    /// The steps by which turnback has removed a worktree, or written a whole repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<Area>,
}

impl GitChange {
    /// A repository comes or goes.
    pub fn of_repository(comes: bool) -> Self {
        Self {
            key: GitKey::Repository.text(),
            before: (!comes).then(String::new),
            after: comes.then(String::new),
            ..Self::default()
        }
    }

    pub fn is_of_branch(&self) -> bool {
        self.key.starts_with(GitKey::BRANCHES)
    }

    pub fn key(&self) -> GitKey<'_> {
        GitKey::parse(&self.key)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Move {
    Create,
    Commit,
    Amend,
    Merge,
    Pull,
    Rebase,
    Reset,
    /// HEAD went to another branch at the same commit.
    Stay,
    Other,
}

/// The branch that a value of HEAD names.
pub fn branch_of(head: &str) -> Option<&str> {
    head.strip_prefix("ref: ")
}
