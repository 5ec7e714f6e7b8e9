//! Sessions, their health, and the hosts.

use indicatif::HumanBytes;
use serde::Serialize;
use turnback::{CheckpointKind, Collected, Problem, Report, Resumable, SessionInfo};

use super::lists::{first_few, first_lines};
use super::machine::{Machine, machine};
use super::names::session_title;
use super::status::HostState;
use crate::terminal::{
    BOLD, DIM, GREEN, RED, Screen, YELLOW, age, block, count, headline, plain, shell_word,
};

const MAX_NAME_WIDTH: usize = 24;
const PATHS_NAMED: usize = 3;
const PROBLEMS_LISTED: usize = 40;

/// The result of `turnback doctor`.
#[derive(Default, Serialize)]
pub struct Checkup {
    pub healthy: bool,
    pub machine: Machine,
    /// The problems that belong to no session's report.
    pub problems: Vec<Problem>,
    pub sessions: Vec<Report>,
    pub hosts: Vec<HostState>,
    /// All stored sessions, by which those above are named.
    #[serde(skip)]
    pub stored: Vec<SessionInfo>,
}

fn session(info: &SessionInfo) -> String {
    let size = HumanBytes(info.bytes).to_string();
    let used = age(info.last_used);
    let name = if info.root.is_empty() {
        format!("{RED}unreadable{RED:#}  {}", plain(&info.store))
    } else {
        let title = session_title(&info.session, &info.root, std::slice::from_ref(info));
        format!("session {title} of {}", plain(&info.root))
    };
    format!("{size:>10}  {used:<15} {name}")
}

/// Lists sessions, of which those of one workspace must stand together.
pub fn sessions(screen: &mut Screen, sessions: &[SessionInfo]) {
    for workspace in sessions.chunk_by(|one, other| one.root == other.root) {
        let root = &workspace[0].root;
        if root.is_empty() {
            for info in workspace {
                screen.line(session(info));
            }
            continue;
        }
        screen.line(format!("{BOLD}{}{BOLD:#}", plain(root)));
        let names: Vec<String> = workspace
            .iter()
            .map(|info| shell_word(&info.name))
            .collect();
        let width = names
            .iter()
            .map(String::len)
            .max()
            .unwrap_or(0)
            .min(MAX_NAME_WIDTH);
        for (info, name) in workspace.iter().zip(names) {
            let agent = plain(info.agent.as_deref().unwrap_or("-")).to_string();
            let (used, size) = (age(info.last_used), HumanBytes(info.bytes).to_string());
            let prompt = headline(info.first_prompt.as_deref().unwrap_or_default());
            screen.line(format!("  {YELLOW}{name:width$}{YELLOW:#}  {agent:8}  {DIM}{used:14} {size:>10}{DIM:#}  {prompt}"));
        }
    }
    if sessions.is_empty() {
        screen.line("No sessions are stored.");
    } else if sessions.iter().any(|info| info.own_bytes < info.bytes) {
        screen.line(format!(
            "{DIM}Sessions of one project share data, so they take less than the sum.{DIM:#}"
        ));
    }
}

pub fn collected(screen: &mut Screen, collected: &Collected, dry_run: bool) {
    for info in &collected.removed {
        screen.line(session(info));
    }
    let (removed, freed) = if dry_run {
        ("Would remove", "free")
    } else {
        ("Removed", "freed")
    };
    let sessions = count(collected.removed.len(), "session");
    let kept = HumanBytes(collected.kept_bytes);
    screen.line(format!(
        "{removed} {sessions} and {freed} {}, leaving {kept}.",
        HumanBytes(collected.freed_bytes)
    ));
    screen.warn(&collected.notices);
}

pub fn resumable(screen: &mut Screen, sessions: &[Resumable]) {
    for (id, last) in sessions
        .iter()
        .filter_map(|one| Some((&one.session, one.checkpoints.last()?)))
    {
        let what = if last.kind == CheckpointKind::TestPass {
            "tests passed"
        } else {
            "edited"
        };
        screen.line(format!(
            "Session {BOLD}{}{BOLD:#}: {what} {}  {DIM}{}{DIM:#}",
            plain(id),
            headline(&last.summary),
            age(last.time)
        ));
    }
    if sessions.is_empty() {
        screen.line("No unfinished session here reached a checkpoint in the last 24 hours.");
    } else {
        screen.line(format!(
            "{DIM}`turnback resume ID` prints a summary for a fresh session.{DIM:#}"
        ));
    }
}

fn problem(problem: &Problem) -> String {
    let paths = first_few(&problem.paths, PATHS_NAMED, |named| match named {
        [] => String::new(),
        named => format!(": {}", plain(&named.join(", "))),
    });
    let turns: Vec<String> = problem.turns.iter().map(u64::to_string).collect();
    let turns = match &turns[..] {
        [] => String::new(),
        [turn] => format!(" (turn {turn})"),
        turns => format!(" (turns {})", turns.join(", ")),
    };
    format!("{}{paths}{turns}", block(&problem.message))
}

pub fn checkup(screen: &mut Screen, checkup: &Checkup, fixed: bool) {
    machine(screen, &checkup.machine);
    if checkup.sessions.is_empty() {
        screen.line("Nothing is recorded here yet.");
    }
    for one in &checkup.sessions {
        report(screen, one, &checkup.stored, fixed);
    }
    for one in &checkup.problems {
        screen.line(format!("{RED}problem:{RED:#} {}", problem(one)));
    }
    for one in &checkup.hosts {
        host(screen, one);
    }
}

fn report(screen: &mut Screen, report: &Report, stored: &[SessionInfo], fixed: bool) {
    let health = match report.problems.len() {
        0 => format!(
            "{GREEN}healthy{GREEN:#}, {} verified",
            count(report.objects as usize, "stored item")
        ),
        problems => format!("{RED}{}{RED:#}", count(problems, "problem")),
    };
    screen.line(format!(
        "Session {} of {}: {health}",
        session_title(&report.session, &report.root, stored),
        plain(&report.root)
    ));
    let groups = [
        (RED, "damaged", &report.problems),
        (GREEN, "mended", &report.repaired),
        (YELLOW, "lost", &report.lost),
    ];
    for (style, label, problems) in groups {
        let lines = problems
            .iter()
            .map(|one| format!("{style}{label}:{style:#} {}", problem(one)));
        first_lines(screen, "  ", PROBLEMS_LISTED, lines);
    }
    if let Some(backup) = &report.backup {
        screen.line(format!("  The backup is in {}.", plain(backup)));
    }
    if !fixed && !report.problems.is_empty() {
        screen.line("  `turnback doctor --fix` mends what it can.");
    }
}

fn host(screen: &mut Screen, state: &HostState) {
    let recorded = state
        .last_recorded
        .map(|time| format!("; last recorded {}", age(time)));
    let text = if !state.settings_files.is_empty() {
        let files = state.settings_files.join(" and ");
        let recorded = recorded.as_deref().unwrap_or("; has not recorded yet");
        format!("set up in {}{recorded}", plain(&files))
    } else if state.warnings.is_empty() {
        format!("{DIM}not set up{DIM:#}{}", recorded.unwrap_or_default())
    } else {
        format!("{YELLOW}cannot tell{YELLOW:#}")
    };
    screen.line(format!("{:<8} {text}", state.host));
    for warning in &state.warnings {
        screen.line(format!("{:<8} {YELLOW}{}{YELLOW:#}", "", plain(warning)));
    }
}
