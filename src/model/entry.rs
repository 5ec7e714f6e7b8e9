//! What can be at a path.

use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use super::hash::{combine, fit_json};
use super::notice::{PathNoteKind, Reason};
use super::object::{Content, ObjectId};
use super::stat::Stat;
use super::text::escape;

/// A user and a group.
pub type Owner = (u32, u32);

/// A number that helps to tell where an entry came from, and is no part of its state. So all clues
/// are equal. It has its default value if it is not known.
#[derive(Clone, Copy, Debug, Default, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Clue<Number = u64>(pub Number);

impl<Number: Default + PartialEq> Clue<Number> {
    fn is_unknown(&self) -> bool {
        self.0 == Number::default()
    }
}

impl Clue {
    pub fn known(self) -> Option<u64> {
        (self.0 != 0).then_some(self.0)
    }
}

impl<Number> PartialEq for Clue<Number> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The state of one path: absent, recorded, or there but skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Entry {
    #[default]
    Absent,
    File {
        id: ObjectId,
        size: u64,
        mode: u16,
        owner: Owner,
        #[serde(default, skip_serializing_if = "Attributes::is_empty")]
        attributes: Attributes,
        #[serde(default, skip_serializing_if = "Clue::is_unknown")]
        identity: Clue,
        /// How many more names (hard links) the inode with that identity had.
        #[serde(default, skip_serializing_if = "Clue::is_unknown")]
        aliases: Clue<u32>,
    },
    Link {
        /// Escaped, as paths are.
        target: Box<str>,
        owner: Owner,
        #[serde(default, skip_serializing_if = "Clue::is_unknown")]
        identity: Clue,
    },
    Folder {
        mode: u16,
        owner: Owner,
        #[serde(default, skip_serializing_if = "Attributes::is_empty")]
        attributes: Attributes,
        #[serde(default, skip_serializing_if = "Clue::is_unknown")]
        identity: Clue,
    },
    /// Something is there, but its content is not stored.
    Skipped {
        why: SkipReason,
        folder: bool,
        /// Follows the entry through a rename. Zero if it was never looked at.
        identity: u64,
        /// Differs when the entry has changed. Zero if its changes are not followed.
        stamp: u64,
        /// Of a file.
        #[serde(default, skip_serializing_if = "Clue::is_unknown")]
        size: Clue<Option<u64>>,
    },
}

/// Why an entry is not recorded. The numbers are stored in baselines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SkipReason {
    Ignored = 0,
    Excluded = 1,
    TooLarge = 2,
    Unreadable = 3,
    Special = 4,
    Git = 5,
    Store = 6,
    /// Only of a path that a call has named.
    Outside = 7,
    /// A folder that the first snapshot has not reached yet.
    Unseen = 8,
    /// Its content is only in the cloud.
    Placeholder = 9,
}

impl SkipReason {
    /// In the order of their numbers.
    pub const ALL: [Self; 10] = [
        Self::Ignored,
        Self::Excluded,
        Self::TooLarge,
        Self::Unreadable,
        Self::Special,
        Self::Git,
        Self::Store,
        Self::Outside,
        Self::Unseen,
        Self::Placeholder,
    ];

    pub fn reason(self) -> Reason {
        let (kind, text) = match self {
            Self::Ignored => (PathNoteKind::Ignored, "ignored"),
            Self::Excluded => (PathNoteKind::Excluded, "excluded by the settings"),
            Self::TooLarge => (PathNoteKind::TooLarge, "over the size limit"),
            Self::Unreadable => (PathNoteKind::Unreadable, "could not be read"),
            Self::Special => (PathNoteKind::Special, "not a file, folder or link"),
            Self::Git => (PathNoteKind::Git, "git's own data"),
            Self::Store => (PathNoteKind::Store, "turnback's own store"),
            Self::Outside => (PathNoteKind::Outside, "outside the workspace"),
            Self::Unseen => (PathNoteKind::CaptureFailed, "not recorded yet"),
            Self::Placeholder => (PathNoteKind::Unreadable, "not downloaded from the cloud"),
        };
        Reason::new(kind, text)
    }
}

