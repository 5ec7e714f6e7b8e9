//! The questions that a preview raises: several turns, then git, then doubt and conflicts.
//!
//! An answer covers only what was shown. Each conflict is answered by its path, and all answers are
//! void once the plan is no longer the one that the person saw.

use turnback::{
    ErrorKind, GitChoice, NoticeKind, OnConflict, Outcome, OutcomeStatus, PathNote, PathNoteKind,
    Session, path_from_text,
};

use super::answers::{Answers, Seen, with_git};
use super::question::{OfferKind, Question, QuestionKind, shortened};
use super::rewind::Rewind;
use super::step::Step;
use super::{Reply, commits};
use crate::error::{CommandError, Result};
use crate::show::lists::{
    by_folder, changed_lines, first_lines, join_renames, letter, worth_listing,
};
use crate::show::next_step;
use crate::show::outcome::Verb;
use crate::terminal::{Screen, block, count, headline, plain};

/// A question takes no further conflict once its details have this many lines.
const CONFLICT_LINES: usize = 30;
const DOUBTED_LINES: usize = 10;
const FILES_LISTED: usize = 10;
/// The question about git names the commits of this many turns.
const TURNS_WITH_COMMITS: usize = 10;

enum Decision {
    Ask(Box<Question>),
    /// Every question is answered. The token is that of the plan under those answers.
    Go(Box<Rewind>, Option<String>),
}

/// Asks the next open question, or carries the rewind out if there is none.
pub fn advance(session: &Session, mut rewind: Rewind, mut answers: Answers) -> Result<Reply> {
    let seen = answers.seen.take();
    let decision = decide(session, &mut rewind, answers.clone(), seen.is_some());
    // This check comes second, so that it also covers the previews that have just been made.
    if let Some(seen) = &seen {
        let now = with_git(&rewind, seen.git).preview(session)?;
        if !seen.still_holds(&now, &answers) {
            return ask_afresh(session, rewind);
        }
    }
    let (chosen, plan) = match decision? {
        Decision::Ask(question) => return Ok(Reply::Ask(question)),
        Decision::Go(chosen, plan) => (chosen, plan),
    };
    match chosen.request(session, false, plan.as_deref()) {
        Err(error) if error.kind() == ErrorKind::Stale => ask_afresh(session, rewind),
        outcome => Ok(Reply::Finished((*chosen, outcome?).into())),
    }
}

fn decide(
    session: &Session,
    rewind: &mut Rewind,
    answers: Answers,
    has_asked: bool,
) -> Result<Decision> {
    let preview = with_git(rewind, answers.git).preview(session)?;
    let as_given = rewind.clone();
    rewind.pin_turn(&preview);
    let asking = Asking::new(session, rewind, &preview, answers);
    if let Some(question) = asking.first_open() {
        return Ok(Decision::Ask(question.into()));
    }
    if !has_asked {
        return Ok(Decision::Go(as_given.into(), None));
    }

    // Writing over one conflict can bring up another, such as a file in a folder that goes.
    let mut chosen = asking.answers.applied_to(rewind);
    let last = chosen.preview(session)?;
    // Keeping one can leave git with the only copy of a file.
    if let Some(question) = asking.git(&last) {
        return Ok(Decision::Ask(question.into()));
    }
    if let Some(choice) = asking.answers.way_of_writing() {
        if let Some(question) = asking.conflicts(&last, &[OnConflict::Keep, choice]) {
            return Ok(Decision::Ask(question.into()));
        }
        let is_kept = |note: &&PathNote| asking.answers.conflicts.get(&note.path) != Some(&choice);
        if let Some(note) = last.conflicts.iter().find(is_kept) {
            if last.choices.is_none() {
                return Err(CommandError::invalid(format!(
                    "{} cannot stay while the other conflicts are written, so nothing was done",
                    note.path
                )));
            }
            chosen.on_conflict = None;
            return Ok(Decision::Go(chosen.into(), None));
        }
    }
    Ok(Decision::Go(chosen.into(), last.plan))
}

/// Starts over without any answer, and asks even if nothing is in the way any more.
fn ask_afresh(session: &Session, rewind: Rewind) -> Result<Reply> {
    let preview = rewind.preview(session)?;
    if preview.status == OutcomeStatus::Nothing {
        return Ok(Reply::Finished((rewind, preview).into()));
    }
    let asking = Asking::new(session, &rewind, &preview, Answers::default());
    let mut question = asking.first_open().unwrap_or_else(|| asking.confirm());
    question.title = format!("Things have changed meanwhile. {}", question.title);
    Ok(Reply::Ask(question.into()))
}

