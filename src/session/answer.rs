//! Carrying out a request of the protocol.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::diff;
use super::handle::Session;
use crate::error::{Error, Remedy, Result};
use crate::home::id_named;
use crate::model::path_from_text;
use crate::protocol::review::Page;
use crate::protocol::{
    Appended, Bytes, Events, ListLog, Logged, Outline, Prepared, ReadVersion, Request, Response,
    Resume, Resumed, Sessions,
};

/// The most that `read` returns in one response.
const MAX_READ: usize = 64 << 20;

impl Session {
    /// Carries out any request of the [protocol](crate::protocol).
    pub fn answer(&self, request: Request) -> Result<Response> {
        Ok(match request {
            Request::Prepare(_) => {
                self.prepare()?;
                Response::Prepare(Prepared {})
            }
            Request::BeginTurn(prompt) => Response::BeginTurn(self.begin_turn(prompt)?),
            Request::EndTurn(_) => Response::EndTurn(self.end_turn()?),
            Request::BeginCall(call) => Response::BeginCall(self.begin_call_as_given(&call)?),
            Request::EndCall(end) => Response::EndCall(self.end_call(end)?),
            Request::Append(event) => Response::Append(Appended {
                seq: self.append(event)?,
            }),
            Request::Surface(_) => Response::Surface(Events {
                events: self.surface()?,
            }),
            Request::Outline(_) => Response::Outline(Outline {
                turns: self.outline()?,
            }),
            Request::Status(_) => Response::Status(self.status()?),
            Request::Coverage(_) => Response::Coverage(self.coverage()?),
            Request::Log(params) => Response::Log(list_log(self, params)?),
            Request::Undo(undo) => Response::Undo(self.undo(undo)?),
            Request::Redo(redo) => Response::Redo(self.redo(redo)?),
            Request::Revert(revert) => Response::Revert(self.revert(revert)?),
            Request::Restore(restore) => Response::Restore(self.restore(restore)?),
            Request::Diff(diff) => Response::Diff(diff::diff(self.shared(), &diff)?),
            Request::Sessions(_) => Response::Sessions(Sessions {
                sessions: self.sessions()?,
            }),
            Request::Read(params) => Response::Read(read_version(self, &params)?),
            Request::Resume(params) => Response::Resume(resume(self, params)?),
        })
    }
}

fn list_log(session: &Session, params: ListLog) -> Result<Logged> {
    let ListLog {
        path,
        events,
        limit,
        before,
        search,
        all,
    } = params;
    let all_sessions = all.unwrap_or_default();
    let is_paged = limit.is_some() || before.is_some() || search.is_some();
    match (path, events.unwrap_or_default()) {
        (None, false) => Ok(Logged::Turns(session.turn_page(Page {
            limit,
            before,
            search,
            all_sessions,
        })?)),
        (Some(_), true) => Err(Error::invalid("log takes a path or events, not both")),
        _ if is_paged => Err(Error::invalid(
            "only the turns are searched, or listed by the page",
        )),
        (Some(path), false) if all_sessions => Ok(Logged::Versions {
            versions: session.all_versions(path_from_text(&path)?)?,
        }),
        (Some(path), false) => Ok(Logged::Versions {
            versions: session.versions(path_from_text(&path)?)?,
        }),
        (None, true) if all_sessions => Err(Error::invalid("events are listed for one session")),
        (None, true) => Ok(Logged::Events(Events {
            events: session.events()?,
        })),
    }
}

fn read_version(session: &Session, params: &ReadVersion) -> Result<Bytes> {
    // The pages of this buffer cost nothing until they are written.
    let mut buffer = Cursor::new(vec![0; MAX_READ].into_boxed_slice());
    let read = session.read_before(path_from_text(&params.path)?, params.before.0, &mut buffer);
    let length = buffer.position() as usize;
    if read.is_err() && length == MAX_READ {
        return Err(
            Error::invalid("that version is larger than 64 MiB").with_remedy(Remedy::Stream)
        );
    }
    read?;
    Ok(Bytes {
        base64: BASE64_STANDARD.encode(&buffer.get_ref()[..length]),
    })
}

fn resume(session: &Session, params: Resume) -> Result<Resumed> {
    let ids = session.home().ids_of(session.root())?;
    let whole_id = |name: String| -> Result<String> {
        let found = id_named(&name, ids.iter().map(String::as_str))?;
        Ok(found.map_or(name, Into::into))
    };
    match (
        params.id.map(whole_id).transpose()?,
        params.dismiss.unwrap_or_default(),
    ) {
        (None, false) => Ok(Resumed::Offered {
            sessions: session.resumable()?,
        }),
        (None, true) => Err(Error::invalid("name the session to dismiss")),
        (Some(id), true) => {
            session.sibling(&id)?.finish()?;
            Ok(Resumed::Dismissed { session: id })
        }
        (Some(id), false) => {
            let Some(summary) = session
                .resumable()?
                .into_iter()
                .find(|offered| offered.session == id)
            else {
                let message = format!("session {id:?} has nothing to resume");
                return Err(Error::not_recorded(message).with_remedy(Remedy::ListResumable));
            };
            session.sibling(&id)?.finish()?;
            Ok(Resumed::Summary(summary))
        }
    }
}