impl Entry {
    pub fn file(content: Content, mode: u16, owner: Owner) -> Self {
        Self::File {
            id: content.id,
            size: content.size,
            mode,
            owner,
            attributes: Attributes::default(),
            identity: Clue::default(),
            aliases: Clue::default(),
        }
    }

    pub fn folder(mode: u16, owner: Owner) -> Self {
        Self::Folder {
            mode,
            owner,
            attributes: Attributes::default(),
            identity: Clue::default(),
        }
    }

    /// A file as it is on the disk. `attributes` are all that it has.
    pub fn found_file(content: Content, stat: &Stat, attributes: &Attributes) -> Self {
        let entry = Self::file(content, stat.mode, stat.owner()).with_clues(stat);
        entry.with_attributes(attributes.only_recorded())
    }

    pub fn found_folder(stat: &Stat, attributes: &Attributes) -> Self {
        let entry = Self::folder(stat.mode, stat.owner()).with_clues(stat);
        entry.with_attributes(attributes.only_recorded())
    }

    pub fn found_link(target: &[u8], stat: &Stat) -> Self {
        Self::Link {
            target: escape(target).into(),
            owner: stat.owner(),
            identity: Clue(fit_json(stat.identity())),
        }
    }

    pub fn with_clues(mut self, stat: &Stat) -> Self {
        match &mut self {
            Self::File { identity, .. }
            | Self::Link { identity, .. }
            | Self::Folder { identity, .. } => identity.0 = fit_json(stat.identity()),
            Self::Skipped { size, .. } if stat.is_file() => size.0 = Some(stat.size),
            _ => {}
        }
        self.with_aliases(stat.aliases())
    }

    /// Only a file takes them.
    pub fn with_aliases(mut self, count: u32) -> Self {
        if let Self::File { aliases, .. } = &mut self {
            aliases.0 = count;
        }
        self
    }

    /// Takes over the count of `version`'s other names, if that version lay in the same inode.
    pub fn with_aliases_of(self, version: &Self) -> Self {
        let is_same_inode = self.identity() == version.identity();
        self.with_aliases(if is_same_inode { version.aliases() } else { 0 })
    }

    /// How many other names a file had. It is zero if that is not known.
    pub fn aliases(&self) -> u32 {
        match self {
            Self::File { aliases, .. } => aliases.0,
            _ => 0,
        }
    }

    /// For a file or folder that is to take the place of `other`.
    pub fn with_identity_of(mut self, other: &Self) -> Self {
        if let Self::File { identity, .. } | Self::Folder { identity, .. } = &mut self {
            identity.0 = other.identity().unwrap_or_default();
        }
        self
    }

    /// Only a skipped entry takes it.
    pub fn with_stamp(mut self, new: u64) -> Self {
        if let Self::Skipped { stamp, .. } = &mut self {
            *stamp = new;
        }
        self
    }

    /// Only a file or a folder takes them.
    pub fn with_attributes(mut self, new: Attributes) -> Self {
        if let Self::File { attributes, .. } | Self::Folder { attributes, .. } = &mut self {
            *attributes = new;
        }
        self
    }

    /// With `follow_changes`, a later change to the entry makes it differ from this one.
    pub fn skipped(why: SkipReason, stat: &Stat, follow_changes: bool) -> Self {
        let stamp = if why == SkipReason::Git {
            // Git writes there all the time, but only a tool gives it another mode or owner.
            fit_json(combine([
                stat.mode.into(),
                stat.uid.into(),
                stat.gid.into(),
            ]))
        } else if why == SkipReason::Placeholder {
            // The program that syncs it moves its ctime at will.
            fit_json(combine([stat.size, stat.mtime.bits()]))
        } else if follow_changes {
            fit_json(stat.fingerprint())
        } else {
            0
        };
        let entry = Self::Skipped {
            why,
            folder: stat.is_folder(),
            identity: fit_json(stat.identity()),
            stamp,
            size: Clue::default(),
        };
        entry.with_clues(stat)
    }