/// A preview, and the answers that have been given about it.
struct Asking<'a> {
    session: &'a Session,
    rewind: &'a Rewind,
    preview: &'a Outcome,
    answers: Answers,
}

impl<'a> Asking<'a> {
    fn new(
        session: &'a Session,
        rewind: &'a Rewind,
        preview: &'a Outcome,
        mut answers: Answers,
    ) -> Self {
        answers.seen = Some(Seen::of(preview, answers.git));
        Self {
            session,
            rewind,
            preview,
            answers,
        }
    }

    fn first_open(&self) -> Option<Question> {
        self.several_turns()
            .or_else(|| self.git(self.preview))
            .or_else(|| {
                let mut offered = self.preview.choices.as_ref()?.on_conflict.clone();
                // Once some conflict is to be written, each of the others can be kept by its path.
                if self.answers.way_of_writing().is_some() && !offered.contains(&OnConflict::Keep) {
                    offered.insert(0, OnConflict::Keep);
                }
                self.conflicts(self.preview, &offered)
            })
    }

    /// A question whose first option cancels.
    fn question(&self, kind: QuestionKind, title: String) -> Question {
        let mut question = Question::new(kind, title);
        question.offer(OfferKind::Cancel, "Cancel", Step::Cancel);
        question.facts.turns = self.preview.turns.iter().map(Into::into).collect();
        question
    }

    fn step(&self, answers: Answers) -> Step {
        Step::Rewind(self.rewind.clone().into(), answers)
    }

    fn several_turns(&self) -> Option<Question> {
        let turns = self.preview.turns.len();
        let takes_turns = self.rewind.verb() == Verb::Undo && self.preview.completes.is_none();
        if !takes_turns || turns < 2 || self.answers.are_turns_confirmed {
            return None;
        }
        let title = format!("Undo these {turns} turns?");
        let option = (OfferKind::Undo, format!("Undo these {turns} turns"));
        Some(self.whole_plan(QuestionKind::SeveralTurns, title, option))
    }

    fn confirm(&self) -> Question {
        let title = format!("Go ahead with this {}?", self.rewind.verb().name());
        let option = (OfferKind::GoAhead, "Go ahead".into());
        self.whole_plan(QuestionKind::Confirm, title, option)
    }

    fn turn_lines(&self) -> impl Iterator<Item = String> {
        let turns = self.preview.turns.iter();
        turns.map(|turn| format!("Turn {}: {}", turn.seq, headline(&turn.text)))
    }

    /// Lists every turn and the first files, and asks for a yes.
    fn whole_plan(&self, kind: QuestionKind, title: String, yes: (OfferKind, String)) -> Question {
        let Outcome { files, folders, .. } = self.preview;
        let files = [&files[..], &self.preview.outside].concat();
        let mut screen = Screen::default();
        self.turn_lines().for_each(|line| screen.line(line));
        let listed = by_folder(&worth_listing(&files, folders), FILES_LISTED);
        if !listed.is_empty() {
            screen.line("It would write:");
        }
        let lines = listed.iter();
        let lines = lines.map(|(action, path)| format!("{} {path}", letter(*action)));
        first_lines(&mut screen, "  ", FILES_LISTED, lines);

        let mut question = self.question(kind, title);
        question.details = screen.into_text();
        let mut answers = self.answers.clone();
        answers.are_turns_confirmed = true;
        question.offer(yes.0, yes.1, self.step(answers));
        question
    }

