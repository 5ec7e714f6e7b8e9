//! A session's log as events: reading them, keeping the state in step, and adding new ones.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::event::{BadLine, Body, Event, Header};
use super::file::{Bookmark, LogFile, damaged, lines};
use super::frame::MAX_TEXT;
use super::state::{Place, State};
use crate::disk::{Access, Disk};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{EventSeq, Offset, bad_json, bytes};

pub const VERSION: u32 = 3;
pub const FILE: &str = "log.zst";
/// Holds the [`State`] at some point of the log, so that a new process need not read it all.
pub const CACHE: &str = "history.cache";
/// Changes with the shape of [`State`]. A cache of any other version is ignored.
const CACHE_MAGIC: [u8; 8] = *b"tbfold\0\x3a";
/// The cache is written again once the log has grown by this much, or by an eighth of the cache.
const CACHE_AFTER: u64 = if cfg!(any(test, fuzzing)) {
    2 << 10
} else {
    64 << 10
};

/// New events take two steps. [`Log::stage`] adds them in memory, where the state and all readers
/// see them. [`Log::write_staged`] puts them in the file as one frame, so a crash keeps all or
/// none.
pub struct Log {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    file: LogFile,
    header: Option<Header>,
    state: State,
    staged: Vec<Event>,
    /// The log's length at which the cache is next written.
    cache_due: Offset,
}

impl Log {
    /// Opens the log in `folder`, and skips what its cache covers. [`Log::catch_up`] reads the
    /// rest.
    pub fn open(disk: Arc<dyn Disk>, folder: &Path, access: Access) -> Result<Self> {
        let mut log = Self::open_uncached(disk, folder, access)?;
        if log.header.is_some()
            && let Ok(Some(cache)) = log.disk.read(&folder.join(CACHE), MAX_TEXT)
            && let Some(text) = bytes::verify_checksum(CACHE_MAGIC, &cache)
            && let Ok((bookmark, state)) = serde_json::from_slice(text)
            && log.file.skip_to(bookmark)?
        {
            log.state = state;
            log.cache_due = next_cache_due(bookmark, cache.len());
        }
        Ok(log)
    }

    /// Opens the log in `folder`, and reads only its header.
    pub fn open_uncached(disk: Arc<dyn Disk>, folder: &Path, access: Access) -> Result<Self> {
        let path = folder.join(FILE);
        let file = LogFile::new(disk.open_own(&path, access)?, &path);
        let header = match file.first_frame()? {
            Some(text) => Some(parse_header(&path, &text)?),
            None => None,
        };
        Ok(Self {
            disk,
            folder: folder.to_owned(),
            file,
            header,
            state: State::default(),
            staged: Vec::new(),
            cache_due: Offset(CACHE_AFTER),
        })
    }

    /// Reads a log without its lock, and so perhaps without its newest events.
    pub fn peek(disk: Arc<dyn Disk>, folder: &Path) -> Result<Self> {
        let mut log = Self::open(disk, folder, Access::Read)?;
        log.catch_up(|_| {})?;
        Ok(log)
    }

    /// `None` until the session's first frame is written.
    pub fn header(&self) -> Option<&Header> {
        self.header.as_ref()
    }

    pub fn session_id(&self) -> &str {
        self.header().map_or("", |header| &header.id)
    }

    /// The first prompt, read without the rest of the log.
    pub fn first_prompt(&self) -> Result<Option<String>> {
        let mut prompt = None;
        self.file
            .unchecked_frames()?
            .each_line(Offset::START, |_, line| {
                Ok(match Event::parse(line).map(|event| event.body) {
                    Ok(Body::Message(message)) if message.starts_turn() => {
                        prompt = Some(message.text());
                        ControlFlow::Break(())
                    }
                    _ => ControlFlow::Continue(()),
                })
            })?;
        Ok(prompt)
    }

