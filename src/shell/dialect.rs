//! Which shell a command is written for, and how Git Bash writes the paths of Windows.

use std::borrow::Cow;

use super::arguments::lists;

/// The language of a command.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    /// bash or zsh. Agents call their tool `Bash` for both.
    #[default]
    Bash,
    PowerShell,
}

impl Dialect {
    /// The language that the tool or the program with this name reads.
    pub fn of(name: Option<&str>) -> Self {
        let name = name.unwrap_or_default().to_ascii_lowercase();
        if lists("powershell pwsh", name.trim_end_matches(".exe")) {
            Self::PowerShell
        } else {
            Self::Bash
        }
    }
}

/// A path as this system writes it.
pub fn native_path(path: &str) -> Cow<'_, str> {
    match with_drive_letter(path) {
        Some(native) if cfg!(windows) => native.into(),
        _ => path.into(),
    }
}

/// `C:/Users` for Git Bash's `/c/Users`, and for Cygwin's `/cygdrive/c/Users`.
fn with_drive_letter(path: &str) -> Option<String> {
    let path = path.strip_prefix("/cygdrive").unwrap_or(path);
    let path = path.strip_prefix('/')?;
    let (drive, rest) = path.split_once('/').unwrap_or((path, ""));
    let is_letter = matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic());
    is_letter.then(|| format!("{}:/{rest}", drive.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn git_bash_names_a_drive_by_its_letter() {
        for (path, wanted) in [
            ("/c/Users/me/x", Some("C:/Users/me/x")),
            ("/D", Some("D:/")),
            ("/cygdrive/c/x", Some("C:/x")),
            ("/cc/x", None),
            ("c/x", None),
            ("//c/share", None),
        ] {
            assert_eq!(super::with_drive_letter(path).as_deref(), wanted, "{path}");
        }
    }
}
