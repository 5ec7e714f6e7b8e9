//! One of git's configuration files, as lines that can be edited one by one.

use std::collections::BTreeMap;
use std::io;

use gix::config::parse::{EventRef, Events};

use super::secrets::is_harmless;
use super::{Key, digest, hashed};

const BOM: &[u8] = b"\xef\xbb\xbf";

pub struct ConfigFile {
    has_bom: bool,
    lines: Vec<Line>,
}

/// One line, with any that continue it.
#[derive(Default)]
struct Line {
    /// The section that it is in, with any subsection: `branch.main`.
    section: String,
    /// What comes before the setting: an indent, or a header.
    start: Vec<u8>,
    has_header: bool,
    setting: Option<Setting>,
    /// What comes after it: any comment, and the line's end.
    end: Vec<u8>,
}

#[derive(Default)]
struct Setting {
    name: String,
    /// With its quotes and escapes. `None` if the name stands alone, which means true.
    value: Option<Vec<u8>>,
    /// The name and the value, as the file has them.
    text: Vec<u8>,
}

impl Setting {
    /// The value as git reads it. A byte that is not UTF-8 becomes a replacement character.
    fn plain_value(&self) -> String {
        let value = self.value.as_deref().unwrap_or_default();
        String::from_utf8_lossy(&gix::config::value::normalize(value)).into()
    }

    /// The setting as git writes it, on one line.
    fn normalized(&self) -> String {
        if self.value.is_none() {
            return self.name.clone();
        }
        setting_line(&self.name, &self.plain_value())
    }
}

/// A setting as git writes it.
pub fn setting_line(name: &str, value: &str) -> String {
    let needs_quotes = value.trim() != value || value.contains(['#', ';', '\r']);
    let quote = if needs_quotes { "\"" } else { "" };
    let value = escape_quotes(value)
        .replace('\n', r"\n")
        .replace('\t', r"\t");
    format!("{name} = {quote}{value}{quote}")
}

fn escape_quotes(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"")
}

impl Line {
    fn key(&self) -> Option<String> {
        let name = self.setting.as_ref()?.name.to_ascii_lowercase();
        Some(format!("{}.{name}", self.section))
    }

    /// Whether it has neither a setting nor a comment.
    fn is_bare(&self) -> bool {
        self.setting.is_none() && self.end.trim_ascii().is_empty()
    }
}

/// Gathers the parser's events into lines.
#[derive(Default)]
struct LineBuilder {
    lines: Vec<Line>,
    line: Line,
    /// The last setting has a name, and its value is still to end.
    is_in_setting: bool,
}

impl LineBuilder {
    fn add(&mut self, event: EventRef) -> io::Result<()> {
        let line = &mut self.line;
        if let EventRef::SectionValueName(name) = event {
            if line.setting.is_some() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            self.is_in_setting = true;
            line.setting.get_or_insert_default().name = name.to_string();
        }
        if let Some(setting) = line.setting.as_mut().filter(|_| self.is_in_setting) {
            if let EventRef::KeyValueSeparator = event {
                setting.value = Some(Vec::new());
            }
            if let EventRef::Value(part) | EventRef::ValueNotDone(part) | EventRef::ValueDone(part) =
                event
                && let Some(value) = &mut setting.value
            {
                value.extend_from_slice(part);
            }
            self.is_in_setting = !matches!(event, EventRef::Value(_) | EventRef::ValueDone(_));
            return event.write_to(&mut setting.text);
        }
        match event {
            EventRef::SectionHeader {
                name,
                separator,
                subsection_name,
            } => {
                line.has_header = true;
                line.section = name.to_string().to_ascii_lowercase();
                if let Some(subsection) = subsection_name {
                    line.section = format!("{}.{subsection}", line.section);
                }
                // In the old form `[branch.Main]`, the subsection's case does not count either.
                if separator.is_some_and(|separator| separator == ".") {
                    line.section.make_ascii_lowercase();
                }
                event.write_to(&mut line.start)
            }
            EventRef::Newline(ends) => {
                for end in ends.split_inclusive(|&byte| byte == b'\n') {
                    self.line.end.extend_from_slice(end);
                    let next = Line {
                        section: self.line.section.clone(),
                        ..Line::default()
                    };
                    self.lines.push(std::mem::replace(&mut self.line, next));
                }
                Ok(())
            }
            EventRef::Whitespace(_) if line.setting.is_none() => event.write_to(&mut line.start),
            _ => event.write_to(&mut line.end),
        }
    }
}

