//! Files on Linux and macOS.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, RawMode, RenameFlags};
use rustix::io::Errno;

pub use super::fsync::{flush, flush_data, flush_folder, sync, sync_folder};
#[cfg(target_os = "linux")]
pub use super::linux::*;
#[cfg(target_os = "macos")]
pub use super::macos::copy_access_list;
#[cfg(not(target_os = "linux"))]
pub use super::not_linux::*;
pub use super::rights::{attributes, set_attribute, why_unchangeable};
pub use super::users::users_of;
use crate::model::{Kind, Nanos, Stat};

/// The errors which say that something has run out, and have no kind in the standard library.
pub const SHORTAGES: &[i32] = &[libc::EMFILE, libc::ENFILE, libc::ENOBUFS];
/// The same for a device that has failed.
pub const DEVICE_ERRORS: &[i32] = &[libc::EIO];

const FOLDER: OFlags = OFlags::DIRECTORY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

pub struct RealFolder(OwnedFd);

impl AsFd for RealFolder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl RealFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, FOLDER, Mode::empty())?))
    }

    pub fn open_file(&self, name: &[u8]) -> io::Result<fs::File> {
        // Not blocking, in case the file has just become a pipe.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = |flags| rustix::fs::openat(&self.0, name, flags, Mode::empty());
        // Leaving the access time alone saves a write for each file, but only its owner may.
        #[cfg(target_os = "linux")]
        let open = |flags| open(flags | OFlags::NOATIME).or_else(|_| open(flags));
        Ok(open(flags)?.into())
    }

    pub fn list(&self) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in Dir::read_from(&self.0)? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(name.to_vec()),
            }
        }
        Ok(names)
    }

    pub fn stat_child(&self, name: &[u8]) -> io::Result<Stat> {
        stat_at(&self.0, name)
    }

    pub fn link_target(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(&self.0, name, Vec::new())?.into_bytes())
    }
}

