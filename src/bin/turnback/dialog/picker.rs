//! The picker: the list of turns, and what can be done with each.

use turnback::{Diff, Page, TurnInfo, TurnState};

use super::Dialog;
use super::answers::{Answers, Seen};
use super::question::{OfferKind, Question, QuestionKind, ShownTurn, shortened};
use super::rewind::{Rewind, Target, UndoTarget, session_beside};
use super::step::{PageStart, Picked, Step};
use crate::error::{CommandError, Result};
use crate::show::history;
use crate::state::host_mark;
use crate::terminal::{Screen, count, headline, plain};

const PAGE_LENGTH: usize = 10;
const ONLY_FILES: &str = "only the files can go back, not the conversation";

impl Dialog<'_> {
    /// Lists a page of turns, newest first. Returns `None` if there is none.
    pub(super) fn turns(&self, page: Option<&PageStart>) -> Result<Option<Question>> {
        let mut turns = self.turns_from(page, PAGE_LENGTH + 1)?;
        let next = turns.split_off(turns.len().min(PAGE_LENGTH)).pop();
        let mut question = Question::new(QuestionKind::Turns, "Pick a turn");
        for turn in &turns {
            let mut facts = history::summary(turn);
            if self.is_earlier(turn) {
                facts += ", earlier session";
                question.details = format!("In an earlier session {ONLY_FILES}.");
            }
            let picked = Picked {
                session: turn.session.clone(),
                seq: turn.seq,
                page: page.cloned(),
            };
            let label = format!("{}  {}  ({facts})", turn.seq, headline(&turn.text));
            question.offer(OfferKind::Turn, label, Step::Turn(picked));
        }
        if let Some(next) = next {
            let start = PageStart {
                session: next.session,
                before: Some(next.seq + 1),
            };
            question.offer(OfferKind::More, "Older turns", Step::Turns(Some(start)));
        }
        if page.is_some() {
            question.offer(OfferKind::Back, "Newest turns", Step::Turns(None));
        }
        Ok((!question.options.is_empty()).then_some(question))
    }

    /// Up to `limit` turns from `start` on, through this session and then the agent's earlier ones.
    fn turns_from(&self, start: Option<&PageStart>, limit: usize) -> Result<Vec<TurnInfo>> {
        let mut stored = self.session.sessions()?;
        host_mark::name_agents(&mut stored);
        stored.retain(|info| info.agent.as_deref() == self.agent && !info.session.is_empty());
        let others = stored.iter().map(|info| info.session.as_str());
        let others = others.filter(|id| *id != self.session.id());
        let ids = [self.session.id()].into_iter().chain(others);

        let mut before = start.and_then(|start| start.before);
        let mut turns = Vec::new();
        for id in ids.skip_while(|id| start.is_some_and(|start| start.session != *id)) {
            let session = session_beside(self.session, id)?;
            loop {
                if turns.len() == limit {
                    return Ok(turns);
                }
                let page = Page::newest(limit - turns.len());
                let page = match session.turn_page(before.into_iter().fold(page, Page::before)) {
                    // Damage in another session must not take the picker from this one.
                    Err(_) if id != self.session.id() => turnback::TurnPage::default(),
                    page => page?,
                };
                turns.extend(page.turns.into_iter().rev().filter(|turn| {
                    let is_past = turn.state == TurnState::Discarded || self.is_earlier(turn);
                    !is_past || turn.has_changes()
                }));
                before = page.earlier;
                if before.is_none() {
                    break;
                }
            }
        }
        Ok(turns)
    }

    /// Shows one turn, and offers what can be done with it.
    pub(super) fn turn(&self, picked: &Picked) -> Result<Question> {
        let turn = self.find(picked)?;
        let mut question = Self::about(QuestionKind::Turn, "Turn", &turn);
        let mut screen = Screen::default();
        history::changes(&mut screen, "", &turn);
        if self.is_earlier(&turn) {
            screen.line(format!("It is from an earlier session, so {ONLY_FILES}."));
        } else if turn.state == TurnState::Compacted {
            screen.line(format!("It has been compacted, so {ONLY_FILES}."));
        }
        question.details = screen.into_text();

        let back = Step::Turns(picked.page.clone());
        if turn.files.is_empty() {
            question.offer(OfferKind::Back, "Back", back);
            self.offer_rewinds(&mut question, picked, &turn)?;
        } else {
            let diff = Step::Diff(picked.clone(), 0);
            question.offer(OfferKind::Diff, "See its diff", diff);
            self.offer_rewinds(&mut question, picked, &turn)?;
            question.offer(OfferKind::Back, "Back", back);
        }
        Ok(question)
    }

    fn offer_rewinds(
        &self,
        question: &mut Question,
        picked: &Picked,
        turn: &TurnInfo,
    ) -> Result<()> {
        let start = |target| Step::start(Rewind::new(&turn.session, target));
        if turn.state == TurnState::Undone && !self.is_earlier(turn) {
            self.offer_redo(question, turn)?;
        }
        if turn.state == TurnState::Visible && !self.is_earlier(turn) {
            let undo = Target::Undo(UndoTarget {
                turn: Some(turn.seq),
                ..UndoTarget::default()
            });
            let label = "Undo from here: this turn and any later ones";
            question.offer(OfferKind::Undo, label, start(undo));
        }
        if turn.state.is_undone() && turn.has_changes() {
            let bring_back = start(Target::BringBack(turn.seq));
            question.offer(OfferKind::BringBack, "Bring back its files", bring_back);
        } else if turn.has_changes() {
            let revert = start(Target::RevertTurn(turn.seq, None));
            let label = "Revert its changes, and keep later work";
            question.offer(OfferKind::Revert, label, revert);
            if !turn.files.is_empty() {
                let files = Step::Files(picked.clone(), 0);
                question.offer(OfferKind::RevertFile, "Revert one file of it", files);
            }
        }
        Ok(())
    }

    /// Offers a redo, if the newest undo is the one that took this turn.
    fn offer_redo(&self, question: &mut Question, turn: &TurnInfo) -> Result<()> {
        let redo = Rewind::new(&turn.session, Target::Redo);
        let preview = redo.preview(self.session)?;
        if preview.turns.iter().all(|redone| redone.seq != turn.seq) {
            return Ok(());
        }
        let answers = Answers {
            seen: Some(Seen::of(&preview, None)),
            ..Answers::default()
        };
        let turns = count(preview.turns.len(), "turn");
        let label = format!("Redo the last undo: {turns}, with the conversation");
        question.offer(OfferKind::Redo, label, Step::Rewind(redo.into(), answers));
        Ok(())
    }

    /// Shows one page of a turn's diff.
    pub(super) fn diff(&self, picked: &Picked, from: usize) -> Result<Question> {
        let mut question = Self::about(QuestionKind::Diff, "Diff of turn", &self.find(picked)?);
        let session = session_beside(self.session, &picked.session)?;
        let mut screen = Screen::default();
        history::patches(&mut screen, &session.diff(Diff::of(picked.seq))?);
        let text = screen.into_text();
        let lines = text.lines().skip(from).take(self.diff_lines);
        question.details = lines.map(shortened).collect::<Vec<_>>().join("\n");

        let end = from.saturating_add(self.diff_lines);
        let left = text.lines().count().saturating_sub(end);
        if left > 0 {
            let label = format!("More ({} left)", count(left, "line"));
            question.offer(OfferKind::More, label, Step::Diff(picked.clone(), end));
        }
        question.offer(OfferKind::Back, "Back", Step::Turn(picked.clone()));
        Ok(question)
    }

    /// Lists one page of a turn's files, each of which can be reverted.
    pub(super) fn files(&self, picked: &Picked, from: usize) -> Result<Question> {
        let turn = self.find(picked)?;
        let mut question = Self::about(QuestionKind::File, "Revert one file of turn", &turn);
        question.offer(OfferKind::Back, "Back", Step::Turn(picked.clone()));
        for file in turn.files.iter().skip(from).take(PAGE_LENGTH) {
            let revert = Target::RevertTurn(turn.seq, Some(file.path.clone()));
            let step = Step::start(Rewind::new(&turn.session, revert));
            question.offer(OfferKind::File, plain(&file.path).to_string(), step);
        }
        let end = from.saturating_add(PAGE_LENGTH);
        if end < turn.files.len() {
            let label = format!("More ({} left)", count(turn.files.len() - end, "file"));
            question.offer(OfferKind::More, label, Step::Files(picked.clone(), end));
        }
        Ok(question)
    }

    fn find(&self, picked: &Picked) -> Result<TurnInfo> {
        let page = Page::newest(1).before(picked.seq.saturating_add(1));
        let mut page = session_beside(self.session, &picked.session)?.turn_page(page)?;
        let turn = page.turns.pop().filter(|turn| turn.seq == picked.seq);
        turn.ok_or_else(|| CommandError::invalid("that turn is no longer recorded"))
    }

    /// A question about one turn, with no options yet.
    fn about(kind: QuestionKind, lead: &str, turn: &TurnInfo) -> Question {
        let title = format!("{lead} {}: {}", turn.seq, headline(&turn.text));
        let mut question = Question::new(kind, title);
        question.facts.turns.push(ShownTurn { seq: turn.seq });
        question
    }

    fn is_earlier(&self, turn: &TurnInfo) -> bool {
        turn.session != self.session.id()
    }
}
