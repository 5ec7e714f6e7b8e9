//! What one path should hold once its changes are taken back.

use std::time::Duration;

use super::clash::{Sides, text_of};
use super::draft::{Draft, OnConflict, Reversal};
use super::merge::{Merged, SAME_LINES, Series, changed_side, merge, merge_attributes};
use crate::error::Result;
use crate::model::{
    Activity, Change, Content, Doubt, Entry, PathNoteKind, Reason, RelPath, SkipReason, Verdict,
    is_by_product,
};

/// No more clashes than this are described in one plan.
const MAX_CLASHES: usize = 100;
/// A version that is replaced within this time may be a half-written one.
const HALF_WRITTEN_FOR: Duration = Duration::from_millis(250);

/// Takes a path's changes out of its current state, newest first. Returns `None` if a conflict
/// leaves the path as it is. `unknown_start` says why the path was not recorded to begin with.
pub fn reverse_path(
    draft: &mut Draft,
    path: &RelPath,
    reversals: &[&Reversal],
    unknown_start: Option<SkipReason>,
) -> Result<Option<Entry>> {
    let mut state = draft.current(path).into_owned();
    let is_new = unknown_start.is_none()
        && reversals
            .first()
            .is_some_and(|first| first.change.before.is_absent())
        && !reversals
            .iter()
            .any(|reversal| reversal.change.is_barrier());
    if is_new && state.is_absent() && looks_temporary(reversals) {
        // It has come and gone, so it does not matter whose it was.
        return Ok(None);
    }
    if is_new
        && holds_no_work(draft, path, reversals)
        && reversals.iter().any(|it| may_be_persons(it))
    {
        // It is not worth a question. If it stays, the account names it.
        return Ok(draft.request.overwrites().then_some(Entry::Absent));
    }
    let mut series = Series::new(&draft.plan.merged);
    // A run is a series of changes with nobody else's between them. It is reversed as one.
    let runs: Vec<_> = reversals
        .chunk_by(|earlier, later| earlier.change.after == later.change.before)
        .collect();
    for (index, run) in runs.iter().enumerate().rev() {
        let (Some(first), Some(last)) = (run.first(), run.last()) else {
            continue;
        };
        let is_start_known = unknown_start.is_none();
        let unknown_start = if index == 0 {
            unknown_start
        } else {
            first.change.before.why_skipped()
        };
        let has_barrier = run.iter().any(|reversal| reversal.change.is_barrier());
        if last.change.outgrows_the_store() && unknown_start.is_none() && !has_barrier {
            if !state.is_absent() {
                let text = "it has become too large to store; remove or move it, and try again";
                draft.add_conflict(path, Reason::new(PathNoteKind::TooLarge, text));
                return Ok(None);
            }
            state = first.change.before.clone();
            continue;
        }
        let StoppingPoint { target, barrier } = how_far_back(run, unknown_start);
        let stops_here = barrier.is_some();
        if let Some(reason) = barrier {
            draft.add_unprotected(path, reason);
        }
        let Some(target) = target else { break };
        if let Some(why) = state.why_skipped() {
            // The person can mend this, so the turn is not used up without asking.
            let remedy = match why {
                SkipReason::Unreadable => Some("it cannot be read now; check its permissions"),
                SkipReason::Placeholder => Some("it is only in the cloud now; download it first"),
                _ => None,
            };
            if let Some(text) = remedy {
                draft.add_conflict(path, Reason::new(PathNoteKind::Unreadable, text));
            }
            draft.add_unprotected(path, why.reason());
            break;
        }

        let merged = merge(
            &last.change.after,
            &state,
            target,
            draft.request.read,
            &mut draft.plan.merged,
        )?;
        let (next, clash) = match merged {
            Merged::Conflict(SAME_LINES) if !draft.request.overwrites() => {
                return settle_clash(draft, path, &state, &runs[..=index], is_start_known);
            }
            Merged::Clean(next) => (next, None),
            Merged::Conflict(text) => (target.clone(), Some(text)),
        };
        let next = merge_attributes(&last.change.after, &state, target, next);
        let save = overwritten_save(run).filter(|_| state == last.change.after && !stops_here);
        let is_early = |save: &Change| save.verdict == Some(Verdict::Doubt(Doubt::Early));
        let conflict = match clash {
            Some(text) => Some(Reason::new(PathNoteKind::ChangedSince, text)),
            None if next == state && !save.is_some_and(is_early) => None,
            None => doubt_in(run),
        };
        if let Some(mut reason) = conflict {
            let kept = save.map(|save| save.after.clone());
            if kept.is_some() {
                let text = reason.text.to_mut();
                text.push_str("; if all conflicts are kept, only the agent's later change goes");
            }
            draft.add_conflict(path, reason);
            if !draft.request.overwrites() {
                return Ok(kept);
            }
        }
        state = next;
        series.advance(&state, &mut draft.plan.merged);
        if stops_here {
            break;
        }
    }
    Ok(Some(state))
}

/// Whether `path` is a by-product such as byte code, or has been a folder throughout its changes and
/// holds no other file.
fn holds_no_work(draft: &Draft, path: &RelPath, reversals: &[&Reversal]) -> bool {
    let now = draft.current(path);
    if now.is_file() {
        return is_by_product(path, false);
    }
    let mut contents = draft.request.tree.below(path);
    reversals.iter().all(|it| it.change.after.is_folder())
        && now.is_folder()
        && contents.all(|(path, it)| it.is_folder() || is_by_product(&path, it.is_any_folder()))
}