    /// Asks about the work in git, or about what stands in the way of taking it back.
    fn git(&self, preview: &Outcome) -> Option<Question> {
        let Self {
            rewind, answers, ..
        } = self;
        let conflicts = preview.conflicts.iter();
        // An earlier answer at the same `.git` can only have been to overwrite.
        let is_open = |note: &PathNote| answers.is_open(note) || !note.kind.can_be_overwritten();
        let open: Vec<_> = conflicts
            .filter(|note| is_about_git(rewind, note) && is_open(note))
            .collect();
        let is_undecided = rewind.takes_git_choice() && rewind.git.or(answers.git).is_none();
        let notices = preview.notices.iter();
        let staying: Vec<_> = notices
            .filter(|notice| is_undecided && notice.kind == NoticeKind::GitStays)
            .collect();
        let (git, on_conflict) = match &preview.choices {
            Some(choices) if !open.is_empty() => (&choices.git[..], &choices.on_conflict[..]),
            _ if !staying.is_empty() => (&[GitChoice::Keep, GitChoice::Undo][..], &[][..]),
            _ => return None,
        };

        let title = if git.contains(&GitChoice::Undo) {
            "Undo git too?"
        } else {
            "Git cannot be taken back as it is. What now?"
        };
        let mut question = self.question(QuestionKind::Git, title.into());
        let of_notices = staying
            .iter()
            .map(|notice| plain(&notice.message).to_string());
        // Several turns have been listed by a question of their own.
        let of_turn = self.turn_lines().filter(|_| preview.turns.len() == 1);
        let newest_turns = preview.turns.iter().rev().take(TURNS_WITH_COMMITS);
        let commits = newest_turns.flat_map(|turn| commits::made_in(self.session, turn.seq));
        let lines: Vec<_> = of_turn
            .chain(of_notices)
            .chain(open.iter().map(|note| note_line(note)))
            .chain(commits)
            .collect();
        question.details = lines.join("\n");
        question.facts.conflicts = open.iter().copied().cloned().collect();
        for &choice in git {
            if rewind.git.is_some() || answers.git == Some(choice) {
                continue;
            }
            let (kind, label) = match choice {
                GitChoice::Undo => (OfferKind::GitUndo, "Take back the files, and git too"),
                _ => (
                    OfferKind::GitKeep,
                    "Take back the files alone; git stays as it is",
                ),
            };
            let mut answers = answers.clone();
            answers.git = Some(choice);
            question.offer(kind, label, self.step(answers));
        }
        let can_overwrite = open.iter().all(|note| note.kind.can_be_overwritten());
        if can_overwrite
            && rewind.on_conflict.is_none()
            && on_conflict.contains(&OnConflict::Overwrite)
        {
            let answer = self.step(answers.with(&open, OnConflict::Overwrite));
            let label = "Overwrite: take git back all the same";
            question.offer(OfferKind::Overwrite, label, answer);
        }
        (question.options.len() > 1).then_some(question)
    }

