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
