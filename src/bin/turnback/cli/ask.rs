//! A dialog on the terminal: a list is picked from with the arrow keys, and a question takes one key.

use std::fmt;
use std::io;
use std::panic::{self, AssertUnwindSafe};

use dialoguer::Select;
use dialoguer::console::{Key, Term, measure_text_width, truncate_str};
use dialoguer::theme::Theme;
use turnback::Session;

use crate::dialog::question::{Question, QuestionKind};
use crate::dialog::step::Step;
use crate::dialog::{Dialog, Reply};
use crate::error::Result;
use crate::state::host_mark;
use crate::terminal::{BOLD, CYAN, GREEN, RED, Screen};

/// The rows that a page of a diff leaves for its title and its options.
const ROWS_BESIDE_A_DIFF: usize = 6;
const END_OF_INPUT: char = '\u{4}';

/// Takes `step`, and has the person answer each question that follows. The reply is never a question.
pub fn converse(session: &Session, mut step: Step) -> Result<Reply> {
    let terminal = Term::stderr();
    let agent = host_mark::read(session.store()).map(|mark| mark.host);
    loop {
        let rows = usize::from(terminal.size().0);
        let dialog = Dialog {
            session,
            agent: agent.as_deref(),
            diff_lines: rows.saturating_sub(ROWS_BESIDE_A_DIFF).max(1),
        };
        let question = match dialog.take(step)? {
            Reply::Ask(question) => question,
            last => return Ok(last),
        };
        let chosen = if question.options.iter().all(|offer| offer.key.is_some()) {
            ask_for_key(&terminal, &question)?
        } else {
            pick(&terminal, &question)?
        };
        let chosen = chosen.and_then(|index| question.options.into_iter().nth(index));
        step = chosen.map_or(Step::Cancel, |offer| offer.answer);
    }
}

/// Whether the terminal can redraw a list in place.
pub fn can_show_list() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    !is_dumb && Term::stderr().size().0 > 3
}

/// Shows a question, and returns the position of the option whose key is pressed. Enter is the first.
fn ask_for_key(terminal: &Term, question: &Question) -> io::Result<Option<usize>> {
    let mut screen = Screen::default();
    let title = format!("{BOLD}{}{BOLD:#}", question.title);
    // What is asked comes last, where long details cannot push it off the screen.
    let is_heading = matches!(question.kind, QuestionKind::Turn | QuestionKind::Diff);
    if is_heading {
        screen.line(&title);
    }
    for line in question.details.lines() {
        let style = match line.trim_start().bytes().next() {
            _ if line.starts_with(' ') && question.kind == QuestionKind::Diff => None,
            Some(b'+') => Some(GREEN),
            Some(b'-') => Some(RED),
            _ => None,
        };
        let style = style.unwrap_or_default();
        screen.line(format!("{style}{line}{style:#}"));
    }
    if !is_heading {
        screen.line(&title);
    }
    for (index, offer) in question.options.iter().enumerate() {
        let key = offer.key.unwrap_or(' ');
        let enter = if index == 0 { " (Enter)" } else { "" };
        screen.line(format!("  {CYAN}[{key}]{CYAN:#} {}{enter}", offer.label));
    }
    if !is_heading {
        drop_typed_ahead();
    }
    screen.print_aside();

    let chosen = loop {
        match terminal.read_key_raw()? {
            Key::Enter => break Some(0),
            Key::Escape | Key::CtrlC | Key::Char('q' | END_OF_INPUT) => break None,
            Key::Char(key) => {
                let mut keys = question.options.iter().map(|offer| offer.key);
                if let Some(index) = keys.position(|own| own == Some(key)) {
                    break Some(index);
                }
            }
            _ => {}
        }
    };
    terminal.write_line("")?;
    Ok(chosen)
}

/// Drops the keys that were pressed before a question appeared, which are no answer to it. The `o`
/// of a `git log` that is typed ahead would otherwise overwrite a conflict.
#[expect(unsafe_code, reason = "this is a system call")]
fn drop_typed_ahead() {
    // SAFETY: It takes no pointer, and fails harmlessly if the input is no terminal.
    #[cfg(unix)]
    unsafe {
        libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH);
    }
    // SAFETY: The same, and the handle is open for as long as the program runs.
    #[cfg(windows)]
    unsafe {
        use std::os::windows::io::AsRawHandle;
        windows_sys::Win32::System::Console::FlushConsoleInputBuffer(io::stdin().as_raw_handle());
    }
}

/// Shows a list, and returns the position of the option that is picked.
fn pick(terminal: &Term, question: &Question) -> io::Result<Option<usize>> {
    // The library takes an item's bytes for its width, so it gets positions and the theme draws them.
    let theme = ListTheme { terminal, question };
    let list = Select::with_theme(&theme)
        .with_prompt("")
        .items(0..question.options.len())
        .default(0)
        .report(false);
    // The library panics if the terminal shrinks below 3 rows while it waits for a key.
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let picked = panic::catch_unwind(AssertUnwindSafe(|| list.interact_on_opt(terminal)));
    panic::set_hook(usual_hook);
    let Ok(picked) = picked else {
        terminal.show_cursor()?;
        return Err(io::Error::other(
            "the terminal has too few rows for the list, so nothing was changed",
        ));
    };
    Ok(picked?)
}

/// Draws a list with one row for each option, however narrow the terminal is.
struct ListTheme<'a> {
    terminal: &'a Term,
    question: &'a Question,
}

impl ListTheme<'_> {
    /// The terminal's columns, less those that the rest of a row needs.
    fn width_beside(&self, rest: &str) -> usize {
        usize::from(self.terminal.size().1).saturating_sub(rest.len() + 1)
    }
}

impl Theme for ListTheme<'_> {
    fn format_select_prompt(&self, out: &mut dyn fmt::Write, _: &str) -> fmt::Result {
        let title = format!("{}  (↑ ↓ Enter, or Esc to leave)", self.question.title);
        out.write_str(&fitted(&title, self.width_beside(" [Page 10/10] ")))
    }

    fn format_select_prompt_item(
        &self,
        out: &mut dyn fmt::Write,
        position: &str,
        is_active: bool,
    ) -> fmt::Result {
        // Ctrl-C ends the process at once, and must not leave the cursor hidden.
        let _ = self.terminal.show_cursor();
        let position: Option<usize> = position.parse().ok();
        let offer = position.and_then(|position| self.question.options.get(position));
        let label = offer.map_or("", |offer| &offer.label);
        let mark = if is_active { "> " } else { "  " };
        write!(out, "{mark}{}", fitted(label, self.width_beside(mark)))
    }
}

/// Cuts a row to `width` columns. A note in brackets at its end stays, if that leaves enough room.
fn fitted(row: &str, width: usize) -> String {
    let (start, note) = row.split_at(row.rfind("  (").unwrap_or(row.len()));
    match width.checked_sub(measure_text_width(note)) {
        Some(room) if room >= width / 3 => format!("{}{note}", truncate_str(start, room, "…")),
        _ => truncate_str(row, width, "…").into(),
    }
}
