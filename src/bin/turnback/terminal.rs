//! Writing for a person: colour only on a terminal, and people's text never as control codes.

use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anstyle::{AnsiColor, Style};
use indicatif::{HumanBytes, HumanCount, HumanDuration, ProgressBar};
use serde::Serialize;
use turnback::Notice;

use crate::error::Result;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Text in which each character that could steer a terminal is written out.
struct Escaped<'a> {
    text: &'a str,
    /// The characters that pass as they are.
    allowed: &'a [char],
}

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.text.chars() {
            if character == '\0' {
                // In a path, the two hex digits of a stray byte follow.
                out.write_str("\\x")?;
            } else if can_steer(character) && !self.allowed.contains(&character) {
                write!(out, "{}", character.escape_default())?;
            } else {
                out.write_char(character)?;
            }
        }
        Ok(())
    }
}

fn can_steer(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || reorders_text
}

/// One line of JSON. The format itself escapes only some of what can steer a terminal.
pub fn json_line(value: &impl Serialize) -> Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if can_steer(character) {
            let _ = write!(line, "\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    Ok(line + "\n")
}

/// People's text, on one line.
pub fn plain(text: &str) -> impl Display {
    Escaped { text, allowed: &[] }
}

/// People's text, with its line breaks and tabs.
pub fn block(text: &str) -> impl Display {
    Escaped {
        text,
        allowed: &['\n', '\t'],
    }
}

/// People's text as one word of a command that they can copy.
pub fn shell_word(text: &str) -> String {
    let text = plain(text).to_string();
    shlex::try_quote(&text)
        .map(String::from)
        .unwrap_or_default()
}

/// The start of a prompt.
pub fn headline(text: &str) -> String {
    const WIDTH: usize = 72;
    let words: Vec<&str> = text.split_whitespace().take(WIDTH).collect();
    let line = words.join(" ");
    match line.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}…", plain(&line[..end])),
        None => plain(&line).to_string(),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        HumanCount(number as u64),
        if number == 1 { "" } else { "s" }
    )
}

/// How long ago a time in milliseconds since 1970 was.
pub fn age(time: i64) -> String {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    match now.saturating_sub(Duration::from_millis(time.try_into().unwrap_or(0))) {
        span if span.as_secs() < 2 => "just now".into(),
        span => format!("{} ago", HumanDuration(span)),
    }
}

/// Lines for standard output, and warnings for standard error.
#[derive(Default)]
pub struct Screen {
    lines: String,
    warnings: String,
}

impl Screen {
    pub fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.lines, "{line}");
    }

    /// How many lines it has so far.
    pub fn height(&self) -> usize {
        self.lines.lines().count() + self.warnings.lines().count()
    }

    pub fn warn(&mut self, notices: &[Notice]) {
        for notice in notices {
            let _ = writeln!(
                self.warnings,
                "{YELLOW}warning:{YELLOW:#} {}",
                block(&notice.message)
            );
        }
    }

    /// All the text, without colour, for an agent to show.
    pub fn into_text(self) -> String {
        let text = self.lines + &self.warnings;
        anstream::adapter::strip_str(text.trim_end()).to_string()
    }

    pub fn print(self) -> Result<()> {
        let printed = anstream::stdout().write_all(self.lines.as_bytes());
        let _ = anstream::stderr().write_all(self.warnings.as_bytes());
        unless_closed(printed)
    }

    /// Prints everything on standard error, where standard output is another program's.
    pub fn print_aside(self) {
        let _ = anstream::stderr().write_all((self.warnings + &self.lines).as_bytes());
    }
}

/// Passes on a failure to write, unless the reader has only seen enough, as `head` does.
fn unless_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

pub fn print_raw(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    unless_closed(out.write_all(bytes).and_then(|()| out.flush()))
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    print_raw(json_line(result)?.as_bytes())
}

/// Whether a person is there to answer a question.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn complain(message: &str) {
    let _ = writeln!(anstream::stderr(), "{RED}error:{RED:#} {}", block(message));
}

/// A line on the terminal that appears once a first snapshot has taken a while.
#[derive(Default)]
pub struct ProgressLine(Arc<OnceLock<ProgressBar>>);

impl ProgressLine {
    pub fn reporter(&self) -> impl Fn(turnback::Progress) + Send + Sync + use<> {
        let bar = self.0.clone();
        let started = Instant::now();
        let wanted = io::stderr().is_terminal();
        move |turnback::Progress { files, bytes, .. }| {
            if wanted && started.elapsed() > Duration::from_millis(300) {
                let bar = bar.get_or_init(ProgressBar::new_spinner);
                bar.set_message(format!(
                    "Taking the first snapshot: {} files, {}",
                    HumanCount(files),
                    HumanBytes(bytes)
                ));
                bar.tick();
            }
        }
    }

    pub fn finish(&self) {
        if let Some(bar) = self.0.get() {
            bar.finish_and_clear();
        }
    }
}
