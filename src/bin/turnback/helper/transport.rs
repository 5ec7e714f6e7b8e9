//! How a client reaches its session's helper: a Unix socket or a named pipe that only its owner
//! can open, and a file in the store that says where it is.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use interprocess::local_socket::traits::Stream as _;
use interprocess::local_socket::{GenericFilePath, Listener, ListenerOptions, Stream, ToFsName};
use serde::{Deserialize, Serialize};

use crate::state::file;

const INFO_FILE: &str = "helper.json";
const SOCKET: &str = "helper.socket";

/// The file that a helper leaves in its store, which says how to reach it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct HelperInfo {
    /// The pipe, or the socket if it is not in the store.
    address: Option<PathBuf>,
    /// A random line that the helper sends first. Another user who takes a dead helper's address cannot know it.
    pub greeting: String,
    pub pid: u32,
    /// Its [`own_binary`].
    pub binary: String,
    /// Where it reads the person's settings.
    config_folder: Option<String>,
}

fn own_config_folder() -> Option<String> {
    dirs::config_dir().map(|folder| folder.display().to_string())
}

impl HelperInfo {
    /// Whether the helper would do as this process does. Only then do they talk to each other.
    pub fn is_compatible(&self) -> bool {
        self.binary == own_binary() && self.config_folder == own_config_folder()
    }

    pub fn read(store: &Path) -> Option<Self> {
        file::read_json(&store.join(INFO_FILE))
    }

    /// Removes what this helper has left.
    pub fn clear(&self, store: &Path) {
        let _ = fs::remove_file(store.join(INFO_FILE));
        let _ = fs::remove_file(store.join(SOCKET));
        self.clear_address();
    }

    /// Removes what it has left outside the store.
    pub fn clear_address(&self) {
        if let Some(socket) = self
            .address
            .as_ref()
            .filter(|address| address.ends_with(SOCKET))
        {
            let _ = fs::remove_file(socket);
            let _ = socket.parent().map(fs::remove_dir);
        }
    }

    pub fn connect(&self, store: &Path) -> io::Result<Stream> {
        self.at_address(store, |address| {
            Stream::connect(address.to_fs_name::<GenericFilePath>()?)
        })
    }

    fn at_address<T>(
        &self,
        store: &Path,
        act: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        match &self.address {
            Some(address) => act(address),
            // A socket's path must be shorter than most stores' are.
            #[cfg(unix)]
            None => {
                use std::os::fd::AsRawFd;
                let folder = fs::File::open(store)?;
                act(Path::new(&format!(
                    "/proc/self/fd/{}/{SOCKET}",
                    folder.as_raw_fd()
                )))
            }
            #[cfg(windows)]
            None => act(&store.join(SOCKET)),
        }
    }
}

/// Starts to listen, and says so in the store. Call it only while no other helper can run.
pub fn listen(store: &Path) -> io::Result<(Listener, HelperInfo)> {
    if let Some(old) = HelperInfo::read(store) {
        old.clear(store);
    }
    let info = HelperInfo {
        address: new_address()?,
        greeting: format!("{}{}\n", random_word()?, random_word()?),
        pid: std::process::id(),
        binary: own_binary().into(),
        config_folder: own_config_folder(),
    };
    let listen_and_tell = |address: &Path| {
        let options = ListenerOptions::new().name(address.to_fs_name::<GenericFilePath>()?);
        let listener = listen_privately(options.reclaim_name(false), address)?;
        file::write(&store.join(INFO_FILE), serde_json::to_vec(&info)?)?;
        Ok(listener)
    };
    let listener = info.at_address(store, listen_and_tell);
    let listener = listener.inspect_err(|_| info.clear_address())?;
    Ok((listener, info))
}

/// Sixteen hex digits that nobody can guess.
pub fn random_word() -> io::Result<String> {
    let number = getrandom::u64().map_err(|why| io::Error::other(why.to_string()))?;
    Ok(format!("{number:016x}"))
}

/// Chooses where to listen. Without Linux's short way into the store, the socket gets a private
/// folder of its own.
#[cfg(unix)]
fn new_address() -> io::Result<Option<PathBuf>> {
    use std::os::unix::fs::PermissionsExt;
    /// A socket's path has 104 bytes on macOS, and its last two names take 30.
    const LONGEST_PARENT: usize = 70;
    if Path::new("/proc/self/fd").is_dir() {
        return Ok(None);
    }
    let mut parent = std::env::temp_dir();
    if parent.as_os_str().len() > LONGEST_PARENT {
        parent = "/tmp".into();
    }
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("turnback-")
        .permissions(private)
        .tempdir_in(parent)?;
    Ok(Some(folder.keep().join(SOCKET)))
}

#[cfg(unix)]
fn listen_privately(options: ListenerOptions, address: &Path) -> io::Result<Listener> {
    use std::os::unix::fs::PermissionsExt;
    let listener = options.try_overwrite(true).create_sync()?;
    fs::set_permissions(address, fs::Permissions::from_mode(0o600))?;
    Ok(listener)
}

#[cfg(windows)]
fn new_address() -> io::Result<Option<PathBuf>> {
    Ok(Some(
        format!(r"\\.\pipe\turnback-{}", random_word()?).into(),
    ))
}

#[cfg(windows)]
fn listen_privately(options: ListenerOptions, _address: &Path) -> io::Result<Listener> {
    use interprocess::os::windows::local_socket::ListenerOptionsExt;
    use interprocess::os::windows::security_descriptor::SecurityDescriptor;
    // All access for the pipe's owner, and none for anyone else.
    let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;S-1-3-4)"))?;
    options.security_descriptor(owner_only).create_sync()
}

/// The size and date of this program's file, which differ once it is replaced.
pub fn binary_on_disk() -> Option<String> {
    let file = std::env::current_exe().and_then(fs::metadata).ok()?;
    let modified = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{} {}", file.len(), modified.as_nanos()))
}

/// The program's file as this process first found it.
pub fn own_binary() -> &'static str {
    static FIRST: LazyLock<String> = LazyLock::new(|| binary_on_disk().unwrap_or_default());
    &FIRST
}

/// The process at the other end of a connection, as the system tells it.
#[cfg(not(target_os = "macos"))]
pub fn peer_pid(stream: &Stream) -> Option<i64> {
    use interprocess::local_socket::traits::StreamCommon as _;
    stream.peer_creds().ok()?.pid().map(i64::from)
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "this is a system call")]
pub fn peer_pid(stream: &Stream) -> Option<i64> {
    use std::os::fd::{AsFd, AsRawFd};
    let Stream::UdSocket(socket) = stream;
    let mut pid: libc::pid_t = 0;
    let mut size = size_of_val(&pid) as libc::socklen_t;
    // SAFETY: The descriptor is open, and the buffer has the size given.
    let result = unsafe {
        libc::getsockopt(
            socket.as_fd().as_raw_fd(),
            libc::SOL_LOCAL,
            libc::LOCAL_PEERPID,
            (&raw mut pid).cast(),
            &raw mut size,
        )
    };
    (result == 0).then_some(pid.into())
}
