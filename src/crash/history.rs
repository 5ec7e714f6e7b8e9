//! What can happen to a session, and how arbitrary bytes stand for a sequence of it.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::files::{Edit, Name};
use super::git::Git;
use crate::OnConflict;
use crate::disk::sim::{Fault, Survival, Traits};

const MAX_STEPS: usize = 64;

/// An operation of turnback's. A number counts the visible messages back from the newest.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Prepare,
    BeginTurn,
    EndTurn,
    Append,
    BeginCall,
    EndCall,
    ReadOnlyCall,
    Undo(u8, OnConflict),
    /// An undo or a revert that takes git back too.
    UndoGit(u8, OnConflict),
    RevertGit(u8, OnConflict),
    /// Completes the last undo with every path that it left, or else undoes a turn with all of them.
    UndoAlso(OnConflict),
    /// Completes the last undo in git, or else undoes a turn with git.
    CompleteGit(OnConflict),
    Redo(OnConflict),
    /// This number counts the undone turns back from the newest.
    BringBack(u8, OnConflict),
    Revert(u8, OnConflict),
    Restore(u8, Name),
    Finish,
    Doctor,
    /// A second session of the workspace begins a turn.
    SiblingTurn,
    RemoveSibling,
    SweepTemporaries,
    /// A call that declares this path.
    #[cfg(test)]
    BeginEdit(Name),
    /// A call that runs in the second repository.
    #[cfg(test)]
    BeginCallInSecond,
}

/// A fault at one disk call, and perhaps a power cut once the operation is over.
#[derive(Clone, Copy, Debug)]
pub struct Injection {
    pub fault: Fault,
    pub after: u32,
    pub cut: Option<Survival>,
}

#[derive(Clone, Debug)]
pub struct Crash {
    pub injection: Injection,
    /// What the person does before the recovery.
    pub edit: Option<Edit>,
    /// Each hits one attempt to recover.
    pub in_recovery: Vec<Injection>,
}

/// One of two processes.
pub type Who = bool;

#[derive(Clone, Debug)]
pub enum Step {
    /// A tool's while a call is open, else the person's.
    Edit(Edit),
    /// The same, left unflushed.
    UnflushedEdit(Edit),
    /// The person turns protection on, and makes the files that only it covers.
    Protect,
    Wait(u8),
    /// Long enough for the turns so far to expire.
    #[cfg(test)]
    WaitAMonth,
    #[cfg(test)]
    SnapshotInSteps,
    /// An edit in the second repository, which the first one makes.
    #[cfg(test)]
    EditSecond(Edit),
    Exit(Who),
    Act(Who, Action),
    /// The other process then recovers.
    Crash(Who, Action, Crash),
}

pub struct History {
    pub traits: Traits,
    pub steps: Vec<Step>,
}

impl Arbitrary<'_> for Injection {
    fn arbitrary(input: &mut Unstructured) -> Result<Self> {
        let fault = if input.arbitrary()? {
            input.arbitrary()?
        } else {
            Fault::Kill
        };
        let span = if matches!(fault, Fault::Broken { .. }) {
            [24, 80, 255]
        } else {
            [4, 12, 40]
        };
        let last = *input.choose(&span)?;
        Ok(Self {
            fault,
            after: input.int_in_range(0..=last)?,
            cut: input.arbitrary()?,
        })
    }
}

fn act(input: &mut Unstructured, action: Action, one_in: u8) -> Result<Step> {
    let who = input.ratio(1, 4)?;
    if input.int_in_range(1..=one_in)? < one_in {
        return Ok(Step::Act(who, action));
    }
    let injection = input.arbitrary()?;
    let edit = if input.ratio(1, 4)? {
        Some(input.arbitrary()?)
    } else {
        None
    };
    let edit = edit.filter(|edit| !matches!(edit, Edit::Move(..)));
    let in_recovery = (0..input.int_in_range(0..=2)?)
        .map(|_| input.arbitrary())
        .collect::<Result<_>>()?;
    Ok(Step::Crash(
        who,
        action,
        Crash {
            injection,
            edit,
            in_recovery,
        },
    ))
}

fn edit(input: &mut Unstructured) -> Result<Step> {
    Ok(if input.ratio(1, 3)? {
        Step::UnflushedEdit(input.arbitrary()?)
    } else {
        Step::Edit(input.arbitrary()?)
    })
}

