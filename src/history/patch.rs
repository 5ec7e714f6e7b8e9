//! The parts of git's patch format that surround the hunks.

use std::fmt::Write as _;
use std::io::Write as _;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::error::Result;
use crate::model::Entry;

const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A path before or after, with its mode as git writes it; no mode if no file or link is there.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    path: &'a [u8],
    mode: Option<u32>,
}

impl<'a> Side<'a> {
    pub fn of(path: &'a [u8], entry: &Entry) -> Self {
        let mode = match entry {
            Entry::File { mode, .. } => Some(0o100_000 | u32::from(*mode)),
            Entry::Link { .. } => Some(0o120_000),
            _ => None,
        };
        Self { path, mode }
    }

    pub fn absent(self) -> Self {
        Self { mode: None, ..self }
    }

    /// The path as a patch names it: in quotes and with C escapes, if it holds anything but plain
    /// text.
    fn name(self, prefix: &str) -> String {
        let is_special =
            |character: char| character.is_control() || matches!(character, '"' | '\\');
        if let Ok(text) = str::from_utf8(self.path)
            && !text.contains(is_special)
        {
            return format!("{prefix}{text}");
        }
        let escape = |&byte| match byte {
            b'"' | b'\\' => format!("\\{}", char::from(byte)),
            b' '..=b'~' => char::from(byte).into(),
            _ => format!("\\{byte:03o}"),
        };
        let escaped: String = self.path.iter().map(escape).collect();
        format!("\"{prefix}{escaped}\"")
    }

    fn label(self, prefix: &str) -> String {
        if self.mode.is_some() {
            self.name(prefix)
        } else {
            "/dev/null".into()
        }
    }
}

pub fn header(old: Side, new: Side) -> String {
    let modes = match (old.mode, new.mode) {
        (None, Some(mode)) => format!("new file mode {mode:o}\n"),
        (Some(mode), None) => format!("deleted file mode {mode:o}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ => String::new(),
    };
    let mut text = format!("diff --git {} {}\n{modes}", old.name("a/"), new.name("b/"));
    if old.path != new.path {
        text += "similarity index 100%\n";
        let _ = writeln!(text, "rename from {}", old.name(""));
        let _ = writeln!(text, "rename to {}", new.name(""));
    }
    text
}

pub fn labels(old: Side, new: Side) -> String {
    // A tab marks where a name with a space in it ends.
    let line = |label: String| {
        if label.contains(' ') {
            label + "\t"
        } else {
            label
        }
    };
    format!(
        "--- {}\n+++ {}\n",
        line(old.label("a/")),
        line(new.label("b/"))
    )
}

pub fn binary_notice(old: Side, new: Side) -> String {
    format!(
        "Binary files {} and {} differ\n",
        old.label("a/"),
        new.label("b/")
    )
}

/// A binary patch. It has both versions in full, so that the patch also applies in reverse.
pub fn binary(hash: gix::hash::Kind, old: (Side, &[u8]), new: (Side, &[u8])) -> Result<String> {
    let blob = |(side, bytes): (Side, &[u8])| {
        let id = side
            .mode
            .and_then(|_| gix::objs::compute_hash(hash, gix::objs::Kind::Blob, bytes).ok());
        id.unwrap_or(hash.null())
    };
    let mut text = format!("index {}..{}\nGIT binary patch\n", blob(old), blob(new));
    for bytes in [new.1, old.1] {
        let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
        deflated.write_all(bytes)?;
        let _ = writeln!(text, "literal {}", bytes.len());
        for line in deflated.finish()?.chunks(52) {
            push_base85_line(&mut text, line);
        }
        text.push('\n');
    }
    Ok(text)
}

/// Adds a line in base 85: a letter for the length, and five digits for each four bytes.
fn push_base85_line(text: &mut String, bytes: &[u8]) {
    let length = bytes.len() as u8;
    let letter = if length <= 26 {
        b'A' + length - 1
    } else {
        b'a' + length - 27
    };
    text.push(letter.into());
    for group in bytes.chunks(4) {
        let mut padded = [0; 4];
        padded[..group.len()].copy_from_slice(group);
        let word = u32::from_be_bytes(padded);
        for place in (0..5).rev() {
            let digit = word / 85u32.pow(place) % 85;
            text.push(BASE85[digit as usize].into());
        }
    }
    text.push('\n');
}
