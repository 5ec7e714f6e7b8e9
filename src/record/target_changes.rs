//! Logging what a call has done to the targets that protection saved for it.

use super::attribute;
use super::ending::Ending;
use crate::error::Result;
use crate::log::OpenCall;
use crate::log::event::{Body, Explanation};
use crate::log::outside::Outside;
use crate::protect::save::look_again;
use crate::transaction::Transaction;

/// Logs what has become of the call's saved targets since the log last told.
pub fn log(transaction: &mut Transaction, call: &OpenCall, ending: Option<&Ending>) -> Result<()> {
    let Some(saved) = &call.begin.saved else {
        return Ok(());
    };
    let reader = transaction.reader();
    let sightings = match look_again(reader, call, saved)? {
        Ok(sightings) => sightings,
        Err(reason) => {
            return transaction
                .append(Body::Failed(Explanation { reason }))
                .map(drop);
        }
    };
    let changes = attribute::targets(reader, call, sightings, ending);
    let pack = transaction.store_mut().finish_batch(false)?;
    if !changes.is_empty() || pack.is_some() {
        transaction.append(Body::Outside(Outside {
            turn: Some(call.begin.turn),
            call: Some(call.seq()),
            root: transaction.location().root_from_top(),
            targets: saved.targets.clone(),
            changes,
            pack,
        }))?;
    }
    Ok(())
}
