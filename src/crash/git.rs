//! A stand-in for git on the simulated disk. It writes the same files, for a repository in `g`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use arbitrary::Arbitrary;

use super::folders::{make_folder, remove_all};
use crate::disk::{Access, Disk};
use crate::git::index;
use crate::git::reftable::{LIST, Stack, Update};
use crate::model::{GitChange, Nanos};

const PACKED: &str = "1111111111111111111111111111111111111111";
const NOTHING: &str = "0000000000000000000000000000000000000000";

#[derive(Clone, Copy, Debug, Arbitrary)]
pub enum Git {
    /// Makes the branches `main` and `t`, both packed. Each other command does this if need be.
    Init,
    Commit,
    Stage,
    /// Replaces the branch `t` by `t/x`, and switches to that.
    Rename,
    Stash,
    DropStashes,
    /// Begins a rebase, or ends it.
    Rebase,
    /// Adds the worktree `w`.
    AddWorktree,
    /// Moves the refs and reflogs into a table, where all later commands keep them.
    ToReftable,
    /// Adds a remote, or changes it, and sets up a sparse checkout.
    Configure,
}

struct Repository<'a> {
    disk: &'a dyn Disk,
    root: &'a Path,
    folder: PathBuf,
}

impl Repository<'_> {
    /// An update of the stack, if there is one and it holds `name`.
    fn update_for(&self, name: &str) -> io::Result<Option<Update>> {
        let stack = Stack::read(self.disk, &self.folder)?;
        let stack = stack.filter(|_| Update::holds(name.as_bytes()));
        Ok(stack.map(|stack| Update::new(stack, gix::hash::Kind::Sha1)))
    }

    fn add_table(&self, mut update: Update, name: &str, text: Option<&[u8]>) -> io::Result<()> {
        update.set(name.as_bytes(), text.map(Vec::from));
        let Some(added) = update.finish(&|_| None)? else {
            return Ok(());
        };
        self.write_at(&self.folder.join("reftable").join(added.name), &added.table)?;
        self.write_at(&self.folder.join(LIST), &added.list)
    }

    fn move_to_reftable(&self) -> io::Result<()> {
        if self.update_for("HEAD")?.is_some() {
            return Ok(());
        }
        let mut texts = BTreeMap::new();
        for line in self.line("packed-refs")?.lines() {
            texts.extend(
                line.split_once(' ')
                    .map(|(id, name)| (name.to_owned(), id.into())),
            );
        }
        for name in ["HEAD", "refs/heads/main", "refs/heads/t/x", "refs/stash"] {
            for name in [name.to_owned(), format!("logs/{name}")] {
                let text = self.read(&name)?;
                texts.extend((!text.is_empty()).then_some((name, text)));
            }
        }
        for name in ["packed-refs", "logs", "refs/heads", "refs/stash"] {
            self.remove(name)?;
        }
        self.write("HEAD", "ref: refs/heads/.invalid\n")?;
        self.write(LIST, "")?;
        texts
            .iter()
            .try_for_each(|(name, text)| self.write(name, text))
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        if let Some(update) = self.update_for(name)? {
            return Ok(update.read(name.as_bytes())?.unwrap_or_default());
        }
        Ok(self
            .disk
            .read(&self.folder.join(name), u64::MAX)?
            .unwrap_or_default())
    }

    fn line(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read(name)?).trim().into())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        match self.update_for(name)? {
            Some(update) => self.add_table(update, name, Some(bytes.as_ref())),
            None => self.write_at(&self.folder.join(name), bytes.as_ref()),
        }
    }

    fn write_at(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        make_folder(self.disk, self.root, path.parent().unwrap_or(path))?;
        if self.disk.read(path, u64::MAX)?.as_deref() == Some(bytes) {
            return Ok(());
        }
        self.disk.overwrite(path, bytes)?;
        self.disk.open(path, Access::Read)?.set_mode(0o644)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match self.update_for(name)? {
            Some(update) => self.add_table(update, name, None),
            None => remove_all(self.disk, &self.folder.join(name)),
        }
    }

    fn set_ref(&self, name: &str, id: &str, message: &str) -> io::Result<()> {
        let old = Some(self.line(name)?).filter(|old| !old.is_empty());
        let old = old.unwrap_or(
            if name.ends_with("main") {
                PACKED
            } else {
                NOTHING
            }
            .into(),
        );
        let log = format!("logs/{name}");
        let entry = format!("{old} {id} A <a@example.com> 1 +0000\t{message}\n");
        self.write(&log, [self.read(&log)?, entry.into()].concat())?;
        self.write(name, format!("{id}\n"))
    }

    fn stage(&self, id: &str) -> io::Result<()> {
        let change = GitChange {
            after: Some(format!("100644 {id} 0 0\n")),
            ..GitChange::default()
        };
        let empty = gix::index::State::new(gix::hash::Kind::Sha1);
        self.write("index", index::encode(empty, Nanos(0), &[("a", &change)])?)
    }
}

