//! Finding a command that is typed behind the prompt which an undo has put back for editing.
//!
//! After an undo of "delete the docs", typing `/redo` gives "delete the docs/redo". Sent to the
//! model, that would do the work again, and end the chance to redo.

use serde::Serialize;
use turnback::Session;

use super::words;
use crate::agents::conversation::undone;
use crate::error::Result;

/// What was typed, taken apart.
#[derive(Debug, PartialEq, Serialize)]
pub struct Typed<'a> {
    /// The undone prompt.
    pub prompt: &'a str,
    /// The command, without its slash.
    pub line: &'a str,
}

/// Takes `text` apart if it is the unedited prompt of a turn that can be redone, and then a command.
pub fn command_behind<'a>(session: &Session, text: &'a str) -> Result<Option<Typed<'a>>> {
    if splits(text).next().is_none() {
        return Ok(None);
    }
    let turns = undone::redoable_turns(session)?;
    Ok(turns.iter().find_map(|turn| split_after(&turn.text, text)))
}

/// Each way to read `text` as some words and then a command.
fn splits(text: &str) -> impl Iterator<Item = Typed<'_>> {
    let all = text.match_indices('/').map(|(slash, _)| Typed {
        prompt: &text[..slash],
        line: &text[slash + 1..],
    });
    all.filter(|Typed { prompt, line }| {
        let is_command = !line.starts_with(char::is_whitespace) && words::parse(line).is_some();
        is_command && !prompt.trim().is_empty()
    })
}

/// Splits `text` behind `undone`. Spacing does not count, since editors change tabs and line ends.
fn split_after<'a>(undone: &str, text: &'a str) -> Option<Typed<'a>> {
    splits(text).find(|typed| (typed.prompt.split_whitespace()).eq(undone.split_whitespace()))
}

#[cfg(test)]
mod tests {
    use super::split_after;

    #[test]
    fn only_a_command_behind_the_unedited_prompt_is_one() {
        let cases = [
            ("delete the docs", "delete the docs/redo", Some("redo")),
            ("delete the docs", "delete the docs /turns", Some("turns")),
            ("tidy", "tidy\n/undo 3 keep", Some("undo 3 keep")),
            ("tidy", "tidy/redo kep", Some("redo kep")),
            ("a\tb\r\nc\n", "a    b\nc/undo", Some("undo")),
            ("read docs/redo", "read docs/redo/undo", Some("undo")),
            ("read docs/redo", "read docs/redo", None),
            ("delete the docs", "read the docs/redo", None),
            ("delete the docs now", "delete the docs/redo", None),
            ("delete the docs", "delete the docs/redo.md", None),
            ("delete the docs", "delete the docs/redo/old", None),
            ("delete the docs", "delete the docs/ redo", None),
            ("", "/redo", None),
        ];
        for (undone, text, line) in cases {
            let found = split_after(undone, text).map(|typed| typed.line);
            assert_eq!(found, line, "{text:?}");
        }
    }
}
