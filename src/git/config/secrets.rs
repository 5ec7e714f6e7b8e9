//! Telling the settings that are known to be harmless from those that may hold a secret.

use super::Key;

/// The sections in which no key holds a secret, or a command that could be given one.
const HARMLESS_SECTIONS: &str = "advice am apply author blame checkout clean color column commit \
    committer feature fetch gc grep gui index init log maintenance pack pull push rebase rerere \
    sparse stash status tag worktree";

/// The harmless keys of other sections, whatever their subsection.
const HARMLESS_KEYS: [(&str, &str); 11] = [
    (
        "core",
        "abbrev attributesfile autocrlf commentchar compression eol excludesfile hookspath \
         logallrefupdates safecrlf sharedrepository untrackedcache whitespace worktree",
    ),
    (
        "branch",
        "autosetupmerge autosetuprebase description gh-merge-base merge mergeoptions pushremote \
         rebase remote sort vscode-merge-base",
    ),
    (
        "remote",
        "fetch followremotehead gh-resolved partialclonefilter push pushdefault pushurl tagopt url",
    ),
    ("submodule", "active branch ignore url"),
    ("user", "email name"),
    ("diff", "algorithm colormoved renamelimit submodule tool"),
    ("merge", "conflictstyle ff renamelimit tool"),
    ("gpg", "format"),
    ("include", "path"),
    ("includeif", "path"),
    ("lfs", "access repositoryformatversion"),
];

/// A key whose name has one of these holds a secret.
const SECRET_WORDS: [&str; 7] = [
    "apikey",
    "auth",
    "header",
    "pass",
    "privatekey",
    "secret",
    "token",
];

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_boolean(value: &str) -> bool {
    value.is_empty() || is_listed("true false yes no on off", &value.to_ascii_lowercase())
}

/// Whether a setting may be recorded as it is, and taken back.
pub fn is_harmless(key: Key, value: &str) -> bool {
    // These say how git stores its data, which does not go back with them.
    let is_format = key.section == "extensions" && key.name != "worktreeconfig";
    let is_known = is_listed(HARMLESS_SECTIONS, key.section)
        || (HARMLESS_KEYS.iter())
            .any(|(section, names)| *section == key.section && is_listed(names, key.name));
    // A user's name in a web address may be a token, and `ext::` starts a command.
    let is_suspect = urls(value).any(|url| url.is_web && url.user.is_some())
        || value.contains("::")
        || is_secret(key, value);
    (is_known || is_boolean(value)) && !is_suspect && !is_format && key.section != "credential"
}

/// Whether a setting plainly holds a secret. Many that are not known to be harmless do not.
fn is_secret(key: Key, value: &str) -> bool {
    let has_secret_word = |text: &str| SECRET_WORDS.iter().any(|word| text.contains(word));
    // As in `helper = "!echo password=..."`.
    let is_in_command = value.contains('=') && has_secret_word(&value.to_ascii_lowercase());
    has_credential(value)
        || key.subsection.is_some_and(has_credential)
        || is_in_command
        || (has_secret_word(key.name) && !is_boolean(value) && key.name != "askpass")
}

/// Whether `text` has a URL with a password, or with what looks like a token.
pub fn has_credential(text: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_lowercase() || ".-".contains(character);
    urls(text).any(|url| {
        let user = url.user.unwrap_or_default();
        let is_token = url.is_web && (user.len() >= 20 || !user.chars().all(is_plain));
        url.has_query || user.contains(':') || is_token
    })
}

struct Url<'a> {
    /// Its scheme is any but that of SSH, where a user's name is only that.
    is_web: bool,
    /// All that comes before the host's `@`.
    user: Option<&'a str>,
    has_query: bool,
}

fn urls(text: &str) -> impl Iterator<Item = Url<'_>> {
    text.split_whitespace().filter_map(|word| {
        let (scheme, rest) = word.split_once("://")?;
        Some(Url {
            is_web: !scheme.ends_with("ssh"),
            // A password may have a slash in it, so the path is not cut off first.
            user: rest.rsplit_once('@').map(|(user, _)| user),
            has_query: rest.contains('?'),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_harmless_or_secret_or_neither() {
        let (harmless, secret, neither) = ((true, false), (false, true), (false, false));
        for (key, value, expected) in [
            ("core.hookspath", ".husky/_", harmless),
            ("remote.a.b.url", "git@example.com:a/b", harmless),
            ("remote.o.url", "ssh://git@example.com:22/a", harmless),
            ("remote.o.url", "https://example.com/a", harmless),
            ("any.thing", "true", harmless),
            ("remote.o.url", "https://me:p/w@example.com/a", secret),
            ("remote.o.url", "https://ab_12@example.com/a", secret),
            ("remote.o.url", "https://example.com/a?key=1", secret),
            ("url.https://a:b@example.com.insteadof", "x", secret),
            ("http.https://example.com.extraheader", "A: b", secret),
            ("credential.helper", "!echo password=1", secret),
            ("sendemail.smtppass", "1", secret),
            ("remote.o.url", "https://me@example.com/a", neither),
            ("credential.helper", "store", neither),
            ("alias.st", "status", neither),
            ("extensions.preciousobjects", "true", neither),
            ("core.repositoryformatversion", "1", neither),
        ] {
            let parsed = Key::parse(key);
            let found = (is_harmless(parsed, value), is_secret(parsed, value));
            assert_eq!(found, expected, "{key} = {value}");
        }
    }
}
