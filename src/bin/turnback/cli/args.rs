//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use turnback::{GitChoice, OnConflict};

use super::seq::{Seq, SeqRange};
use crate::agents::hosts::{self, Host};

/// Undo for coding agents: takes back whole turns, context and files.
#[derive(Parser)]
#[command(name = "turnback", version)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: CliCommand,
}

#[derive(Args)]
pub struct Global {
    /// Act as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    /// The workspace; by default the git worktree around the current folder
    #[arg(long, value_name = "DIR", global = true)]
    pub root: Option<PathBuf>,
    /// The session, or the start of its id; by default `$TURNBACK_SESSION`, or `default` when
    /// recording, or else the one last active here
    #[arg(long, value_name = "ID", global = true, allow_hyphen_values = true)]
    pub session: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Run a command as one turn that can be undone
    Run {
        /// The turn's text; by default the command itself
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        message: Option<String>,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Take back the last turn, the turn SEQ and all later ones, or one file
    Undo(UndoArgs),
    /// Take back the newest undo, or bring back the files of the undone turn SEQ
    Redo {
        /// An undone turn's number in `turnback log`
        seq: Option<Seq>,
        #[command(flatten)]
        choices: RewindArgs,
    },
    /// Pick a turn, to see its diff or take it back
    Turns,
    /// List the turns, or the versions of a file in every session
    Log(LogArgs),
    /// Show what a turn, a call or a range of turns changed
    Diff {
        /// A number from `turnback log`, or FIRST..LAST; by default the last turn that changed a file
        #[arg(value_name = "SEQ")]
        range: Option<SeqRange>,
        /// Only count the lines
        #[arg(long)]
        stat: bool,
        /// Only these files or folders
        #[arg(last = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Take back one turn's or call's file changes, and keep later work
    #[command(override_usage = "turnback revert [OPTIONS] <SEQ|--after SEQ|--to-green> [PATH]...")]
    Revert(RevertArgs),
    /// Put files or folders back as they were; a folder loses what was added since
    Restore(RestoreArgs),
    /// Say whether you are protected, and where the session stands
    Status,
    /// Also cover .env, ignored data, a deleted .git and files outside the project
    Protect(ProtectArgs),
    /// Open the timeline page
    Ui {
        /// The port on 127.0.0.1; by default any free one
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
    },
    /// List unfinished sessions, or print one's summary for a fresh session
    Resume {
        /// The session to summarise and mark as finished
        id: Option<String>,
        /// Only mark it as finished
        #[arg(long, requires = "id")]
        dismiss: bool,
    },
    /// Set turnback up in your agents
    Install(InstallArgs),
    /// Take turnback out of your agents
    Uninstall(InstallArgs),
    /// List the stored sessions, or remove one
    Sessions {
        #[command(subcommand)]
        action: Option<SessionsAction>,
    },
    /// Remove old sessions until the limits on age and size are met
    Gc(GcArgs),
    /// Try undo on this machine, verify the sessions here, and say which agents are set up
    Doctor {
        /// Verify every workspace's sessions
        #[arg(long)]
        all: bool,
        /// Back up, mend what can be mended, and verify again
        #[arg(long)]
        fix: bool,
    },
    /// Begin or end a turn
    #[command(subcommand)]
    Turn(TurnCommand),
    /// Begin or end a tool call
    #[command(subcommand)]
    Call(CallCommand),
    /// Stay resident and speak JSON-RPC on standard input and output
    Serve {
        /// The agent whose plugin is asking
        #[arg(long, hide = true, value_parser = host())]
        host: Option<&'static Host>,
    },
    /// Handle one of an agent's hook events; `install` sets this up
    #[command(hide = true)]
    Hook {
        /// The agent
        #[arg(value_parser = host())]
        host: &'static Host,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Helper,
    /// Cut undone turns from an agent's conversation, and send it the prompt on standard input
    #[command(hide = true)]
    Cut {
        #[arg(value_parser = host())]
        host: &'static Host,
        conversation: String,
    },
}

#[derive(Subcommand)]
pub enum TurnCommand {
    /// Begin a turn with a user message
    Begin {
        /// The message
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The host's id for the message; repeating one returns the same turn
        #[arg(long, value_name = "HOST_ID")]
        id: Option<String>,
    },
    /// End the turn, and close its open calls
    End,
}

#[derive(Subcommand)]
pub enum CallCommand {
    /// Record the workspace before a tool runs
    Begin(CallBeginArgs),
    /// Record what the tool changed
    End(CallEndArgs),
}

#[derive(Subcommand)]
pub enum SessionsAction {
    /// Delete a session's store for good
    #[command(visible_alias = "rm")]
    Remove {
        /// The session's id or the start of it, or its store's folder
        id: String,
    },
}

#[derive(Args, Default)]
pub struct LogArgs {
    /// List the versions of this file or folder
    #[arg(conflicts_with_all = ["events", "calls", "search"])]
    pub path: Option<PathBuf>,
    /// List the turns of every session here
    #[arg(long)]
    pub all: bool,
    /// Only the turns whose prompts hold these words, in every session here
    #[arg(long, value_name = "WORDS")]
    pub search: Option<String>,
    /// List each turn's calls too
    #[arg(long)]
    pub calls: bool,
    /// Print every event as a line of JSON
    #[arg(long, conflicts_with_all = ["calls", "all", "search"])]
    pub events: bool,
}

#[derive(Args)]
pub struct UndoArgs {
    /// A turn's number in `turnback log`, or a file whose last change by the agent to take back
    #[arg(value_name = "SEQ|FILE")]
    pub seq: Option<OsString>,
    #[command(flatten)]
    pub choices: RewindArgs,
    /// What to do about commits, branches, staging and the like
    #[arg(long, value_name = "CHOICE")]
    pub git: Option<GitArg>,
    /// Return this file or folder too, whoever changed it; straight after an undo, complete that
    #[arg(long, value_name = "PATH", conflicts_with = "keep_files")]
    pub also: Vec<PathBuf>,
    /// Rewind the context alone
    #[arg(long)]
    pub keep_files: bool,
    /// Take back the files alone
    #[arg(long, conflicts_with = "keep_files")]
    pub keep_context: bool,
    /// Let the turns' background jobs run on
    #[arg(long)]
    pub keep_jobs: bool,
}

#[derive(Args)]
pub struct RevertArgs {
    /// A number from `turnback log`, unless an option chooses; then only these files or folders
    #[arg(value_name = "SEQ PATH", required_unless_present_any = ["to_green", "after"])]
    pub words: Vec<OsString>,
    /// Take back the agent's changes since the tests last passed
    #[arg(long)]
    pub to_green: bool,
    /// Take back the agent's changes since this turn or call
    #[arg(long, value_name = "SEQ", conflicts_with = "to_green")]
    pub after: Option<Seq>,
    /// What to do about commits, branches, staging and the like
    #[arg(long, value_name = "CHOICE")]
    pub git: Option<GitArg>,
    #[command(flatten)]
    pub choices: RewindArgs,
}

#[derive(Args)]
pub struct RestoreArgs {
    /// The files or folders
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The version just before this event; `turnback log PATH` lists them
    #[arg(long, value_name = "SEQ")]
    pub before: Seq,
    /// Print the version, and change nothing
    #[arg(long, conflicts_with = "RewindArgs")]
    pub stdout: bool,
    #[command(flatten)]
    pub choices: RewindArgs,
}

#[derive(Args)]
pub struct GcArgs {
    /// Only say what would be removed
    #[arg(long)]
    pub dry_run: bool,
    /// Keep sessions for this long after their last use [default: 30]
    #[arg(long, value_name = "DAYS")]
    pub keep_days: Option<u64>,
    /// The budget for all sessions together [default: 10 GiB]
    #[arg(long, value_name = "BYTES")]
    pub max_store_bytes: Option<u64>,
}

#[derive(Args)]
pub struct CallBeginArgs {
    /// Unique among the open calls
    pub id: String,
    /// The tool's name
    #[arg(long)]
    pub tool: Option<String>,
    /// The tool's arguments
    #[arg(long, value_name = "JSON")]
    pub arguments: Option<turnback::Json>,
    /// A file or folder that the call may change; other changes are then the person's
    #[arg(long = "path", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The call changes nothing
    #[arg(long, conflicts_with = "paths")]
    pub read_only: bool,
    /// The turn that the call belongs to; by default the newest
    #[arg(long, value_name = "SEQ")]
    pub turn: Option<u64>,
}

#[derive(Args)]
pub struct CallEndArgs {
    /// The id that the call began with
    pub id: String,
    /// The tool failed
    #[arg(long)]
    pub failed: bool,
    /// Nothing tells whether the tool succeeded
    #[arg(long, conflicts_with = "failed")]
    pub status_unknown: bool,
    /// A process that the call left running
    #[arg(long = "job-pid", value_name = "PID")]
    pub job_pids: Vec<u32>,
}

#[derive(Args)]
pub struct InstallArgs {
    /// The agent; by default each one that is found
    #[arg(value_parser = host())]
    pub host: Option<&'static Host>,
    /// In this project's settings, not your own
    #[arg(long)]
    pub project: bool,
    /// Only show what would be written
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct RewindArgs {
    /// Only say what would happen
    #[arg(long)]
    pub dry_run: bool,
    /// What to do where later changes cannot be merged [default: fail]
    #[arg(long, value_name = "CHOICE")]
    pub on_conflict: Option<ConflictArg>,
    /// Leave this file or folder as it is
    #[arg(long, value_name = "PATH")]
    pub keep: Vec<PathBuf>,
    /// Go ahead although another process has a call open
    #[arg(long)]
    pub force: bool,
    /// Do exactly what the preview with this token showed, or nothing
    #[arg(long, value_name = "TOKEN")]
    pub plan: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ConflictArg {
    /// Change nothing at all
    Fail,
    /// Leave those paths, and do the rest
    Keep,
    /// Replace them, having stored what they hold
    Overwrite,
    /// Write conflict markers where lines clash, leave the others, and do the rest
    Markers,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GitArg {
    /// Take back the files alone
    Keep,
    /// Return git to its earlier state too
    Undo,
}

impl From<GitArg> for GitChoice {
    fn from(choice: GitArg) -> Self {
        match choice {
            GitArg::Keep => Self::Keep,
            GitArg::Undo => Self::Undo,
        }
    }
}

impl From<ConflictArg> for OnConflict {
    fn from(choice: ConflictArg) -> Self {
        match choice {
            ConflictArg::Fail => Self::Fail,
            ConflictArg::Keep => Self::Keep,
            ConflictArg::Overwrite => Self::Overwrite,
            ConflictArg::Markers => Self::Markers,
        }
    }
}

impl CliCommand {
    /// The session that a number among its arguments names.
    pub fn session(&self) -> Option<String> {
        let seq = match self {
            Self::Undo(args) => Seq::in_word(args.seq.as_ref()?),
            Self::Redo { seq, .. } => seq.clone(),
            Self::Diff { range, .. } => Some(range.clone()?.first),
            Self::Revert(args) if args.to_green || args.after.is_some() => args.after.clone(),
            Self::Revert(args) => Seq::in_word(args.words.first()?),
            Self::Restore(args) => Some(args.before.clone()),
            _ => None,
        };
        seq?.session
    }
}

fn host() -> impl TypedValueParser<Value = &'static Host> {
    let names = hosts::ALL
        .iter()
        .map(|host| PossibleValue::new(host.name).help(host.title));
    PossibleValuesParser::new(names).try_map(|name| hosts::named(&name).ok_or("no such agent"))
}

/// Exits as clap does for a mistake that it finds itself.
pub fn usage_error(message: &str) -> ! {
    Cli::command()
        .error(clap::error::ErrorKind::InvalidValue, message)
        .exit()
}

#[derive(Args, Default)]
pub struct ProtectArgs {
    /// Go back to the default scope
    #[arg(long, conflicts_with_all = ["budget", "cap"])]
    pub off: bool,
    /// How much of a workspace's ignored and large files to record; at first 1GiB
    #[arg(long, value_name = "SIZE")]
    pub budget: Option<bytesize::ByteSize>,
    /// How much to save before one call; at first 2GiB
    #[arg(long, value_name = "SIZE")]
    pub cap: Option<bytesize::ByteSize>,
}
