//! Listing turnback's part of the screen in opencode's `tui.json`. Nothing else loads such a plugin.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstNode, CstRootNode};

use crate::agents::hosts::files::SupportFile;
use crate::state::file::BOM;

const ENTRY: &str = "./plugins/turnback/screen.js";

/// The settings of the screen in opencode's `folder`, unless they cannot be read. Without them the
/// commands still work, and take words in place of dialogs.
pub fn file(folder: &Path) -> Option<SupportFile> {
    let with_comments = Some(folder.join("tui.jsonc")).filter(|path| path.exists());
    let path = with_comments.unwrap_or_else(|| folder.join("tui.json"));
    let old = if path.exists() {
        std::fs::read_to_string(&path).ok()?
    } else {
        String::new()
    };
    let (with, without) = (edited(&old, true)?, edited(&old, false)?);
    let is_empty = without.split_whitespace().collect::<String>() == "{}";
    let is_all_turnbacks = is_empty && without != old && !path.is_symlink();
    Some(SupportFile {
        rest: (!is_all_turnbacks).then_some(without),
        ..SupportFile::own(path, with)
    })
}

/// `text` with the entry, or without it.
fn edited(text: &str, is_listed: bool) -> Option<String> {
    let bom = if text.starts_with(BOM) { BOM } else { "" };
    let root = CstRootNode::parse(&text[bom.len()..], &ParseOptions::default()).ok()?;
    let settings = root.object_value_or_create()?;
    let plugins = settings.array_value_or_create("plugin")?;
    match (plugins.elements().into_iter().find(is_entry), is_listed) {
        (Some(_), true) | (None, false) => return Some(text.into()),
        (None, true) => drop(plugins.append(ENTRY.into())),
        (Some(_), false) if plugins.elements().len() == 1 => settings.get("plugin")?.remove(),
        (Some(entry), false) => entry.remove(),
    }
    Some(format!("{bom}{root}"))
}

fn is_entry(node: &CstNode) -> bool {
    let text = node.as_string_lit().map(|text| text.decoded_value());
    text.is_some_and(|text| text.is_ok_and(|text| text == ENTRY))
}

#[cfg(test)]
mod tests {
    use super::{ENTRY, edited};

    #[test]
    fn the_persons_settings_stay_as_they_are() {
        for old in [
            "{\n  // mine\n  \"theme\": \"nord\"\n}\n",
            "\u{feff}{\r\n  \"plugin\": [\"other\"]\r\n}\r\n",
        ] {
            let new = edited(old, true).unwrap();
            assert!(new.contains(ENTRY), "{new}");
            assert_eq!(edited(&new, true).unwrap(), new);
            assert_eq!(edited(&new, false).unwrap(), old);
        }
        for unusable in ["[]", "{\"plugin\": 1}", "{"] {
            assert_eq!(edited(unusable, true), None);
        }
    }
}