    /// Asks about the first open conflicts of `preview`, as many as can be shown.
    fn conflicts(&self, preview: &Outcome, offered: &[OnConflict]) -> Option<Question> {
        let answers = &self.answers;
        let open = preview
            .conflicts
            .iter()
            .filter(|note| answers.is_open(note));
        let open: Vec<_> = open.collect();
        // With git unsettled, the outcome says what is in the way, and no answer would help.
        let is_git_open = open.iter().any(|note| is_about_git(self.rewind, note));
        if open.is_empty() || offered.is_empty() || is_git_open || self.rewind.on_conflict.is_some()
        {
            return None;
        }

        let (mut shown, mut lines, mut has_clashes) = (Vec::new(), Vec::new(), false);
        let joined = join_renames(self.session, &preview.turns, &open);
        let mut answered = Vec::new();
        for (note, halves) in &joined {
            let of_file = preview.clashes.iter();
            let of_file = of_file.filter(|clash| clash.path == note.path).cloned();
            let of_file: Vec<_> = of_file.collect();
            let mut screen = Screen::default();
            screen.line(note_line(note));
            next_step::clashes(&mut screen, self.rewind.verb().name(), &of_file);
            if note.kind == PathNoteKind::Doubt && of_file.is_empty() && halves.len() == 1 {
                // These let the person tell whether the change is theirs.
                let change = changed_lines(self.session, &preview.turns, &note.path);
                let change = change
                    .iter()
                    .map(|line| shortened(&block(line).to_string()));
                first_lines(&mut screen, "  ", DOUBTED_LINES, change);
            }
            lines.extend(screen.into_text().lines().map(shortened));
            has_clashes |= !of_file.is_empty();
            shown.push(note);
            answered.extend_from_slice(halves);
            if answers.is_file_by_file || lines.len() >= CONFLICT_LINES {
                break;
            }
        }

        let (kind, them) = match shown.len() {
            1 => (QuestionKind::Conflict, "it".into()),
            number => (QuestionKind::Conflicts, format!("these {number}")),
        };
        let hidden = joined.len() - shown.len();
        let mut question = self.question(kind, conflicts_title(&shown, hidden));
        let are_deleted = answered.iter().all(|note| self.is_deleted(note));
        let is_deleted =
            |(_, halves): &(_, Vec<_>)| matches!(halves[..], [only] if self.is_deleted(only));
        let has_deleted = joined[..shown.len()].iter().any(is_deleted);
        let way = answers.way_of_writing();
        let is_possible =
            |choice| choice == OnConflict::Keep || way.is_none_or(|way| way == choice);
        for &choice in offered.iter().filter(|choice| is_possible(**choice)) {
            let (kind, label) = match choice {
                OnConflict::Keep if are_deleted => (
                    OfferKind::Keep,
                    format!("Leave {them} deleted, and do the rest"),
                ),
                OnConflict::Overwrite if are_deleted => {
                    (OfferKind::Overwrite, format!("Bring {them} back"))
                }
                OnConflict::Keep if has_deleted => (
                    OfferKind::Keep,
                    format!("Leave {them} as they are, and do the rest"),
                ),
                OnConflict::Keep => (OfferKind::Keep, format!("Keep {them}, and do the rest")),
                OnConflict::Markers if has_clashes => (
                    OfferKind::Markers,
                    "Write conflict markers where lines clash".into(),
                ),
                OnConflict::Overwrite if are_all(&shown, PathNoteKind::Renamed) => (
                    OfferKind::Overwrite,
                    "Go on; the later rename or edit stays".into(),
                ),
                OnConflict::Overwrite if are_all(&shown, PathNoteKind::Doubt) => (
                    OfferKind::Overwrite,
                    format!("Take {them} back too; what is there now is stored first"),
                ),
                OnConflict::Overwrite => (
                    OfferKind::Overwrite,
                    format!("Overwrite {them}; what is there now is stored first"),
                ),
                _ => continue,
            };
            question.offer(kind, label, self.step(answers.with(&answered, choice)));
        }
        // Git's state cannot be kept by its path while other conflicts are written.
        if shown.len() > 1 && offered.len() > 1 && !open.iter().any(|note| note.in_git) {
            let mut answers = answers.clone();
            answers.is_file_by_file = true;
            let label = "Decide file by file";
            question.offer(OfferKind::EachFile, label, self.step(answers));
        }
        if hidden > 0 && offered.contains(&OnConflict::Keep) {
            let answers = answers.with(&open, OnConflict::Keep);
            let label = format!("Keep {them}, and also the {hidden} still to come");
            question.offer(OfferKind::KeepAll, label, self.step(answers));
        }
        question.details = lines.join("\n");
        question.facts.conflicts = answered.into_iter().cloned().collect();
        Some(question)
    }

    /// Whether nothing is at a conflict's path now. To "keep" it would then read as the opposite.
    fn is_deleted(&self, conflict: &PathNote) -> bool {
        let is_absent = |path| self.session.root().join(path).symlink_metadata().is_err();
        matches!(
            conflict.kind,
            PathNoteKind::Doubt | PathNoteKind::ChangedSince
        ) && path_from_text(&conflict.path).is_ok_and(is_absent)
    }
}

/// Whether the question about git is the one that settles this conflict.
fn is_about_git(rewind: &Rewind, conflict: &PathNote) -> bool {
    conflict.in_git && rewind.takes_git_choice()
}

fn note_line(note: &PathNote) -> String {
    format!("{}: {}", plain(&note.path), plain(&note.reason))
}

fn are_all(notes: &[&PathNote], kind: PathNoteKind) -> bool {
    notes.iter().all(|note| note.kind == kind)
}

fn conflicts_title(shown: &[&PathNote], hidden: usize) -> String {
    let paths = match shown {
        [only] => plain(&only.path).to_string(),
        _ => count(shown.len(), "path"),
    };
    let title = if are_all(shown, PathNoteKind::Doubt) {
        format!("The change to {paths} may be yours. What now?")
    } else if are_all(shown, PathNoteKind::Renamed) {
        format!("A rename and an edit meet in {paths}. What now?")
    } else {
        format!("There is a conflict in {paths}. What now?")
    };
    match hidden {
        0 => title,
        _ => format!("{title} ({hidden} more to come)"),
    }
}
