//! Files on Windows. A mode is reduced to the read-only attribute.

mod calls;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::windows::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Mutex;
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_IO_DEVICE,
    ERROR_NETNAME_DELETED, ERROR_NO_SYSTEM_RESOURCES, ERROR_NOT_SUPPORTED,
    ERROR_PRIVILEGE_NOT_HELD, ERROR_SHARING_VIOLATION, ERROR_TOO_MANY_OPEN_FILES,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_ATTRIBUTE_OFFLINE, FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS,
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES,
    FILE_WRITE_ATTRIBUTES, READ_CONTROL, WRITE_DAC,
};

use super::interface::FlushKind;
pub use super::not_linux::*;
use super::parallel::locked;
use super::users::User;
use crate::model::{Attributes, Kind, Nanos, Stat, os_name};

/// A virus scanner or an indexer holds a new file for a moment. The pauses add up to a second.
const PAUSES_MS: [u64; 7] = [1, 5, 20, 50, 125, 300, 500];

/// The errors which say that something has run out, and have no kind in the standard library.
pub const SHORTAGES: &[i32] = &[
    ERROR_TOO_MANY_OPEN_FILES.cast_signed(),
    ERROR_NO_SYSTEM_RESOURCES.cast_signed(),
];
/// The same for a device that has failed.
pub const DEVICE_ERRORS: &[i32] = &[
    ERROR_IO_DEVICE.cast_signed(),
    ERROR_NETNAME_DELETED.cast_signed(),
];