impl ConfigFile {
    /// Fails with `InvalidData` if git could not read the file either. The error quotes nothing.
    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        let events = Events::from_bytes(bytes, None).map_err(|_| io::ErrorKind::InvalidData)?;
        let mut builder = LineBuilder::default();
        for event in events.iter() {
            builder.add(event)?;
        }
        let LineBuilder {
            mut lines, line, ..
        } = builder;
        if !line.is_bare() || !line.start.is_empty() {
            lines.push(line);
        }
        Ok(Self {
            has_bom: bytes.starts_with(BOM),
            lines,
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::from(if self.has_bom { BOM } else { b"" });
        for line in &self.lines {
            bytes.extend(&line.start);
            bytes.extend(line.setting.iter().flat_map(|setting| &setting.text));
            bytes.extend(&line.end);
        }
        bytes
    }

    fn settings(&self) -> impl Iterator<Item = (String, &Setting)> {
        let lines = self.lines.iter();
        lines.filter_map(|line| line.key().zip(line.setting.as_ref()))
    }

    /// The value of `key` that counts, without its quotes and escapes.
    pub fn plain_value(&self, key: &str) -> Option<String> {
        let of_key = self.settings().filter(|(other, _)| other == key);
        of_key.last().map(|(_, setting)| setting.plain_value())
    }

    /// Each key with the value to record for it. Neither holds a secret.
    pub fn values(&self) -> BTreeMap<String, String> {
        let mut by_key: BTreeMap<String, Vec<&Setting>> = BTreeMap::new();
        for (key, setting) in self.settings() {
            by_key.entry(key).or_default().push(setting);
        }
        let recorded = |(text, settings): (String, Vec<&Setting>)| {
            let key = Key::parse(&text);
            let lines = settings.iter().map(|setting| setting.normalized() + "\n");
            let value: String = lines.collect();
            // A subsection can be a URL, as in `url.https://TOKEN@example.com.insteadOf`.
            let hidden = key
                .subsection
                .filter(|subsection| subsection.contains("://") && subsection.contains(['@', '?']));
            let is_text = !value.contains('\u{fffd}') && !text.contains('\u{fffd}');
            let mut each = settings.iter();
            if let Some(url) = hidden {
                let text = format!("{}.{}.{}", key.section, digest(url.as_bytes()), key.name);
                (text, hashed(&settings[0].name, value.as_bytes()))
            } else if is_text && each.all(|setting| is_harmless(key, &setting.plain_value())) {
                (text, value)
            } else {
                (text, hashed(&settings[0].name, value.as_bytes()))
            }
        };
        by_key.into_iter().map(recorded).collect()
    }

    /// Gives `key` a recorded value, or none. Every other byte of the file stays as it is.
    pub fn set(&mut self, key: &str, value: Option<&str>) {
        let section = key.rsplit_once('.').map_or("", |(section, _)| section);
        let has_key = |place: &usize| self.lines[*place].key().as_deref() == Some(key);
        let places: Vec<usize> = (0..self.lines.len()).filter(has_key).collect();
        let wanted: Vec<&str> = value.unwrap_or_default().lines().collect();
        for (&place, text) in places.iter().zip(&wanted) {
            let setting = &mut self.lines[place].setting;
            if setting
                .as_ref()
                .is_some_and(|old| old.normalized() != *text)
            {
                *setting = Some(written(text));
            }
        }
        for text in wanted.iter().skip(places.len()) {
            self.add(section, text);
        }
        for &place in places.iter().skip(wanted.len()).rev() {
            self.remove(place);
        }
    }

    /// Adds a setting at the end of the last section of this name, which is made if need be.
    fn add(&mut self, section: &str, text: &str) {
        let is_in_it =
            |line: &Line| line.section == section && (line.has_header || line.setting.is_some());
        let last = self.lines.iter().rposition(is_in_it).unwrap_or_else(|| {
            let header = match section.split_once('.') {
                Some((name, subsection)) => format!("[{name} \"{}\"]", escape_quotes(subsection)),
                None => format!("[{section}]"),
            };
            self.insert(self.lines.len(), section, &header).has_header = true;
            self.lines.len() - 1
        });
        self.insert(last + 1, section, "\t").setting = Some(written(text));
    }

    /// Inserts a line that ends as the file's first does.
    fn insert(&mut self, place: usize, section: &str, start: &str) -> &mut Line {
        let first = self.lines.first();
        let is_crlf = first.is_some_and(|line| line.end.ends_with(b"\r\n"));
        let end = if is_crlf { "\r\n" } else { "\n" };
        if let Some(previous) = self.lines[..place].last_mut()
            && !previous.end.ends_with(b"\n")
        {
            previous.end.extend(end.bytes());
        }
        let line = Line {
            section: section.into(),
            start: start.into(),
            end: end.into(),
            ..Line::default()
        };
        self.lines.insert(place, line);
        &mut self.lines[place]
    }

    /// Removes the setting on a line. The line goes too unless it has more, and so does a header
    /// that is left with nothing under it.
    fn remove(&mut self, place: usize) {
        self.lines[place].setting = None;
        let header = self.lines[..=place]
            .iter()
            .rposition(|line| line.has_header);
        if self.lines[place].is_bare() && header != Some(place) {
            self.lines.remove(place);
        }
        let Some(header) = header else { return };
        let below = self.lines[header + 1..].iter();
        let mut body = below.take_while(|line| !line.has_header);
        if self.lines[header].is_bare() && body.all(Line::is_bare) {
            self.lines.remove(header);
        }
    }
}

/// The setting that one line of a recorded value stands for.
fn written(text: &str) -> Setting {
    let (name, value) = text.split_once(" = ").unzip();
    Setting {
        name: name.unwrap_or(text).into(),
        value: value.map(Vec::from),
        text: text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_only_its_own_key() {
        for (before, key, value, after) in [
            (
                "[a]\n  B=1 # why\n",
                "a.b",
                "B = 2\n",
                "[a]\n  B = 2 # why\n",
            ),
            ("[a]\n\tb = 1 ; why\n", "a.b", "", "[a]\n\t ; why\n"),
            ("[a]\n\tb = 1\\\n2\n[c]\nd\n", "a.b", "", "[c]\nd\n"),
            ("[a] b = 1\n\tc\n", "a.b", "", "[a] \n\tc\n"),
            ("[a]\nb=1\n[a]\nb=2\nb=3\n", "a.b", "b = 1\n", "[a]\nb=1\n"),
            (
                "[a]\nb=1\n\n#\n",
                "a.b",
                "b = 1\nb\n",
                "[a]\nb=1\n\tb\n\n#\n",
            ),
            ("[A.B]\nc=1\n", "a.b.c", "c = 2\n", "[A.B]\nc = 2\n"),
            ("", "a.b", "b = 1\n", "[a]\n\tb = 1\n"),
            (
                "\u{feff}[a]\r\n\r\nb",
                "c.D.\"e.f",
                "f = 1\n",
                "\u{feff}[a]\r\n\r\nb\r\n[c \"D.\\\"e\"]\r\n\tf = 1\r\n",
            ),
        ] {
            let mut file = ConfigFile::parse(before.as_bytes()).unwrap();
            assert_eq!(file.to_bytes(), before.as_bytes());
            file.set(key, Some(value));
            assert_eq!(String::from_utf8(file.to_bytes()).unwrap(), after);
        }
    }

    #[test]
    fn a_recorded_value_is_read_back_the_same() {
        let values = |bytes: &[u8]| ConfigFile::parse(bytes).unwrap().values();
        for text in ["", "a b", r#"" a#b""#, r#"C:\\a\"b\nc\td"#, "a\\\n b"] {
            let first = values(format!("[user]\nName={text}\n").as_bytes());
            let mut file = ConfigFile::parse(b"").unwrap();
            file.set("user.name", Some(&first["user.name"]));
            assert_eq!(values(&file.to_bytes()), first);
        }
    }
}
