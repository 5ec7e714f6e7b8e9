//! The columns of the table of programs.

use super::arguments::Arguments;

/// What is known of some programs, or of some of their subcommands.
#[derive(Clone, Copy)]
pub struct Program {
    /// With spaces between them.
    pub names: &'static str,
    /// With commas between them, as in `test, run test`. Empty in the program's own row.
    pub subcommands: &'static str,
    /// The options whose value is the next word. Subcommands use those of the program's own row.
    pub with_values: &'static str,
    /// The options that make a wrapper run its command in another folder.
    pub folder_options: &'static str,
    pub runs: Runs,
    pub effect: Effect,
    /// When the effect holds. Otherwise it may write anything, and a wrapper may use any of the
    /// command's words as a file.
    pub condition: Condition,
    pub access: Access,
    pub targets: Targets,
    /// Whether it passes on the end of its input as it is.
    pub keeps_the_end: bool,
    pub changes: Changes,
    /// Whether a daemon, a container or another user's process does its work.
    pub delegates: bool,
    /// Whether it may change git's data, although its words do not name git.
    pub writes_git: bool,
}

/// What a program changes in the project, where its [`Effect`] does not tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Changes {
    Unknown,
    /// Nothing but its [`Targets`].
    Targets,
    /// It makes its operands, or touches them.
    Creates,
    /// A build's usual outputs.
    Outputs,
    /// The same, and these manifests if it is given packages.
    Installs(&'static str),
    /// The formatting of its operands. If options are listed, it needs one of them to write.
    Formats(&'static str),
    /// The same, but it may change more than formatting.
    Fixes(&'static str),
    /// Files, which match git's index afterwards.
    ChecksOut,
    /// The same, but some may not match.
    Merges,
    /// The files that a patch names.
    Patches,
    /// What the shell script that it is given does.
    ShellScript,
    /// What the script in another language that it is given does.
    OtherScript,
    /// What a script in `package.json` does.
    PackageScript,
    /// What the scripts in `package.json` that its operands name do.
    PackageScripts,
    /// What the shell commands that are its operands do.
    Commands,
    /// What the command that it runs again at each save does. That is the value of one of these
    /// options, or else follows its own options.
    Watches(&'static str),
    /// What the rules of a makefile do.
    Recipes,
}

/// What else a program runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Runs {
    Nothing,
    /// It is a wrapper: the command follows its options and this many operands.
    Command(usize),
    /// A wrapper that does not wait for its command.
    Detached,
    /// The shell script in its first operand.
    Script,
    /// The file in its first operand, which it interprets.
    File,
    /// The command after its options, with more arguments from its input.
    ForEachInput,
    /// A command that starts at some later word, perhaps in a container.
    Somewhere,
}

/// What a program does to the workspace as a whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It writes no file.
    Reads,
    /// It often comes with a build, and writes no file but those that it names.
    Prepares,
    Tests,
    /// It builds or checks, and seldom changes sources.
    Builds,
    /// It may write anything.
    Writes,
}

/// What a program's arguments must be like.
#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    /// They give none of these options.
    Without(&'static str),
    /// They are all among these words.
    Only(&'static str),
    Check(fn(&Arguments) -> bool),
}

/// What a program may do to the files that its arguments name.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// It neither reads nor writes their content.
    None,
    Reads,
    /// It removes them or changes their metadata, and takes nothing out of them.
    Alters,
    /// It reads and writes them, and no others.
    Edits,
    /// The same, and it takes them whole.
    Copies,
    /// It packs or unpacks whole folders, and may write any file.
    Archives,
    /// It may read and write any file.
    Unknown,
}

/// How to find what a program overwrites or deletes, or how it bears on later commands' targets.
#[derive(Clone, Copy, PartialEq)]
pub enum Targets {
    None,
    Operands,
    /// Its operands, if it has one of these options.
    OperandsWith(&'static str),
    /// Its operands, unless it has one of these options.
    OperandsWithout(&'static str),
    /// The values of these options.
    ValuesOf(&'static str),
    /// Where the copies go.
    Copy,
    /// The same, and the sources.
    Move,
    Rsync,
    Sqlite,
    Find,
    Xargs,
    GitClean,
    GitStash,
    GitWorktree,
    /// Its operands, or else the folder that git runs in.
    GitPaths,
    EntersFolder,
    LeavesFolder,
    MakesFolders,
}

/// Starts a row, for programs that may do anything.
pub const fn row(names: &'static str) -> Program {
    Program {
        names,
        subcommands: "",
        with_values: "",
        folder_options: "",
        runs: Runs::Nothing,
        effect: Effect::Writes,
        condition: Condition::Always,
        access: Access::Unknown,
        targets: Targets::None,
        keeps_the_end: false,
        changes: Changes::Unknown,
        delegates: false,
        writes_git: false,
    }
}

/// Gives [`Program`] a method that sets each of these columns.
macro_rules! setters {
    ($($method:ident sets $column:ident: $type:ty,)*) => {
        impl Program {
            $(pub const fn $method(self, $column: $type) -> Self {
                Self { $column, ..self }
            })*
        }
    };
}

setters! {
    sub sets subcommands: &'static str,
    values sets with_values: &'static str,
    moves sets folder_options: &'static str,
    runs sets runs: Runs,
    does sets effect: Effect,
    when sets condition: Condition,
    files sets access: Access,
    targets sets targets: Targets,
    keeps_the_end sets keeps_the_end: bool,
    changes sets changes: Changes,
    delegates sets delegates: bool,
    writes_git sets writes_git: bool,
}
