//! Whether the person is protected.

use indicatif::HumanBytes;
use serde::Serialize;
use turnback::{
    CheckpointKind, Coverage, Session, SessionInfo, Status, TurnInfo, TurnState, Worth,
};

use super::lists::first_lines;
use super::names::session_title;
use crate::terminal::{BOLD, DIM, GREEN, Screen, YELLOW, age, count, headline, plain};

const INDENT: &str = "             ";
const FILES_LISTED: usize = 6;

/// Where turnback is set up in one agent.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostState {
    pub host: &'static str,
    /// The files in which turnback is set up.
    pub settings_files: Vec<String>,
    /// When the agent last began a turn, in milliseconds since 1970.
    pub last_recorded: Option<i64>,
    /// The warnings about files that cannot be read, are out of date, or are not trusted.
    pub warnings: Vec<String>,
}

/// What `status` shows a person beside the session's own state.
pub struct Overview {
    pub hosts: Vec<HostState>,
    /// The workspace's sessions.
    pub sessions: Vec<SessionInfo>,
    /// The newest turns, oldest first.
    pub turns: Vec<TurnInfo>,
    /// What is recorded of the workspace, unless that cannot be read.
    pub coverage: Option<Coverage>,
}

fn row(screen: &mut Screen, label: &str, text: impl std::fmt::Display) {
    screen.line(format!("{label:<13}{text}"));
}

pub fn status(screen: &mut Screen, status: &Status, overview: &Overview) {
    row(screen, "Workspace", plain(&status.root));
    row(screen, "Agents", agents(&overview.hosts));
    let is_said_later = |text: &String| status.notices.iter().any(|it| it.message == *text);
    let warnings = overview.hosts.iter().flat_map(|host| &host.warnings);
    for warning in warnings.filter(|text| !is_said_later(text)) {
        screen.line(format!("{INDENT}{YELLOW}{}{YELLOW:#}", plain(warning)));
    }
    let title = session_title(&status.session, &status.root, &overview.sessions);
    row(screen, "Session", title);
    if status.event_count == 0 {
        screen.line(format!("{INDENT}Nothing is recorded yet."));
    } else {
        row(screen, "Store", plain(&status.store));
        recent(screen, &overview.turns);
    }
    if !status.active_rewinds.is_empty() {
        row(
            screen,
            "To redo",
            count(status.active_rewinds.len(), "undo"),
        );
    }
    if !status.open_calls.is_empty() {
        row(
            screen,
            "Running",
            count(status.open_calls.len(), "tool call"),
        );
    }
    if let Some(coverage) = &overview.coverage {
        covered(screen, coverage);
    }
    screen.warn(&status.notices);
}

fn agents(hosts: &[HostState]) -> String {
    let describe = |state: &HostState| {
        let when = state
            .last_recorded
            .map(|time| format!("recorded here {}", age(time)));
        format!(
            "{} ({})",
            state.host,
            when.as_deref().unwrap_or("has not recorded here yet")
        )
    };
    let set_up: Vec<_> = hosts
        .iter()
        .filter(|state| !state.settings_files.is_empty())
        .map(describe)
        .collect();
    if set_up.is_empty() {
        format!("{YELLOW}none is set up{YELLOW:#}; `turnback install HOST` does that")
    } else {
        set_up.join(", ")
    }
}

fn recent(screen: &mut Screen, turns: &[TurnInfo]) {
    let standing = || {
        turns
            .iter()
            .filter(|turn| matches!(turn.state, TurnState::Visible | TurnState::Compacted))
    };
    let last = standing().next_back().map(|turn| {
        format!(
            "{}  {DIM}turn {}, {}{DIM:#}",
            headline(&turn.text),
            turn.seq,
            age(turn.time)
        )
    });
    row(screen, "Last turn", last.as_deref().unwrap_or("none"));
    let mut checkpoints = standing()
        .flat_map(|turn| &turn.calls)
        .filter_map(|call| call.checkpoint.as_ref());
    let pass = checkpoints.rfind(|checkpoint| checkpoint.kind == CheckpointKind::TestPass);
    let pass = pass.map(|pass| {
        format!(
            "{}  {DIM}{}{DIM:#}",
            headline(&pass.summary),
            age(pass.time)
        )
    });
    row(
        screen,
        "Tests passed",
        pass.as_deref().unwrap_or("no run seen lately"),
    );
}