/// The steps of one thing that people do, most often a turn with a call.
fn episode(input: &mut Unstructured) -> Result<Vec<Step>> {
    use Action::{
        Append, BeginCall, BeginTurn, BringBack, Doctor, EndCall, EndTurn, Finish, Prepare,
        ReadOnlyCall, Redo, RemoveSibling, Restore, Revert, SiblingTurn, SweepTemporaries, Undo,
        UndoAlso,
    };
    let on_conflict = *input.choose(&[
        OnConflict::Overwrite,
        OnConflict::Keep,
        OnConflict::Fail,
        OnConflict::Markers,
    ])?;
    let back = *input.choose(&[0, 0, 1, 2])?;
    let action = match input.int_in_range(0..=23)? {
        0..7 => {
            let mut steps = vec![act(input, BeginTurn, 8)?, act(input, BeginCall, 8)?];
            for _ in 0..input.int_in_range(1..=4)? {
                steps.push(edit(input)?);
            }
            return Ok([steps, vec![act(input, EndCall, 6)?]].concat());
        }
        7..9 => return Ok(vec![edit(input)?]),
        9 => {
            return Ok(vec![
                Step::Wait(*input.choose(&[3, 90])?),
                Step::Exit(input.arbitrary()?),
            ]);
        }
        10..14 => Undo(back, on_conflict),
        14 => UndoAlso(on_conflict),
        15..17 => Redo(on_conflict),
        17 => BringBack(back, on_conflict),
        18 => Revert(back, on_conflict),
        19 => Restore(back, input.arbitrary()?),
        20 => *input.choose(&[
            SiblingTurn,
            SiblingTurn,
            RemoveSibling,
            SweepTemporaries,
            Doctor,
        ])?,
        _ => *input.choose(&[
            Prepare,
            EndTurn,
            Append,
            BeginCall,
            EndCall,
            ReadOnlyCall,
            Finish,
        ])?,
    };
    Ok(vec![act(input, action, 2)?])
}

/// Makes an episode one of a history with git.
fn with_git(input: &mut Unstructured, mut steps: Vec<Step>) -> Result<Vec<Step>> {
    for step in &mut steps {
        match step {
            Step::Edit(edit)
            | Step::Crash(
                _,
                _,
                Crash {
                    edit: Some(edit), ..
                },
            ) if input.ratio(3, 4)? => {
                *edit = Edit::Git(input.arbitrary()?);
            }
            _ => {}
        }
        if let Step::Act(_, action) | Step::Crash(_, action, _) = step {
            *action = match *action {
                Action::Undo(back, choice) if input.ratio(3, 4)? => Action::UndoGit(back, choice),
                Action::UndoAlso(choice) if input.ratio(3, 4)? => Action::CompleteGit(choice),
                Action::Revert(back, choice) => Action::RevertGit(back, choice),
                other => other,
            };
        }
    }
    Ok(steps)
}

/// Makes an episode one of a history under protection.
fn with_wider_edits(input: &mut Unstructured, mut steps: Vec<Step>) -> Result<Vec<Step>> {
    for step in &mut steps {
        if let Step::Edit(edit) = step {
            *edit = match input.int_in_range(0..=9)? {
                0..2 => Edit::Outside(input.arbitrary()?),
                2 => Edit::Write(Name("w.secret"), 1),
                3 => Edit::Remove(Name("w.secret")),
                4 => Edit::Remove(Name("g")),
                _ => *edit,
            };
        }
    }
    Ok(steps)
}

impl History {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut input = Unstructured::new(bytes);
        let mut history = Self {
            traits: input.arbitrary().unwrap_or_default(),
            steps: Vec::new(),
        };
        history.traits.has_one_device = history.traits.order % 2 == 1;
        // The arbitrary traits use only the lowest bit of this byte.
        let has_git = bytes.first().is_some_and(|&byte| byte < 0x40);
        let has_reftable = bytes.first().is_some_and(|byte| byte & 0x0c == 0x0c);
        let start = if has_reftable {
            Git::ToReftable
        } else {
            Git::Init
        };
        history
            .steps
            .extend(has_git.then_some(Step::Edit(Edit::Git(start))));
        let is_protected = bytes
            .first()
            .is_some_and(|byte| (0x20..0x50).contains(byte));
        history.steps.extend(is_protected.then_some(Step::Protect));
        let has_bits = |bits: u8| bytes.first().is_some_and(|byte| byte & bits == bits);
        history.traits.renames_plainly = has_bits(0b0110);
        if has_bits(0b1000) {
            let link = Edit::HardLink(Name("a"), Name("d/b"));
            history.steps.push(Step::Edit(link));
        }
        while !input.is_empty() && history.steps.len() < MAX_STEPS {
            let mut steps = episode(&mut input).unwrap_or_default();
            if has_git {
                steps = with_git(&mut input, steps).unwrap_or_default();
            }
            if is_protected {
                steps = with_wider_edits(&mut input, steps).unwrap_or_default();
            }
            history.steps.extend(steps);
        }
        history
    }
}
