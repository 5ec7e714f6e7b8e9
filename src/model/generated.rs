//! The one table of what a tool can make again: dependencies, caches, build output and logs.

use super::path::RelPath;

/// How much a name in the table proves, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generated {
    /// People keep sources under such a name too, as in `src/build`. It counts only where it is
    /// ignored.
    IfIgnored,
    /// It also counts where no git repository says what is ignored.
    UnlessTracked,
    /// Only a tool makes a folder of this name.
    Always,
}

const NAMES: [(Generated, &str); 3] = [
    (Generated::Always, "__pycache__ node_modules"),
    (
        Generated::UnlessTracked,
        ".cache .gradle .mypy_cache .next .nuxt .pytest_cache .ruff_cache .tox .venv target venv",
    ),
    (
        Generated::IfIgnored,
        ".angular .coverage .dart_tool .eslintcache .hypothesis .nox .nyc_output .parcel-cache \
         .svelte-kit .turbo .vite .zig-cache CMakeFiles DerivedData Pods _build bower_components \
         build coverage dist htmlcov obj zig-out",
    ),
];
/// These count as [`Generated::IfIgnored`].
const EXTENSIONS: &str = "class egg-info ko log o pyc pyo tsbuildinfo";
/// A folder with one of these in it is a cache or a virtual environment, whatever its name.
pub const GENERATED_FOLDER_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
/// The ends of the names of lock files, snapshots and reports. Tests and builds rewrite these even
/// where they are tracked.
const REPORT_ENDINGS: &str = ".lock .lockb .lockfile -lock.json -lock.yaml .lock.json go.sum \
    .snap .snap.new .coverage coverage.json coverage.out coverage.xml lcov.info junit.xml -env.d.ts";
/// The extensions of what compilers and linkers make.
const PRODUCT_EXTENSIONS: &str = "a d dll dylib exe jar map obj out so tgz wasm whl";
/// The words in the paths of files that running programs change all the time.
const LOG_WORDS: &str = "cache caches lock log logs out pid temp tmp";

fn lists(list: &str, wanted: &str) -> bool {
    list.split(' ').any(|listed| listed == wanted)
}

fn extension_of(name: &str) -> Option<&str> {
    Some(name.rsplit_once('.')?.1)
}

impl Generated {
    /// What the table says of one name in a path.
    pub fn of_name(name: &str) -> Option<Self> {
        if is_file_managers(name.as_bytes()) {
            return Some(Self::IfIgnored);
        }
        let row = NAMES.iter().find(|(_, names)| lists(names, name));
        let by_extension = || {
            let is_listed = lists(EXTENSIONS, extension_of(name)?);
            is_listed.then_some(Self::IfIgnored)
        };
        row.map(|(generated, _)| *generated).or_else(by_extension)
    }

    /// The most that the table says of any name in `path`.
    fn of_path(path: &str) -> Option<Self> {
        path.split('/').filter_map(Self::of_name).max()
    }
}

/// Whether Finder or Explorer writes a file of this name, unasked, in the folders that it shows.
///
/// The `._*` files of macOS are not among them, since they may hold a file's resource fork.
pub fn is_file_managers(name: &[u8]) -> bool {
    matches!(name, b".DS_Store" | b"Thumbs.db") || (cfg!(windows) && name == b"desktop.ini")
}

/// Whether it comes of merely using its folder, and is small and holds nothing of its own: a file
/// manager's note, or Python's byte code. Python would still import a folder that held only that.
pub fn is_by_product(path: &RelPath, is_folder: bool) -> bool {
    const BYTE_CODE: &[u8] = b"__pycache__";
    if is_folder {
        return path.name() == BYTE_CODE;
    }
    let is_byte_code = path.name().ends_with(b".pyc") && path.parent().name() == BYTE_CODE;
    is_byte_code || is_file_managers(path.name())
}

/// Whether a tool can make what is at this ignored path again.
pub fn is_regenerable(ignored_path: &str) -> bool {
    Generated::of_path(ignored_path).is_some()
}

/// Whether tests, builds and installers usually write this path, which may be tracked.
pub fn is_usual_output(path: &str, was_file: bool, is_program: bool) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    if REPORT_ENDINGS.split(' ').any(|end| name.ends_with(end)) {
        return true;
    }
    // `src/build/x.rs` may well be a source.
    if was_file {
        return Generated::of_path(path) == Some(Generated::Always)
            || Generated::of_name(name).is_some()
            || path.contains(".egg-info/");
    }
    let is_product = match extension_of(name) {
        Some(extension) => lists(PRODUCT_EXTENSIONS, extension),
        None => is_program,
    };
    is_product || Generated::of_path(path).is_some()
}

/// Whether a path looks like that of a log, a cache or the like.
pub fn looks_like_a_log(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(|character: char| !character.is_alphanumeric());
    words.any(|word| lists(LOG_WORDS, word) || word.ends_with("cache"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_name_does_not_make_an_existing_file_an_output() {
        // The path, and whether an edit and a new file there are a build's usual work.
        for (path, edit, creation) in [
            ("src/build/x.rs", false, true),
            ("target/x.rs", false, true),
            ("dist/x.js", false, true),
            ("node_modules/a/x.js", true, true),
            ("src/x.o", true, true),
            ("x.egg-info/PKG-INFO", true, true),
            ("Cargo.lock", true, true),
            ("lib.so", false, true),
            ("src/x.rs", false, false),
        ] {
            let found = [true, false].map(|was_file| is_usual_output(path, was_file, false));
            assert_eq!(found, [edit, creation], "{path}");
        }
    }
}
