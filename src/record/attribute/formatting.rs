//! Telling from two versions of a text whether a formatter may have made the second.

/// What formatters add, drop and exchange, beside white space.
const PUNCTUATION: &[u8] = b"\"'`,;()[]{}\\_*-|";

/// Whether the texts differ only in white space, in their kind of quotes, and in separators that
/// have nothing after them.
pub fn differs_only_in_layout(old: &[u8], new: &[u8]) -> bool {
    without_layout(old) == without_layout(new)
}

fn without_layout(text: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(text.len());
    for &byte in text.iter().chain(b"\n") {
        let needless_before = match byte {
            b')' | b']' => &b","[..],
            b'}' => b",;",
            b'\n' => b";",
            _ => b"",
        };
        kept.pop_if(|last| needless_before.contains(last));
        if !byte.is_ascii_whitespace() {
            kept.push(if byte == b'\'' { b'"' } else { byte });
        }
    }
    kept
}

/// How many characters one text has and the other lacks. Their order, their case, white space and
/// punctuation do not count, so many a real edit comes to none as well.
pub fn characters_changed(old: &[u8], new: &[u8]) -> u32 {
    let pairs = count_characters(old).into_iter().zip(count_characters(new));
    pairs.map(|(old, new)| old.abs_diff(new)).sum()
}

/// Whether the new text lacks some of the old one's imports, and [otherwise](characters_changed)
/// has the same characters. That is a linter's commonest fix.
pub fn only_drops_imports(old: &[u8], new: &[u8]) -> bool {
    let ((old_imports, old_rest), (new_imports, new_rest)) =
        (split_imports(old), split_imports(new));
    let mut counts = count_characters(&old_imports)
        .into_iter()
        .zip(count_characters(&new_imports));
    counts.all(|(old, new)| new <= old) && characters_changed(&old_rest, &new_rest) == 0
}

/// A text's import statements, and the rest of it.
fn split_imports(text: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut imports, mut rest) = (Vec::new(), Vec::new());
    let mut is_in_list = false;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let first_word = line.split(u8::is_ascii_whitespace).next();
        if is_in_list || matches!(first_word, Some(b"import" | b"from" | b"use" | b"using")) {
            imports.extend_from_slice(line);
            if let Some(bracket) = line.iter().rfind(|byte| b"(){}".contains(byte)) {
                is_in_list = b"({".contains(bracket);
            }
        } else {
            rest.extend_from_slice(line);
        }
    }
    (imports, rest)
}

fn count_characters(text: &[u8]) -> [u32; 256] {
    let mut counts = [0; 256];
    for byte in text {
        if !byte.is_ascii_whitespace() && !PUNCTUATION.contains(byte) {
            counts[usize::from(byte.to_ascii_lowercase())] += 1;
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linter_drops_imports_and_nothing_else() {
        for (old, new, wanted) in [
            ("import os\nx=1", "x = 1\n", true),
            (
                "from a import (\n  b,\n  c,\n)\nb()",
                "from a import b\nb()",
                true,
            ),
            (
                "import {\n a, b\n} from 'x'\na()",
                "import {a} from 'x'\na()",
                true,
            ),
            ("x = 1", "import os\nx = 1", false),
            ("import os\nx = 1", "x = 2", false),
            (
                "import (\n a\n)\nx = 1\ny = 2",
                "import (\n a\n)\nx = 1",
                false,
            ),
        ] {
            assert_eq!(
                only_drops_imports(old.as_bytes(), new.as_bytes()),
                wanted,
                "{new}"
            );
        }
    }

    #[test]
    fn an_edit_with_the_same_characters_is_more_than_layout() {
        for (old, new, is_layout) in [
            ("x=f(1)", "x = f(1)\r\n", true),
            ("f('a',[1])", "f(\n  \"a\",\n  [1,],\n);\n", true),
            ("if(a){b}", "if (a) {\n  b;\n}", true),
            ("a\nb\n", "b\na\n", false),
            ("name", "Name", false),
            ("x = 1", "x = -1", false),
            ("a - b", "a * b", false),
            ("a * b + c", "a * (b + c)", false),
            ("f(a b)", "f(a, b)", false),
            ("x = a", "x = 'a'", false),
            ("private", "_private", false),
        ] {
            let (before, after) = (old.as_bytes(), new.as_bytes());
            assert_eq!(differs_only_in_layout(before, after), is_layout, "{new}");
            assert_eq!(characters_changed(before, after), 0, "{new}");
        }
    }
}
