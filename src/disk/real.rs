//! The disk of the running system. What differs between systems is in `system`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::folding::folds_case;
use super::git::GitFacts;
use super::guest::{Handle, Way};
use super::helpers::absent_as_none;
use super::interface::{Access, Disk, File, Folder, OnSave, Watcher};
use super::real_file::RealFile;
use super::real_folder::OpenFolder;
use super::system::{self, native};
use super::watch::SystemWatcher;
use crate::error::IoContext;
use crate::model::{Nanos, Stat, os_name};

/// Past this many flushes, one `syncfs` is quicker.
const VOLUME_FLUSH_FROM: usize = 64;

pub struct RealDisk;

impl Disk for RealDisk {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        absent_as_none(system::stat(&native(path))).context("stat", path)
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        system::canonical(path).context("resolve", path)
    }

    fn folder(&self, path: &Path) -> io::Result<Box<dyn Folder>> {
        Ok(Box::new(
            OpenFolder::open(path).context("open the folder", path)?,
        ))
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let way = match access {
            Access::Read => Way::Read,
            Access::Update => Way::Update,
            Access::Create | Access::Ensure => return self.open_own(path, access),
        };
        let handle = Handle::open(path, way).context("open", path)?;
        Ok(RealFile::boxed(handle, path.to_owned()))
    }

    fn open_own(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let mut options = system::private_options();
        options.read(true).write(access != Access::Read);
        options
            .create(access == Access::Ensure)
            .create_new(access == Access::Create);
        let file = options.open(native(path)).context("open", path)?;
        Ok(RealFile::boxed(Handle::Plain(file), path.to_owned()))
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        system::make_private_folder(&native(path)).context("make the folder", path)
    }

    fn make_link(&self, target: &[u8], path: &Path) -> io::Result<()> {
        system::make_link(Path::new(&os_name(target)), &native(path)).context("make the link", path)
    }

    #[cfg(windows)]
    fn make_folder_link(&self, target: &[u8], path: &Path) -> io::Result<()> {
        let made = system::make_folder_link(Path::new(&os_name(target)), &native(path));
        made.context("make the link", path)
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        std::fs::hard_link(native(from), native(to)).context("link", to)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        system::rename(&native(from), &native(to)).context("rename a file to", to)
    }

    fn rename_unless_taken(&self, from: &Path, to: &Path) -> io::Result<()> {
        system::rename_unless_taken(&native(from), &native(to)).context("rename a file to", to)
    }

    #[cfg(unix)]
    fn exchange(&self, staged: &Path, target: &Path) -> io::Result<bool> {
        system::exchange(staged, target).context("replace", target)
    }

    #[cfg(windows)]
    fn exchange(&self, _staged: &Path, _target: &Path) -> io::Result<bool> {
        Ok(false)
    }

    #[cfg(any(target_os = "macos", windows))]
    fn copy_access_list(&self, from: &Path, to: &Path) -> io::Result<()> {
        system::copy_access_list(&native(from), &native(to))
            .context("copy the access list of", from)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        system::remove_file(&native(path)).context("remove", path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        std::fs::remove_dir(native(path)).context("remove the folder", path)
    }

    fn set_folder_mode(&self, path: &Path, mode: u16) -> io::Result<()> {
        system::set_folder_mode(&native(path), mode).context("set the mode of", path)
    }

    #[cfg(target_os = "macos")]
    fn exclude_from_backups(&self, folder: &Path) {
        super::macos::exclude_from_backups(folder);
    }

    fn try_set_owner(&self, path: &Path, uid: u32, gid: u32) {
        system::try_set_owner(path, uid, gid);
    }

    fn why_unchangeable(&self, path: &Path) -> Option<&'static str> {
        system::why_unchangeable(&native(path))
    }

    #[cfg(unix)]
    fn may_set_group(&self, group: u32) -> bool {
        super::rights::may_set_group(group)
    }

    #[cfg(target_os = "linux")]
    fn may_be_open(&self, file: &Path) -> bool {
        super::users::may_be_open(file)
    }

    #[cfg(all(unix, not(target_os = "linux")))]
    fn may_be_open(&self, _file: &Path) -> bool {
        true
    }

    fn users_of(&self, files: &[PathBuf]) -> Vec<super::users::User> {
        system::users_of(files)
    }

    #[cfg(target_os = "linux")]
    fn holder_of(&self, file: &Path) -> super::users::User {
        let inode = system::stat(file).map(|stat| stat.inode).ok();
        let mut locks = procfs::locks().unwrap_or_default().into_iter();
        // The holder is listed before those who wait.
        let lock = locks.find(|lock| Some(lock.inode) == inode);
        let pid = lock.and_then(|lock| lock.pid?.try_into().ok());
        super::users::User::writer(file.into(), pid)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        system::sync_folder(&native(path)).context("flush the folder", path)
    }

    fn flush_folder(&self, path: &Path) -> io::Result<()> {
        system::flush_folder(&native(path)).context("flush the folder", path)
    }

    fn flush_volume(&self, path: &Path) -> io::Result<()> {
        system::flush_volume(path).context("flush the file system of", path)
    }

    fn can_flush_volume(&self, count: usize) -> bool {
        cfg!(target_os = "linux") && count >= VOLUME_FLUSH_FROM
    }

    fn now(&self) -> Nanos {
        SystemTime::now().into()
    }

    fn file_clock(&self) -> Nanos {
        system::file_clock()
    }

    #[cfg(target_os = "macos")]
    fn dates_by_inode(&self, folder: &Path) -> bool {
        super::macos::is_on_apfs(folder)
    }

    fn folds_names(&self, folder: &Path) -> bool {
        // Whatever they do about case, macOS takes a decomposed letter for the composed one, and
        // Windows takes a short name for the long one.
        cfg!(any(target_os = "macos", windows)) || self.folds_case(folder)
    }

    fn folds_case(&self, folder: &Path) -> bool {
        folds_case(self, folder)
    }

    fn stored_name(&self, path: &Path) -> Option<std::ffi::OsString> {
        system::stored_name(&native(path))
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn git(&self, path: &Path) -> Option<GitFacts> {
        GitFacts::read(path)
    }

    fn watcher(&self, root: &Path, store: &Path, on_save: OnSave) -> Option<Box<dyn Watcher>> {
        Some(Box::new(SystemWatcher::start(root, store, on_save)?))
    }

    #[cfg(target_os = "linux")]
    fn write_meter(&self, pid: u32, since: u64, root: &Path) -> Option<Box<dyn super::WriteMeter>> {
        Some(Box::new(super::meter::ProcessMeter::start(
            pid, since, root,
        )?))
    }

    #[cfg(target_os = "linux")]
    fn counts_dirtied_pages(&self, folder: &Path) -> bool {
        super::meter::counts_dirtied_pages(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::Lock;

    #[test]
    fn an_edit_shows_although_it_keeps_the_size_and_the_mtime() {
        let scratch = tempfile::NamedTempFile::new().unwrap();
        let write_backdated = |text: &str| {
            std::fs::write(scratch.path(), text).unwrap();
            let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_hours(300_000);
            scratch.as_file().set_modified(long_ago).unwrap();
            RealDisk.stat(scratch.path()).unwrap().unwrap()
        };
        let (old, new) = (write_backdated("old"), write_backdated("new"));
        assert_eq!((old.size, old.mtime), (new.size, new.mtime));
        // A recent change is compared by content, and an older one by this time.
        assert!(new.ctime > new.mtime && new.is_recent(RealDisk.now()));
    }

    #[test]
    fn a_lock_ends_with_its_handle_although_a_child_has_a_copy() {
        let scratch = tempfile::NamedTempFile::new().unwrap();
        let wrap = |file| RealFile::boxed(Handle::Plain(file), PathBuf::new());
        let open = || wrap(scratch.reopen().unwrap());
        let inherited = scratch.reopen().unwrap();
        let held = wrap(inherited.try_clone().unwrap());
        held.lock(Lock::Shared).unwrap();
        assert!(!open().try_lock().unwrap());
        drop(held);
        assert!(open().try_lock().unwrap());
    }
}
