//! Sweeping: one action is run again and again, with a fault at its first disk call, then at its
//! second, and so on.

use super::stories::kill;
use crate::crash::history::{Action, Injection, Step};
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

/// Hits each call of `action` with each of `injections`, and each call of the recovery with each of
/// `in_recovery`. Returns how many crash states met the oracle, which is none if no fault struck.
pub fn sweep(
    start: &dyn Fn() -> Checked<Rig>,
    action: Action,
    injections: &dyn Fn(u32) -> Vec<Injection>,
    in_recovery: &dyn Fn(u32) -> Vec<Injection>,
) -> Checked<u64> {
    let mut states = 0;
    for first in 0.. {
        let mut any_struck = false;
        for injection in injections(first) {
            let mut rig = start()?;
            let (expected, struck) = rig.interrupt(false, action, injection)?;
            any_struck |= struck;
            for second in 0.. {
                let mut struck_again = false;
                for again in in_recovery(second) {
                    let mut rig = rig.fork();
                    let mut expected = expected.clone();
                    if rig.interrupt_recovery(true, again, &mut expected) {
                        rig.recover(true, &expected)
                            .map_err(|why| format!("{injection:?}, then {again:?}: {why}"))?;
                        struck_again = true;
                        states += 1;
                    }
                }
                if !struck_again {
                    break;
                }
            }
            rig.recover(true, &expected)
                .map_err(|why| format!("{injection:?}: {why}"))?;
            // The process that saw the fault goes on, and what it then promises holds too.
            rig.run(&Step::Act(false, Action::EndTurn))?;
            let (expected, _) = rig.interrupt(
                false,
                Action::Append,
                kill(u32::MAX, Some(Survival::Nothing)),
            )?;
            rig.recover(true, &expected)
                .map_err(|why| format!("{injection:?}, then more work: {why}"))?;
            states += 2;
        }
        if !any_struck {
            return Ok(if first == 0 { 0 } else { states });
        }
    }
    Ok(states)
}
