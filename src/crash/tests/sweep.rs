//! Sweeping: one action is run again and again, with a fault at its first disk call, then at its
//! second, and so on.

use std::collections::HashSet;

use super::stories::kill;
use crate::crash::history::{Action, Injection, Step};
use crate::crash::oracle::Expected;
use crate::crash::rig::Rig;
use crate::crash::setup::Checked;
use crate::disk::sim::{Survival, Traits};

/// A disk that differs from the usual one in every way.
const ODD: Traits = Traits {
    coarse_clock: true,
    folds_names: true,
    flushes_in_bulk: true,
    renames_plainly: true,
    backdates_birth: true,
    has_one_device: true,
    order: 1,
};

pub fn both_disks() -> [Traits; 2] {
    [Traits::default(), ODD]
}

/// What may follow a kill: no power cut, or one that keeps each kind of unflushed work.
pub fn cuts(seed: u32) -> [Option<Survival>; 5] {
    [
        None,
        Some(Survival::Nothing),
        Some(Survival::NamesOnly),
        Some(Survival::DataOnly),
        Some(Survival::Random(seed)),
    ]
}

/// A kill after so many changes, with each of the `cuts`.
pub fn kills(after: u32) -> Vec<Injection> {
    cuts(after).map(|cut| kill(after, cut)).into()
}

/// The crash states that have met the oracle.
#[derive(Default)]
pub struct Tally {
    /// How many crashes there were.
    pub crashes: u64,
    /// The contents of the disk after each. Times and inode numbers do not tell two apart.
    pub states: HashSet<u128>,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.crashes += other.crashes;
        self.states.extend(&other.states);
    }

    fn count(&mut self, rig: &Rig) {
        self.crashes += 1;
        self.states.insert(rig.sim.fingerprint().contents);
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (states, crashes) = (self.states.len(), self.crashes);
        write!(out, "{states} distinct states, from {crashes} crashes")
    }
}

/// After `steps` on a fork of `start`, hits each call of `action` with each of `injections`, and each
/// call of the recovery with each of `in_recovery`. The tally is empty if no fault struck.
pub fn sweep(
    start: &Rig,
    steps: &[Step],
    action: Action,
    injections: &dyn Fn(u32) -> Vec<Injection>,
    in_recovery: &dyn Fn(u32) -> Vec<Injection>,
) -> Checked<Tally> {
    let mut sweep = Sweep {
        in_recovery,
        tally: Tally::default(),
        followed: HashSet::new(),
        recovered: HashSet::new(),
    };
    for first in 0.. {
        let mut any_struck = false;
        let is_same_fault = |one: &Injection, other: &Injection| {
            (one.fault, one.after) == (other.fault, other.after)
        };
        for alike in injections(first).chunk_by(is_same_fault) {
            // An open session cannot be forked, so the steps are run again.
            let mut rig = start.fork().after(steps)?;
            let uncut = Injection {
                cut: None,
                ..alike[0]
            };
            let (expected, struck) = rig.interrupt(false, action, uncut)?;
            any_struck |= struck;
            rig.sim.round_clock_up();
            for &injection in alike.iter().filter(|injection| injection.cut.is_some()) {
                let (mut rig, mut expected) = (rig.fork(), expected.clone());
                rig.cut_power_after(injection, &mut expected);
                sweep.tally.count(&rig);
                // No process has survived, so the same disk would lead to the same end.
                if sweep.followed.insert(rig.situation(&expected)) {
                    sweep.follow(rig, injection, &expected)?;
                }
            }
            if alike.iter().any(|injection| injection.cut.is_none()) {
                sweep.tally.count(&rig);
                sweep.follow(rig, uncut, &expected)?;
            }
        }
        match (any_struck, first) {
            (true, _) => {}
            (false, 0) => return Ok(Tally::default()),
            (false, _) => break,
        }
    }
    Ok(sweep.tally)
}

/// The progress of one sweep.
struct Sweep<'a> {
    in_recovery: &'a dyn Fn(u32) -> Vec<Injection>,
    tally: Tally,
    /// The situations after a power cut that have been followed to their end.
    followed: HashSet<u128>,
    /// The situations after a second crash that have been recovered from.
    recovered: HashSet<u128>,
}

impl Sweep<'_> {
    /// Checks each recovery from `injection`, and the work that comes after it.
    fn follow(&mut self, mut rig: Rig, injection: Injection, expected: &Expected) -> Checked {
        self.crash_again(&rig, expected)
            .map_err(|why| format!("{injection:?}, then {why}"))?;
        rig.recover(true, expected)
            .map_err(|why| format!("{injection:?}: {why}"))?;
        // The process that saw the fault goes on, and what it then promises holds too.
        rig.sim.round_clock_up();
        rig.run(&Step::Act(false, Action::EndTurn))?;
        rig.sim.round_clock_up();
        let at_the_end = kill(u32::MAX, Some(Survival::Nothing));
        let (expected, _) = rig.interrupt(false, Action::Append, at_the_end)?;
        self.recover_once(rig, &expected)
            .map_err(|why| format!("{injection:?}, then more work: {why}"))
    }

    /// Hits each call of the recovery.
    fn crash_again(&mut self, rig: &Rig, expected: &Expected) -> Checked {
        for second in 0.. {
            let mut any_struck = false;
            for again in (self.in_recovery)(second) {
                let (mut rig, mut expected) = (rig.fork(), expected.clone());
                if rig.interrupt_recovery(true, again, &mut expected) {
                    any_struck = true;
                    self.recover_once(rig, &expected)
                        .map_err(|why| format!("{again:?}: {why}"))?;
                }
            }
            if !any_struck {
                break;
            }
        }
        Ok(())
    }

    /// Recovers a rig on which nothing runs, unless its situation has been met before.
    fn recover_once(&mut self, mut rig: Rig, expected: &Expected) -> Checked {
        self.tally.count(&rig);
        rig.sim.round_clock_up();
        if self.recovered.insert(rig.situation(expected)) {
            rig.recover(true, expected)?;
        }
        Ok(())
    }
}