    /// Something that may be there, and of which nothing else is known.
    pub const fn unknown(why: SkipReason) -> Self {
        Self::Skipped {
            why,
            folder: true,
            identity: 0,
            stamp: 0,
            size: Clue(None),
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Whether it is a recorded folder.
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether it is a folder, recorded or not.
    pub fn is_any_folder(&self) -> bool {
        matches!(
            self,
            Self::Folder { .. } | Self::Skipped { folder: true, .. }
        )
    }

    /// Whether it is a recorded file.
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File { .. })
    }

    pub fn is_file_or_link(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Link { .. })
    }

    pub fn is_recorded(&self) -> bool {
        self.is_file_or_link() || self.is_folder()
    }

    pub fn why_skipped(&self) -> Option<SkipReason> {
        match self {
            Self::Skipped { why, .. } => Some(*why),
            _ => None,
        }
    }

    pub fn is_skipped(&self) -> bool {
        self.why_skipped().is_some()
    }

    /// Whether it is ignored, in a folder so crowded that its changes are not followed.
    pub fn is_unfollowed(&self) -> bool {
        matches!(
            self,
            Self::Skipped {
                why: SkipReason::Ignored,
                stamp: 0,
                identity: 1..,
                ..
            }
        )
    }

    /// Follows the entry through a rename. `None` if it is not known.
    pub fn identity(&self) -> Option<u64> {
        match self {
            Self::Absent => None,
            Self::File { identity, .. }
            | Self::Link { identity, .. }
            | Self::Folder { identity, .. } => identity.known(),
            Self::Skipped { identity, .. } => Clue(*identity).known(),
        }
    }

    /// Whether `stat` shows another inode than this entry's. Where inodes have no birth time, their
    /// numbers may change by themselves, and tell nothing.
    pub fn is_replaced_by(&self, stat: &Stat) -> bool {
        stat.born.is_some() && !self.lies_in(stat)
    }

    /// Whether `stat` shows this entry's inode.
    pub fn lies_in(&self, stat: &Stat) -> bool {
        self.identity() == Some(fit_json(stat.identity()))
    }

    /// Whether `stat` shows another inode, or a file that has gained or lost a name.
    pub fn has_outdated_clues(&self, stat: &Stat) -> bool {
        self.is_replaced_by(stat) || (self.is_file() && self.aliases() != stat.aliases())
    }

    /// The size of a file, recorded or not.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            Self::Skipped { size, .. } => size.0,
            _ => None,
        }
    }

    /// Of a skipped entry whose changes are followed.
    pub fn stamp(&self) -> Option<u64> {
        match self {
            Self::Skipped { stamp, .. } => Clue(*stamp).known(),
            _ => None,
        }
    }

    pub fn attributes(&self) -> &Attributes {
        match self {
            Self::File { attributes, .. } | Self::Folder { attributes, .. } => attributes,
            _ => Attributes::NONE,
        }
    }

    pub fn content(&self) -> Option<Content> {
        match *self {
            Self::File { id, size, .. } => Some(Content { id, size }),
            _ => None,
        }
    }

    /// The permissions of a recorded file or folder.
    pub fn mode(&self) -> Option<u16> {
        match self {
            Self::File { mode, .. } | Self::Folder { mode, .. } => Some(*mode),
            _ => None,
        }
    }

    pub fn owner(&self) -> Option<Owner> {
        match self {
            Self::File { owner, .. } | Self::Link { owner, .. } | Self::Folder { owner, .. } => {
                Some(*owner)
            }
            _ => None,
        }
    }

    /// Whether the two are equal, leaving aside the owner and the attributes. These cannot always be
    /// restored, and other programs set attributes unasked.
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { .. }, Self::File { .. }) | (Self::Folder { .. }, Self::Folder { .. }) => {
                self.content() == other.content() && self.mode() == other.mode()
            }
            (
                Self::Link { target, .. },
                Self::Link {
                    target: other_target,
                    ..
                },
            ) => target == other_target,
            _ => self == other,
        }
    }

    /// The state of a path below this entry that has no entry of its own: unknown in a skipped
    /// folder, and absent anywhere else.
    pub fn unlisted_child(&self) -> Self {
        match self {
            Self::Skipped {
                why, folder: true, ..
            } => Self::unknown(*why),
            _ => Self::Absent,
        }
    }
}