/// Describes the lines that keep `runs` from being taken out of `state`. Returns the file with
/// conflict markers, if those are wanted and nothing else is in the way.
fn settle_clash(
    draft: &mut Draft,
    path: &RelPath,
    state: &Entry,
    runs: &[&[&Reversal]],
    is_start_known: bool,
) -> Result<Option<Entry>> {
    let wants_markers = draft.request.on_conflict == OnConflict::Markers;
    let is_described = draft.plan.clashes.len() < MAX_CLASHES;
    let ends_of = |run: &&[&'_ Reversal]| {
        Some((
            run.last()?.change.after.clone(),
            run.first()?.change.before.clone(),
        ))
    };
    let steps: Vec<(Entry, Entry)> = runs.iter().rev().filter_map(ends_of).collect();
    let mut marked = None;
    let mut text = SAME_LINES.to_owned();
    if wants_markers || is_described {
        let sides = Sides::after(draft, state, &steps)?;
        if is_described && let Some(found) = text_of(draft, &draft.current(path))? {
            draft.plan.clashes.extend(sides.clashes(path, &found));
        }
        let is_plain =
            |reversal: &&Reversal| reversal.doubt.is_none() && !reversal.change.is_barrier();
        let can_mark =
            is_start_known && sides.is_complete && runs.iter().copied().flatten().all(is_plain);
        if let places @ 2.. = sides.count() {
            text = format!("{text}, in {places} places");
        }
        if sides.has_markers() {
            text += "; it holds conflict markers already";
        } else if wants_markers && can_mark {
            marked = file_with(draft, sides.with_markers(), state, &steps);
        }
    }
    if marked.is_some() {
        text += "; conflict markers show both";
    }
    draft.add_conflict(path, Reason::new(PathNoteKind::ChangedSince, text));
    Ok(marked)
}

/// The file `state` with other bytes, and with the permissions that `steps` leave it.
fn file_with(
    draft: &mut Draft,
    bytes: Vec<u8>,
    state: &Entry,
    steps: &[(Entry, Entry)],
) -> Option<Entry> {
    let content = Content::of(&bytes);
    draft.plan.merged.insert(content.id, bytes);
    let mut mode = state.mode()?;
    for (base, target) in steps {
        mode = changed_side(base.mode()?, mode, target.mode()?).unwrap_or(mode);
    }
    let mut file = Entry::file(content, mode, state.owner()?).with_identity_of(state);
    if let Some((_, earliest)) = steps.last() {
        file = file.with_aliases_of(earliest);
    }
    Some(file.with_attributes(state.attributes().clone()))
}

/// Whether all of a path's changes fall in one call, and the last may be the person's. So it is with
/// an editor's temporary file. One that has outlived a call may hold real work.
fn looks_temporary(reversals: &[&Reversal]) -> bool {
    reversals.last().is_some_and(|last| {
        let is_same_call = |reversal: &&Reversal| reversal.change.call == last.change.call;
        may_be_persons(last) && reversals.iter().all(is_same_call)
    })
}

fn may_be_persons(reversal: &Reversal) -> bool {
    let doubt = reversal.doubt.as_ref();
    doubt.is_some_and(|reason| reason.kind == PathNoteKind::Doubt)
}

/// The last change in doubt, if it may be a save of the person's, and those after it are surely the
/// agent's. To keep the person's work is then to return to that version.
fn overwritten_save<'a>(run: &[&'a Reversal]) -> Option<&'a Change> {
    let index = run.iter().rposition(|reversal| reversal.doubt.is_some())?;
    let (save, next) = (&run[index].change, &run.get(index + 1)?.change);
    let is_whole = save.after.content().is_some_and(|content| content.size > 0)
        && matches!(save.activity, None | Some(Activity::Idle))
        && next.at?.nanos().since(save.at?.nanos()) > HALF_WRITTEN_FOR;
    (may_be_persons(run[index]) && is_whole).then_some(save)
}

fn doubt_in(run: &[&Reversal]) -> Option<Reason> {
    run.iter().find_map(|reversal| reversal.doubt.clone())
}

/// The state to which a run of changes can be taken back.
#[derive(Default)]
struct StoppingPoint<'a> {
    /// The earliest state that can be returned to, if there is one.
    target: Option<&'a Entry>,
    /// Why that is not the state from before the run.
    barrier: Option<Reason>,
}

fn how_far_back<'a>(run: &[&'a Reversal], unknown_start: Option<SkipReason>) -> StoppingPoint<'a> {
    let (Some(first), Some(last)) = (run.first(), run.last()) else {
        return StoppingPoint::default();
    };
    if last.change.after.is_skipped() {
        return StoppingPoint {
            target: None,
            barrier: last.change.why_unprotected(),
        };
    }
    let states_from = |index: usize| run[index..].iter().map(|reversal| &reversal.change.after);
    let is_barrier = |reversal: &&Reversal| reversal.change.is_barrier();
    if let Some(index) = run.iter().rposition(is_barrier) {
        let target = states_from(index).find(|state| !state.is_skipped());
        return StoppingPoint {
            target,
            barrier: run[index].change.why_unprotected(),
        };
    }
    match unknown_start {
        // The target is never "absent". What is there now may be the very thing that was not
        // recorded, moved away and back.
        Some(why) => StoppingPoint {
            target: states_from(0).find(|state| state.is_recorded()),
            barrier: Some(why.reason()),
        },
        None => StoppingPoint {
            target: Some(&first.change.before),
            barrier: None,
        },
    }
}
