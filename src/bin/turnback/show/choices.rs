//! The words for the choices that settle conflicts, as they are typed and as they are explained.

use turnback::{ConflictChoices, GitChoice, OnConflict};

/// One answer to conflicts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Git(GitChoice),
    OnConflict(OnConflict),
}

/// How one choice is written.
pub struct Wording {
    pub choice: Choice,
    pub in_shell: &'static str,
    pub in_agent: &'static str,
    pub effect: &'static str,
}

pub const GIT_UNDO: Wording = Wording {
    choice: Choice::Git(GitChoice::Undo),
    in_shell: "--git undo",
    in_agent: "git-undo",
    effect: "take back the files, and return git to how it was",
};

/// Every choice, in the order in which they are offered.
pub const ALL: &[Wording] = &[
    GIT_UNDO,
    Wording {
        choice: Choice::Git(GitChoice::Keep),
        in_shell: "--git keep",
        in_agent: "git-keep",
        effect: "take back the files alone; git then shows them as changes",
    },
    Wording {
        choice: Choice::OnConflict(OnConflict::Keep),
        in_shell: "--on-conflict keep",
        in_agent: "keep",
        effect: "leave those paths as they are, and do the rest",
    },
    Wording {
        choice: Choice::OnConflict(OnConflict::Markers),
        in_shell: "--on-conflict markers",
        in_agent: "markers",
        effect: "the same, but write conflict markers where lines clash",
    },
    Wording {
        choice: Choice::OnConflict(OnConflict::Overwrite),
        in_shell: "--on-conflict overwrite",
        in_agent: "overwrite",
        effect: "replace them; what they hold now is stored first",
    },
];

impl Choice {
    /// Whether the two answer the same question, so that a command can take only one of them.
    pub fn excludes(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    pub fn in_agent(self) -> &'static str {
        let wording = ALL.iter().find(|wording| wording.choice == self);
        wording.map_or("", |wording| wording.in_agent)
    }
}

/// The choices that an outcome offers.
pub fn offered(choices: &ConflictChoices) -> impl Iterator<Item = &'static Wording> {
    ALL.iter().filter(|wording| match wording.choice {
        Choice::Git(choice) => choices.git.contains(&choice),
        Choice::OnConflict(choice) => choices.on_conflict.contains(&choice),
    })
}
