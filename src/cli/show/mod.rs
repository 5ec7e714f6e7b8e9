//! Results as a person reads them.

pub mod history;
pub mod outcome;
pub mod upkeep;

use turnback::Action;

use super::terminal::{CYAN, DIM, GREEN, RED, Screen, YELLOW};

/// The letter that git would give a change.
fn letter(action: Action) -> String {
    let (style, letter) = match action {
        Action::Create => (GREEN, 'A'),
        Action::Delete => (RED, 'D'),
        Action::Rename => (CYAN, 'R'),
        _ => (YELLOW, 'M'),
    };
    format!("{style}{letter}{style:#}")
}

/// The first `limit` lines, and how many more there are.
fn some_of(screen: &mut Screen, indent: &str, limit: usize, lines: impl ExactSizeIterator<Item = String>) {
    let more = lines.len().saturating_sub(limit);
    lines.take(limit).for_each(|line| screen.line(format!("{indent}{line}")));
    if more > 0 {
        screen.line(format!("{indent}{DIM}… and {more} more{DIM:#}"));
    }
}
