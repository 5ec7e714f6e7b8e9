//! Plain data that every other module shares. Nothing here touches the disk or reads a clock.

mod abs_path;
mod attributes;
pub mod bytes;
mod change;
mod entry;
mod generated;
mod git;
pub mod hash;
mod joint;
mod json;
pub mod listing;
mod notice;
mod object;
mod path;
mod protection;
#[cfg(test)]
pub mod samples;
mod scope;
mod seq;
pub mod sqlite;
mod stat;
mod text;
mod time;
mod tool;
mod tree;
pub mod unit;
mod verdict;

pub use abs_path::AbsPath;
pub use attributes::{ACCESS_LIST, Attributes};
pub use change::{Area, Caveat, Change, EarlyChange, Rename, Sighting, Step};
#[cfg(test)]
pub use entry::Clue;
pub use entry::{Entry, Owner, SkipReason};
pub use generated::{
    GENERATED_FOLDER_MARKERS, Generated, is_by_product, is_file_managers, is_regenerable,
    is_usual_output, looks_like_a_log,
};
pub use git::{GitChange, GitChoice, GitKey, Move, branch_of};
pub use joint::Joint;
pub use json::{Json, bad_json, mend_json};
pub use notice::{Clash, Notice, NoticeKind, PathNote, PathNoteKind, Reason};
pub use object::{Content, ObjectId};
pub use path::{RelPath, is_staging_name, staging_name};
pub use protection::{Protection, Rank, charge};
pub use scope::Scope;
pub use seq::{CallSeq, EventSeq, Offset, TurnSeq};
pub use stat::{Kind, Stat};
pub use text::{
    ELLIPSIS, MAX_TEXT_BYTES, escape, fold_name, is_text, os_name, path_from_text, path_to_text,
    shorten, unescape,
};
pub use time::{COARSEST_TICK, DAY, Micros, Millis, Nanos};
pub use tool::{TestResult, ToolKind, is_path_argument};
pub use tree::Tree;
pub use verdict::{Activity, Claim, Doubt, Verdict};