/// The form of a path that the system takes as it is: of any length, and with names such as `nul`
/// and `a.` meaning files.
pub fn native(path: &Path) -> Cow<'_, Path> {
    let mut parts = path.components();
    let (Some(Component::Prefix(prefix)), Some(Component::RootDir)) = (parts.next(), parts.next())
    else {
        return path.into();
    };
    let mut verbatim = match prefix.kind() {
        Prefix::Disk(letter) => PathBuf::from(format!(r"\\?\{}:\", char::from(letter))),
        Prefix::UNC(server, share) => {
            format!(r"\\?\UNC\{}\{}\", server.display(), share.display()).into()
        }
        _ => return path.into(),
    };
    verbatim.extend(parts);
    verbatim.into()
}

/// In the form that people write.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    let verbatim = fs::canonicalize(native(path))?;
    let plain = verbatim
        .to_str()
        .and_then(|text| match text.strip_prefix(r"\\?\UNC\") {
            Some(share) => Some(format!(r"\\{share}")),
            None => text
                .strip_prefix(r"\\?\")
                .filter(|rest| rest.get(1..2) == Some(":"))
                .map(String::from),
        });
    Ok(plain.map_or(verbatim, PathBuf::from))
}

fn is_any(error: &io::Error, codes: &[u32]) -> bool {
    error
        .raw_os_error()
        .is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

fn patiently(attempt: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for pause in PAUSES_MS {
        match attempt() {
            Err(error) if is_any(&error, &[ERROR_SHARING_VIOLATION, ERROR_ACCESS_DENIED]) => {
                std::thread::sleep(Duration::from_millis(pause));
            }
            result => return result,
        }
    }
    attempt()
}

/// Opens folders too, and a link or a junction as itself.
fn unfollowed() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT);
    options
}

pub struct RealFolder(PathBuf);

impl RealFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        match stat(path)?.kind {
            Kind::Folder => Ok(Self(path.to_owned())),
            _ => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    pub fn open_file(&self, name: &[u8]) -> io::Result<fs::File> {
        let path = self.0.join(os_name(name));
        if fs::symlink_metadata(&path)?.is_symlink() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // A file in a cloud folder or on a deduplicated volume is a reparse point too. Opened as
        // itself, it would not give its bytes.
        fs::File::open(path)
    }

    pub fn list(&self) -> io::Result<Vec<Vec<u8>>> {
        fs::read_dir(&self.0)?
            .map(|entry| Ok(entry?.file_name().into_encoded_bytes()))
            .collect()
    }

    pub fn stat_child(&self, name: &[u8]) -> io::Result<Stat> {
        stat(&self.0.join(os_name(name)))
    }

    pub fn link_target(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        let target = fs::read_link(self.0.join(os_name(name)))?;
        Ok(target.into_os_string().into_encoded_bytes())
    }
}

pub fn stat(path: &Path) -> io::Result<Stat> {
    // This succeeds even where another program has the file to itself.
    stat_file(&unfollowed().access_mode(FILE_READ_ATTRIBUTES).open(path)?)
}

/// The file's number. On NTFS the index will do, which spares each stat one query.
fn inode_of(file: &fs::File, identity: &winapi_util::file::Information) -> u64 {
    static IS_NTFS: Mutex<BTreeMap<u64, bool>> = Mutex::new(BTreeMap::new());
    let is_ntfs = *locked(&IS_NTFS)
        .entry(identity.volume_serial_number())
        .or_insert_with(|| calls::is_on_ntfs(file));
    let id = if is_ntfs { None } else { calls::file_id(file) };
    id.unwrap_or(identity.file_index())
}

pub fn stat_file(file: &fs::File) -> io::Result<Stat> {
    // The attribute "recall on open" shows only in listings. Here its bit has another meaning.
    const ELSEWHERE: u32 = FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS | FILE_ATTRIBUTE_OFFLINE;
    let metadata = file.metadata()?;
    let identity = winapi_util::file::information(file)?;
    let (kind, mode) = match metadata.file_type() {
        // A junction counts as a link too.
        kind if kind.is_symlink() => (Kind::Link, 0o777),
        kind if kind.is_dir() => (Kind::Folder, 0o755),
        _ if metadata.permissions().readonly() => (Kind::File, 0o444),
        _ => (Kind::File, 0o644),
    };
    let mtime = Nanos::from(metadata.modified()?);
    Ok(Stat {
        kind,
        mode,
        uid: 0,
        gid: 0,
        links: identity.number_of_links() as u32,
        size: metadata.len(),
        device: identity.volume_serial_number(),
        inode: inode_of(file, &identity),
        mtime,
        ctime: calls::change_time(file)?.unwrap_or(mtime),
        born: metadata.created().ok().map(Nanos::from),
        birth_can_change: true,
        // A folder with such an attribute may hold files that are there.
        is_placeholder: kind == Kind::File && metadata.file_attributes() & ELSEWHERE != 0,
    })
}

pub fn stored_name(path: &Path) -> Option<OsString> {
    calls::stored_name(path)
}

pub fn read_at(file: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub fn write_at(file: &fs::File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        match file.seek_write(&bytes[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => done += count,
        }
    }
    Ok(())
}

pub fn set_mode(file: &fs::File, mode: u16) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    file.set_permissions(permissions)
}

#[expect(clippy::unnecessary_wraps, reason = "other systems can fail")]
pub fn attributes<T>(_file: T) -> io::Result<Attributes> {
    Ok(Attributes::default())
}

pub fn set_attribute(_file: &fs::File, _name: &str, _value: Option<&[u8]>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// On a folder the read-only attribute forbids nothing.
pub fn set_folder_mode(path: &Path, _mode: u16) -> io::Result<()> {
    RealFolder::open(path).map(drop)
}

/// A new file inherits its folder's access list.
pub fn try_set_owner(_path: &Path, _uid: u32, _gid: u32) {}

/// The data folder's access list already admits only its owner.
pub fn private_options() -> fs::OpenOptions {
    fs::OpenOptions::new()
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub fn make_link(target: &Path, path: &Path) -> io::Result<()> {
    let made = if path.with_file_name("").join(target).is_dir() {
        std::os::windows::fs::symlink_dir(target, path)
    } else {
        std::os::windows::fs::symlink_file(target, path)
    };
    or_junction(made, target, path)
}

pub fn make_folder_link(target: &Path, path: &Path) -> io::Result<()> {
    let made = std::os::windows::fs::symlink_dir(target, path);
    or_junction(made, target, path)
}

fn or_junction(made: io::Result<()>, target: &Path, path: &Path) -> io::Result<()> {
    match made {
        // Most users may not make symlinks, so their links are junctions, which anyone may make.
        Err(error)
            if is_any(&error, &[ERROR_PRIVILEGE_NOT_HELD])
                && target.is_absolute()
                && !target.is_file() =>
        {
            junction::create(target, path)
        }
        made => made,
    }
}

/// Windows neither replaces nor removes a read-only file.
fn despite_read_only(path: &Path, change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let is_read_only = |stat: Stat| stat.is_file() && stat.mode & 0o200 == 0;
    match change() {
        Err(error)
            if is_any(&error, &[ERROR_ACCESS_DENIED]) && stat(path).is_ok_and(is_read_only) => {}
        Err(_) => return patiently(change),
        done => return done,
    }
    let access = FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES;
    let set = |mode| set_mode(&unfollowed().access_mode(access).open(path)?, mode);
    set(0o644)?;
    patiently(change).inspect_err(|_| drop(set(0o444)))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    // A link to a folder counts as a folder, and no rename replaces one.
    if fs::symlink_metadata(to).is_ok_and(|old| old.file_type().is_symlink_dir()) {
        fs::remove_dir(to)?;
    }
    despite_read_only(to, || fs::rename(from, to))
}

/// The caller has just seen that `to` is free.
pub fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    rename(from, to)
}

pub fn copy_access_list(from: &Path, to: &Path) -> io::Result<()> {
    // FAT and some shares keep no lists.
    const NO_LISTS: [u32; 2] = [ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED];
    let copy = || {
        // This fails for a list that forbids the file's removal. With such a list, a staged file
        // could never be cleared away.
        let from = unfollowed().access_mode(READ_CONTROL | DELETE).open(from)?;
        let to = unfollowed()
            .access_mode(READ_CONTROL | WRITE_DAC)
            .open(to)?;
        calls::copy_access_list(&from, &to)
    };
    match patiently(copy) {
        Err(error) if is_any(&error, &NO_LISTS) => Ok(()),
        result => result,
    }
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    if fs::symlink_metadata(path)?.file_type().is_symlink_dir() {
        fs::remove_dir(path)
    } else {
        despite_read_only(path, || fs::remove_file(path))
    }
}

/// A program that has a file open may forbid others to replace it.
pub fn why_unchangeable(path: &Path) -> Option<&'static str> {
    stat(path).ok().filter(Stat::is_file)?;
    let open = || unfollowed().access_mode(DELETE).open(path).map(drop);
    let is_held = |error: io::Error| is_any(&error, &[ERROR_SHARING_VIOLATION]);
    let stays_held = open().is_err_and(is_held) && patiently(open).is_err_and(is_held);
    stays_held.then_some("another program has it open")
}

/// Windows tells that a file is open, but not by whom.
pub fn users_of(files: &[PathBuf]) -> Vec<User> {
    let is_open = |file: &&PathBuf| {
        let alone = || {
            unfollowed()
                .read(true)
                .share_mode(0)
                .open(native(file))
                .map(drop)
        };
        patiently(alone).is_err_and(|error| is_any(&error, &[ERROR_SHARING_VIOLATION]))
    };
    let user = |file: &PathBuf| User::writer(file.clone(), None);
    files.iter().filter(is_open).map(user).collect()
}

/// Whether a flush was carried out. Some file systems have none, or none for folders.
fn kind_of(flushed: io::Result<()>) -> io::Result<FlushKind> {
    const REFUSALS: [u32; 3] = [
        ERROR_INVALID_FUNCTION,
        ERROR_NOT_SUPPORTED,
        ERROR_INVALID_PARAMETER,
    ];
    match flushed {
        Err(error) if is_any(&error, &REFUSALS) => Ok(FlushKind::Refused),
        flushed => flushed.map(|()| FlushKind::Full),
    }
}

/// Windows has one flush, which is also its sync.
pub fn sync(file: &fs::File, path: &Path) -> io::Result<()> {
    flush(file, path).map(drop)
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    flush_folder(path)
}

/// A flush needs a handle that may write.
pub fn flush(file: &fs::File, path: &Path) -> io::Result<FlushKind> {
    kind_of(match file.sync_all() {
        Err(error) if is_any(&error, &[ERROR_ACCESS_DENIED]) => flush_folder(&native(path)),
        flushed => flushed,
    })
}

pub fn flush_data(file: &fs::File) -> io::Result<()> {
    kind_of(file.sync_data()).map(drop)
}

pub fn flush_folder(path: &Path) -> io::Result<()> {
    let opened = unfollowed().write(true).open(path);
    match opened.and_then(|folder| folder.sync_all()) {
        // Nothing of turnback's can be pending in a folder that it may not write.
        Err(error) if is_any(&error, &[ERROR_ACCESS_DENIED]) => Ok(()),
        flushed => kind_of(flushed).map(drop),
    }
}
