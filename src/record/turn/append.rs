//! Appending an embedder's own events, and its messages to the surface.

use std::collections::HashSet;

use super::begin_with;
use super::late_result::is_late_result;
use crate::error::{Error, Result};
use crate::log::event::{Body, MESSAGE_TYPES, Message, OWN_PREFIXES};
use crate::log::{State, SurfaceOp};
use crate::model::EventSeq;
use crate::protocol::record::NewEvent;
use crate::transaction::Shared;

pub fn append(session: &Shared, event: NewEvent) -> Result<EventSeq> {
    let mut body = to_body(event)?;
    if let Body::Message(message) = &body
        && message.starts_turn()
    {
        if message.op != SurfaceOp::Append {
            return Err(Error::invalid(
                "a replacement cannot begin a turn; give it a source.kind other than \"user\"",
            ));
        }
        return Ok(EventSeq(begin_with(session, message)?.seq));
    }
    session.write(|transaction| {
        if let Body::Message(message) = &mut body {
            complete_sources(transaction.state(), message)?;
            message.late = is_late_result(transaction.log(), message)?;
        }
        transaction.append(body)
    })
}

fn to_body(event: NewEvent) -> Result<Body> {
    let NewEvent {
        kind,
        data,
        surface_op,
        source_event_seqs: sources,
        ignorable,
    } = event;
    let data = data.into_recordable()?;
    if MESSAGE_TYPES.contains(&kind.as_str()) {
        let op = surface_op.unwrap_or(SurfaceOp::Append);
        return Ok(Body::Message(Message {
            kind,
            data,
            op,
            sources,
            late: false,
        }));
    }
    let refusal = if OWN_PREFIXES.iter().any(|prefix| kind.starts_with(prefix)) {
        format!("only turnback appends events like {kind:?}; choose another prefix")
    } else if ignorable != Some(true) {
        let known = MESSAGE_TYPES.join(", ");
        format!("the event type {kind:?} is unknown; use {known}, or mark it ignorable")
    } else if surface_op.is_some() || sources.is_some() {
        format!("an event of type {kind:?} is no message, so it cannot enter the surface")
    } else {
        return Ok(Body::Ignorable { kind, data });
    };
    Err(Error::invalid(refusal))
}

/// A replacement must cite every message that it replaces. If it cites none, they are filled in.
fn complete_sources(state: &State, message: &mut Message) -> Result<()> {
    if let Some(seq) = message
        .sources
        .iter()
        .flatten()
        .find(|&&seq| seq >= state.next_seq)
    {
        return Err(Error::invalid(format!(
            "sourceEventSeqs cites event {seq}, which does not exist"
        )));
    }
    let SurfaceOp::Replace { start, end } = message.op else {
        return Ok(());
    };
    let refuse = |why| Error::invalid(format!("bad replace span: {why}"));
    let span = state.span(EventSeq(start), EventSeq(end)).map_err(refuse)?;
    let mut replaced = state.surface[span].iter().map(|place| place.seq);
    let Some(sources) = &message.sources else {
        message.sources = Some(replaced.collect());
        return Ok(());
    };
    let cited: HashSet<&EventSeq> = sources.iter().collect();
    match replaced.find(|seq| !cited.contains(seq)) {
        Some(seq) => Err(refuse(format!(
            "it replaces event {seq}, which sourceEventSeqs leaves out"
        ))),
        None => Ok(()),
    }
}