fn kind(mode: u16) -> Kind {
    match FileType::from_raw_mode(RawMode::from(mode)) {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

fn time(seconds: i64, nanos: i64) -> Nanos {
    Nanos(seconds.saturating_mul(1_000_000_000).saturating_add(nanos))
}

#[cfg(target_os = "linux")]
fn stat_at(folder: impl AsFd, name: &[u8]) -> io::Result<Stat> {
    use rustix::fs::{StatxFlags, StatxTimestamp};
    let flags = AtFlags::SYMLINK_NOFOLLOW
        | if name.is_empty() {
            AtFlags::EMPTY_PATH
        } else {
            AtFlags::empty()
        };
    let raw = rustix::fs::statx(
        folder,
        name,
        flags,
        StatxFlags::BASIC_STATS | StatxFlags::BTIME,
    )?;
    let time = |stamp: StatxTimestamp| time(stamp.tv_sec, stamp.tv_nsec.into());
    Ok(Stat {
        kind: kind(raw.stx_mode),
        mode: raw.stx_mode & 0o7777,
        uid: raw.stx_uid,
        gid: raw.stx_gid,
        links: raw.stx_nlink,
        size: raw.stx_size,
        device: u64::from(raw.stx_dev_major) << 32 | u64::from(raw.stx_dev_minor),
        inode: raw.stx_ino,
        mtime: time(raw.stx_mtime),
        ctime: time(raw.stx_ctime),
        born: Some(time(raw.stx_btime))
            .filter(|&born| raw.stx_mask & StatxFlags::BTIME.bits() != 0 && born.0 != 0),
        birth_can_change: false,
        is_placeholder: false,
    })
}

#[cfg(not(target_os = "linux"))]
fn stat_at(folder: impl AsFd, name: &[u8]) -> io::Result<Stat> {
    const SF_DATALESS: u32 = 0x4000_0000;
    let raw = match name {
        [] => rustix::fs::fstat(folder)?,
        _ => rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?,
    };
    Ok(Stat {
        kind: kind(raw.st_mode),
        mode: raw.st_mode & 0o7777,
        uid: raw.st_uid,
        gid: raw.st_gid,
        links: raw.st_nlink.into(),
        size: raw.st_size.cast_unsigned(),
        device: i64::from(raw.st_dev).cast_unsigned(),
        inode: raw.st_ino,
        mtime: time(raw.st_mtime, raw.st_mtime_nsec),
        ctime: time(raw.st_ctime, raw.st_ctime_nsec),
        born: Some(time(raw.st_birthtime, raw.st_birthtime_nsec)).filter(|&born| born.0 > 0),
        birth_can_change: true,
        is_placeholder: raw.st_flags & SF_DATALESS != 0,
    })
}

pub fn stat(path: &Path) -> io::Result<Stat> {
    stat_at(CWD, path.as_os_str().as_bytes())
}

/// Whether not even root can replace or remove what is at `path`.
#[cfg(target_os = "linux")]
pub fn is_fixed(path: &Path) -> bool {
    use rustix::fs::{StatxAttributes as Flags, StatxFlags, statx};
    let fixing = Flags::IMMUTABLE | Flags::APPEND | Flags::MOUNT_ROOT;
    statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|raw| raw.stx_attributes.intersects(fixing))
}

#[cfg(not(target_os = "linux"))]
pub fn is_fixed(path: &Path) -> bool {
    // Immutable and append-only, as the user or the system has set them.
    const FIXING: u32 = 0x0006_0006;
    rustix::fs::lstat(path).is_ok_and(|raw| raw.st_flags & FIXING != 0)
}

pub fn stat_file(file: &fs::File) -> io::Result<Stat> {
    stat_at(file, b"")
}

pub fn read_at(file: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_at(file: &fs::File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn set_mode(file: &fs::File, mode: u16) -> io::Result<()> {
    // FAT and some network mounts have no modes to set.
    match file.set_permissions(fs::Permissions::from_mode(mode.into())) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        result => super::fsync::is_supported(result).map(drop),
    }
}

pub fn set_folder_mode(path: &Path, mode: u16) -> io::Result<()> {
    set_mode(&RealFolder::open(path)?.0.into(), mode)
}

pub fn try_set_owner(path: &Path, uid: u32, gid: u32) {
    use std::os::unix::fs::lchown;
    // Someone who cannot give a file away may still set its group.
    let _ = lchown(path, Some(uid), Some(gid)).or_else(|_| lchown(path, None, Some(gid)));
}

pub fn private_options() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    options
        .mode(0o600)
        .custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    options
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)
}

pub fn make_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// The form of a path that the system takes.
pub fn native(path: &Path) -> Cow<'_, Path> {
    path.into()
}

pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// The last name of `path` as its folder holds it, if the system tells that without a listing.
pub fn stored_name(path: &Path) -> Option<OsString> {
    let can_tell = cfg!(target_os = "macos") && !path.is_symlink();
    Some(
        can_tell
            .then(|| canonical(path))?
            .ok()?
            .file_name()?
            .to_owned(),
    )
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Returns false if the kernel or the file system does not know the flag.
fn rename_with(from: &Path, to: &Path, flag: RenameFlags) -> io::Result<bool> {
    const UNKNOWN: [Errno; 4] = [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP];
    match rustix::fs::renameat_with(CWD, from, CWD, to, flag) {
        Ok(()) => Ok(true),
        Err(error) if UNKNOWN.contains(&error) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

pub fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    if !rename_with(from, to, RenameFlags::NOREPLACE)? {
        rename(from, to)?;
    }
    Ok(())
}

pub fn exchange(staged: &Path, target: &Path) -> io::Result<bool> {
    if cfg!(target_os = "linux") {
        // Watchers are told of two moves. In this order, the last one says that the target is there.
        rename_with(target, staged, RenameFlags::EXCHANGE)
    } else {
        // In this order, a file system that ignores the flag still puts the staged file in place.
        rename_with(staged, target, RenameFlags::EXCHANGE)
    }
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}