fn amount(files: u64, bytes: u64) -> String {
    format!(
        "{}, {}",
        count(files as usize, "ignored or large file"),
        HumanBytes(bytes)
    )
}

fn covered(screen: &mut Screen, coverage: &Coverage) {
    let uncovered = amount(coverage.uncovered_files, coverage.uncovered_bytes);
    if coverage.protect {
        row(
            screen,
            "Protect",
            format!(
                "{GREEN}on{GREEN:#}: {}; .git; what commands overwrite or delete elsewhere",
                amount(coverage.files, coverage.bytes)
            ),
        );
        if coverage.uncovered_files > 0 {
            row(
                screen,
                "Past budget",
                format!("{uncovered}, saved only if a call names them"),
            );
            valuable(screen, coverage);
            let needed = (coverage.budget_bytes
                + coverage.uncovered_bytes
                + (coverage.uncovered_files << 14))
                .div_ceil(1 << 20);
            screen.line(format!(
                "{INDENT}`turnback protect --budget {needed}MiB` covers them."
            ));
        }
        return;
    }
    let elsewhere = "a deleted .git, and anything outside the workspace";
    let gaps = if coverage.uncovered_files > 0 {
        format!("{uncovered}; {elsewhere}")
    } else {
        elsewhere.into()
    };
    row(screen, "Not covered", gaps);
    valuable(screen, coverage);
    screen.line(format!(
        "{INDENT}{BOLD}`turnback protect`{BOLD:#} covers these."
    ));
}

fn valuable(screen: &mut Screen, coverage: &Coverage) {
    let lines = coverage.valuable.iter().map(|file| {
        let kind = match file.kind {
            Worth::Secret => "keys or settings, ",
            Worth::Database => "a database, ",
            _ => "",
        };
        format!(
            "{YELLOW}{}{YELLOW:#}  {DIM}{kind}{}{DIM:#}",
            plain(&file.path),
            HumanBytes(file.bytes)
        )
    });
    first_lines(screen, INDENT, FILES_LISTED, lines);
}

/// The result of `turnback protect`.
pub fn protection(screen: &mut Screen, session: &Session, coverage: &Coverage) {
    let home = session.home().path().display().to_string();
    if !coverage.protect {
        screen.line("Protection is off. A running session narrows with its next turn.");
        screen.line("What it has stored stays until its sessions expire; `turnback sessions remove ID` deletes one now.");
        return;
    }
    let (budget, cap) = (
        HumanBytes(coverage.budget_bytes),
        HumanBytes(coverage.cap_bytes),
    );
    screen.line(format!("{GREEN}Protection is on{GREEN:#}, in every workspace and in running sessions. Undo now also brings back:"));
    screen.line(format!(
        "  ignored and large files, smallest first, up to {budget} in each workspace (--budget)"
    ));
    screen.line(format!("  what a call declares, or visibly overwrites or deletes, anywhere, up to {cap} a call (--cap)"));
    screen.line("  a deleted .git with its history, through `turnback undo --git undo`");
    screen.line("Dependencies, caches and build output are left out.");
    screen.line(format!("Here that adds {} to the store, before compression. Git's files are linked, not copied, where possible.", amount(coverage.files, coverage.bytes)));
    if coverage.uncovered_files > 0 {
        screen.line(format!(
            "Past the budget: {}.",
            amount(coverage.uncovered_files, coverage.uncovered_bytes)
        ));
        valuable(screen, coverage);
    }
    screen.line(format!("{YELLOW}The store now holds secrets such as .env, unencrypted{YELLOW:#}, in {}, which only you can read.", plain(&home)));
}
