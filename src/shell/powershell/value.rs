//! The value of a PowerShell word, as far as its text tells, and the same in bash's words.

/// A variable that is never set, and so stands for whatever is not known.
const UNSET: &str = "powershell_unknown";

#[derive(Clone, PartialEq)]
enum Part {
    Character(char),
    /// By its name in bash.
    Variable(String),
}

/// Text with variables in it. Its backslashes have become slashes.
#[derive(Clone, Default, PartialEq)]
pub struct Value(Vec<Part>);

impl Value {
    pub fn text(text: &str) -> Self {
        Self(
            text.replace('\\', "/")
                .chars()
                .map(Part::Character)
                .collect(),
        )
    }

    pub fn variable(name: &str) -> Self {
        Self(vec![Part::Variable(name.into())])
    }

    pub fn unknown() -> Self {
        Self::variable(UNSET)
    }

    pub fn is_unknown(&self) -> bool {
        self.0.contains(&Part::Variable(UNSET.into()))
    }

    pub fn append(&mut self, ending: &Self) {
        self.0.extend_from_slice(&ending.0);
    }

    /// The path of `name` in this folder.
    pub fn join(mut self, name: &Self) -> Self {
        self.0.push(Part::Character('/'));
        self.append(name);
        self
    }

    /// Its text, if it has no variable.
    pub fn as_text(&self) -> Option<String> {
        let characters = self.0.iter().map(|part| match part {
            Part::Character(character) => Some(*character),
            Part::Variable(_) => None,
        });
        characters.collect()
    }

    /// A path's folder and its last name. `None` if a variable hides where they part.
    pub fn split_name(&self) -> Option<(Self, String)> {
        let slash = Part::Character('/');
        let path = self
            .0
            .strip_suffix(&[Part::Character('/')])
            .unwrap_or(&self.0);
        let (folder, name) = match path.iter().rposition(|part| *part == slash) {
            Some(at) => (Self(path[..=at].to_vec()), &path[at + 1..]),
            None => (Self::text("."), path),
        };
        Some((folder, Self(name.to_vec()).as_text()?))
    }

    /// The same as a path. One on a drive such as `Env:` or `HKCU:` is no file.
    pub fn into_path(self) -> Self {
        let mut after_drive = self.0.iter().skip(2);
        if after_drive.any(|part| *part == Part::Character(':')) {
            Self::unknown()
        } else {
            self
        }
    }

    /// The word for bash, in which only `wildcards` keep their meaning.
    pub fn quoted(&self, wildcards: &str) -> String {
        let mut word = String::new();
        let mut is_in_quotes = false;
        let is_home = matches!(
            self.0[..],
            [Part::Character('~')] | [Part::Character('~'), Part::Character('/'), ..]
        );
        for (index, part) in self.0.iter().enumerate() {
            let (text, needs_quotes) = match part {
                _ if is_home && index == 0 => ("\"$HOME\"".into(), false),
                Part::Variable(name) => (format!("\"${name}\""), false),
                Part::Character('\'') => ("\"'\"".into(), false),
                Part::Character(other) => (other.to_string(), !wildcards.contains(*other)),
            };
            if needs_quotes != is_in_quotes {
                word.push('\'');
            }
            is_in_quotes = needs_quotes;
            word.push_str(&text);
        }
        if is_in_quotes {
            word.push('\'');
        }
        if word.is_empty() { "''".into() } else { word }
    }
}

/// The words for bash, each with a space before it.
pub fn words(values: &[Value], wildcards: &str) -> String {
    let words = values.iter().map(|value| value.quoted(wildcards));
    words.flat_map(|word| [" ".into(), word]).collect()
}