impl Git {
    /// `stamp` makes each new object differ from all that came before.
    pub fn apply(self, disk: &dyn Disk, root: &Path, stamp: u64) -> io::Result<()> {
        let repository = Repository {
            disk,
            root,
            folder: root.join("g/.git"),
        };
        if disk.stat(&repository.folder.join("index.lock"))?.is_some() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        if disk.stat(&repository.folder)?.is_none() {
            repository.write("HEAD", "ref: refs/heads/main\n")?;
            repository.write(
                "packed-refs",
                format!("{PACKED} refs/heads/main\n{PACKED} refs/heads/t\n"),
            )?;
            repository.write("config", "# Mine\n")?;
            make_folder(disk, root, &repository.folder.join("refs/heads"))?;
            repository.stage(PACKED)?;
        }
        let id = format!("{stamp:040x}");
        match self {
            Self::Init => Ok(()),
            Self::ToReftable => repository.move_to_reftable(),
            Self::Stage => repository.stage(&id),
            Self::Commit => {
                repository.stage(&id)?;
                repository.set_ref(
                    repository.line("HEAD")?.trim_start_matches("ref: "),
                    &id,
                    "commit: more",
                )
            }
            Self::Rename => {
                match repository.update_for("refs/heads/t")? {
                    Some(update) => repository.add_table(update, "refs/heads/t", None)?,
                    None => {
                        repository.write("packed-refs", format!("{PACKED} refs/heads/main\n"))?;
                    }
                }
                repository.set_ref("refs/heads/t/x", &id, "branch: Created from t")?;
                repository.write("HEAD", "ref: refs/heads/t/x\n")
            }
            Self::Stash => repository.set_ref("refs/stash", &id, "WIP"),
            Self::DropStashes => repository
                .remove("refs/stash")
                .and_then(|()| repository.remove("logs/refs/stash")),
            Self::Rebase if repository.read("rebase-merge/onto")?.is_empty() => {
                repository.write("rebase-merge/onto", id)
            }
            Self::Rebase => repository.remove("rebase-merge"),
            Self::Configure => {
                repository.write(
                    "config",
                    format!("# Mine\n[remote \"o\"]\n\turl = ../{stamp}\n"),
                )?;
                repository.write("config.worktree", "[core]\n\tsparseCheckout = true\n")?;
                repository.write("info/sparse-checkout", format!("/{stamp}\n"))
            }
            Self::AddWorktree => {
                let data = repository.folder.join("worktrees/w");
                repository.write("worktrees/w/HEAD", format!("{id}\n"))?;
                repository.write("worktrees/w/commondir", "../..\n")?;
                repository.write(
                    "worktrees/w/gitdir",
                    format!("{}\n", root.join("w/.git").display()),
                )?;
                repository.write_at(
                    &root.join("w/.git"),
                    format!("gitdir: {}\n", data.display()).as_bytes(),
                )?;
                repository.write_at(&root.join("w/a"), id.as_bytes())
            }
        }
    }
}

/// A reflog without the times of turnback's entries, which no two runs share.
pub fn without_times(log: &[u8]) -> Vec<u8> {
    let timeless = |line: &str| match line.split_once("localhost> ") {
        Some((start, rest)) => format!("{start}{}", rest.trim_start_matches(char::is_numeric)),
        None => line.into(),
    };
    String::from_utf8_lossy(log)
        .split_inclusive('\n')
        .map(timeless)
        .collect::<String>()
        .into()
}