    /// The format that it is in by now. It is the current one until a header is written.
    pub fn version(&self) -> u32 {
        let begun_as = self.header().map(|header| header.log_version);
        self.state.upgraded_to.or(begun_as).unwrap_or(VERSION)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn into_state(self) -> State {
        self.state
    }

    /// How much of the file has been read. After an error, this is where the damage starts.
    pub fn end(&self) -> Offset {
        self.file.end()
    }

    /// Reads what other processes have appended, and shows each event to `visit`. Returns false if
    /// the file was replaced or cut meanwhile, so that the log must be opened again.
    pub fn catch_up(&mut self, mut visit: impl FnMut(&Event)) -> Result<bool> {
        let Some(size) = self.file.size()? else {
            return Ok(false);
        };
        let path = self.folder.join(FILE);
        self.file.read_new(size, |offset, text| {
            if offset == Offset::START {
                self.header = Some(parse_header(&path, text)?);
                return Ok(());
            }
            for line in lines(text) {
                let event = parse(&path, offset, line)?;
                self.state
                    .apply(offset, &event)
                    .map_err(|why| damaged(&path, offset, why))?;
                visit(&event);
            }
            Ok(())
        })?;
        Ok(true)
    }

    pub fn write_header(&mut self, header: Header) -> Result<()> {
        let mut text = serde_json::to_vec(&header).map_err(bad_json)?;
        text.push(b'\n');
        self.file.append(&text)?;
        self.header = Some(header);
        Ok(())
    }

    /// Adds an event in memory, and returns its number.
    pub fn stage(&mut self, body: Body) -> Result<EventSeq> {
        let seq = self.state.next_seq;
        let event = Event {
            seq,
            time: self.disk.now().millis(),
            body,
        };
        let offset = self.file.end();
        self.state
            .apply(offset, &event)
            .map_err(|why| damaged(self.file.path(), offset, why))?;
        self.staged.push(event);
        Ok(seq)
    }

    /// Writes the staged events, without flushing them. After an error, open the log again.
    pub fn write_staged(&mut self) -> Result<()> {
        let mut text = Vec::new();
        for event in std::mem::take(&mut self.staged) {
            event.write(&mut text).map_err(bad_json)?;
        }
        if text.is_empty() {
            Ok(())
        } else {
            self.file.append(&text)
        }
    }

    /// Makes every written event durable. Nothing may be staged.
    #[track_caller]
    pub fn flush(&mut self) -> Result<()> {
        self.file.flush()?;
        let bookmark = self.file.bookmark();
        if bookmark.end >= self.cache_due {
            let text = serde_json::to_vec(&(bookmark, &self.state)).map_err(bad_json)?;
            self.cache_due = next_cache_due(bookmark, text.len());
            let cache = bytes::add_checksum(CACHE_MAGIC, &text);
            let _ = self.disk.overwrite(&self.folder.join(CACHE), &cache);
        }
        Ok(())
    }

    /// Passes on each event from `start` to the end, staged ones included. Each change has its
    /// latest verdict.
    pub fn each_event(&self, start: Place, mut visit: impl FnMut(Event)) -> Result<()> {
        let mut visit = |event| visit(self.state.calls.with_latest_verdicts(event));
        self.file.frames().each_line(start.frame, |offset, line| {
            let event = parse(self.file.path(), offset, line)?;
            if event.seq >= start.seq {
                visit(event);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let staged = self.staged.iter().filter(|event| event.seq >= start.seq);
        staged.cloned().for_each(visit);
        Ok(())
    }

    /// Passes on the JSON of every written event.
    pub fn each_line(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.file.frames().each_line(Offset::START, |_, line| {
            visit(line).map(ControlFlow::Continue)
        })
    }

    /// The JSON of the written events at `places`. One that is not found is left out.
    pub fn lines_at(&self, places: impl IntoIterator<Item = Place>) -> Result<Vec<Vec<u8>>> {
        #[derive(Deserialize)]
        struct Numbered {
            seq: EventSeq,
        }
        let mut frames = self.file.frames();
        let mut found = Vec::new();
        for place in places {
            frames.each_line(place.frame, |_, line| match serde_json::from_slice(line) {
                Ok(Numbered { seq }) if seq >= place.seq => {
                    if seq == place.seq {
                        found.push(line.to_vec());
                    }
                    Ok(ControlFlow::Break(()))
                }
                _ => Ok(ControlFlow::Continue(())),
            })?;
        }
        Ok(found)
    }

    /// The written events at `places`. One that is not found is left out.
    pub fn events_at(&self, places: impl IntoIterator<Item = Place>) -> Result<Vec<Event>> {
        let lines = self.lines_at(places)?;
        lines
            .iter()
            .map(|line| parse(self.file.path(), Offset::START, line))
            .map(|event| Ok(self.state.calls.with_latest_verdicts(event?)))
            .collect()
    }
}

fn next_cache_due(bookmark: Bookmark, cache_size: usize) -> Offset {
    bookmark.end.plus(CACHE_AFTER.max(cache_size as u64 / 8))
}

fn parse(path: &Path, offset: Offset, line: &[u8]) -> Result<Event> {
    let event = Event::parse(line).map_err(|bad| match bad {
        BadLine::Malformed(why) => damaged(path, offset, &why).with_cause(why),
        BadLine::Unknown(_) => {
            let message = format!("in {}, {bad}; upgrade turnback", path.display());
            Error::new(ErrorKind::NewerFormat, message).with_path(path)
        }
    })?;
    if let Body::Upgrade(upgrade) = &event.body {
        refuse_if_newer(
            path,
            upgrade.log_version.into(),
            upgrade.store_version.into(),
        )?;
    }
    Ok(event)
}

fn refuse_if_newer(path: &Path, log_version: u64, store_version: u64) -> Result<()> {
    for (what, found, supported) in [
        ("log", log_version, VERSION),
        ("store", store_version, crate::store::VERSION),
    ] {
        if found > supported.into() {
            let folder = path.parent().unwrap_or(path);
            return Err(Error::newer_format(what, folder, found, supported));
        }
    }
    Ok(())
}

fn parse_header(path: &Path, text: &[u8]) -> Result<Header> {
    let malformed = |why: serde_json::Error| damaged(path, Offset::START, &why).with_cause(why);
    let fields: serde_json::Value = serde_json::from_slice(text).map_err(malformed)?;
    // The versions are checked first, since the rest of a newer header may look different.
    let version = |field| fields[field].as_u64().unwrap_or_default();
    refuse_if_newer(path, version("logVersion"), version("storeVersion"))?;
    Header::deserialize(fields).map_err(malformed)
}
