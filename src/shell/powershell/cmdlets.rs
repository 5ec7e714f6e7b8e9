//! Which program in the table each cmdlet is like, and how its arguments are bound to parameters.

use super::value::Value;
use crate::shell::arguments::lists;

/// What a cmdlet does.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// What this program does, which writes nothing whatever its arguments.
    Reads(&'static str),
    /// It lists files, which a later command may be given.
    Lists,
    /// It runs its script blocks. Any other argument names a method.
    RunsBlocks,
    /// What this program does to its paths.
    Like(&'static str),
    /// What this program does to its paths and its destination.
    Transfers(&'static str),
    Renames,
    Creates,
}

pub struct Cmdlet {
    /// With its aliases, in lower case.
    names: &'static str,
    pub action: Action,
    /// The parameters that need no name, in order.
    positional: &'static str,
}

const fn cmdlet(names: &'static str, action: Action, positional: &'static str) -> Cmdlet {
    Cmdlet {
        names,
        action,
        positional,
    }
}

/// `sort` is left to the table of programs, since outside Windows it is no alias.
#[rustfmt::skip]
static CMDLETS: &[Cmdlet] = &[
    cmdlet("get-childitem gci ls dir get-item gi", Action::Lists, "path filter"),
    cmdlet("get-content gc cat type out-string out-host oh", Action::Reads("cat"), ""),
    cmdlet("select-string sls select-object select where-object where ? sort-object \
            measure-object measure group-object group compare-object compare diff get-unique gu \
            format-table ft format-list fl format-wide fw format-hex fhx get-member gm out-null \
            convertfrom-json convertto-json convertfrom-csv convertto-csv import-csv ipcsv \
            get-filehash findstr", Action::Reads("grep"), ""),
    cmdlet("write-output write echo write-host write-error write-warning write-verbose",
        Action::Reads("echo"), ""),
    cmdlet("test-path resolve-path rvpa split-path join-path convert-path get-location gl pwd \
            get-itemproperty gp get-acl get-command gcm get-date get-process gps ps start-sleep \
            sleep", Action::Reads("ls"), ""),
    cmdlet("foreach-object foreach %", Action::RunsBlocks, ""),
    cmdlet("set-location sl cd chdir", Action::Like("cd"), "path"),
    cmdlet("push-location pushd", Action::Like("pushd"), "path"),
    cmdlet("pop-location popd", Action::Like("popd"), ""),
    cmdlet("mkdir md", Action::Like("mkdir"), "path"),
    cmdlet("remove-item ri rm rmdir rd del erase", Action::Like("rm"), "path"),
    cmdlet("set-content sc add-content ac clear-content clc", Action::Like("tee"), "path value"),
    cmdlet("out-file tee-object tee export-csv epcsv", Action::Like("tee"), "path encoding"),
    cmdlet("copy-item cpi cp copy", Action::Transfers("cp"), "path destination"),
    cmdlet("move-item mi mv move", Action::Transfers("mv"), "path destination"),
    cmdlet("rename-item rni ren", Action::Renames, "path newname"),
    cmdlet("new-item ni", Action::Creates, "path"),
];

/// The parameters that take a value, and those that take none. A shortened name stands for the
/// first that starts so. The cmdlets agree on which is which, so they share the lists.
const WITH_VALUES: &str = "path literalpath destination newname name value itemtype filter \
    include exclude encoding depth delimiter inputobject width erroraction warningaction";
const SWITCHES: &str = "recurse force append nonewline noclobber notypeinformation passthru \
    confirm whatif verbose container file directory hidden";
const ALIASES: [(&str, &str); 9] = [
    ("filepath", "path"),
    ("lp", "literalpath"),
    ("pspath", "literalpath"),
    ("type", "itemtype"),
    ("target", "value"),
    ("ea", "erroraction"),
    ("wa", "warningaction"),
    ("wi", "whatif"),
    ("cf", "confirm"),
];

pub fn find(name: &str) -> Option<&'static Cmdlet> {
    CMDLETS.iter().find(|cmdlet| lists(cmdlet.names, name))
}

/// An argument of a command.
pub enum Argument {
    /// `-Name`, or `-Name:value`. After a bare colon the list is empty, and the value comes next.
    Parameter(String, Option<Vec<Value>>),
    Values(Vec<Value>),
}

/// A cmdlet's arguments, by the full names of their parameters.
pub struct Bound {
    parameters: Vec<(&'static str, Vec<Value>)>,
    /// Whether each argument has found its parameter.
    pub is_whole: bool,
}

impl Cmdlet {
    pub fn bind(&self, arguments: Vec<Argument>) -> Bound {
        let mut bound = Bound {
            parameters: Vec::new(),
            is_whole: true,
        };
        let mut unnamed = Vec::new();
        let mut waiting = None;
        for argument in arguments {
            match argument {
                Argument::Values(values) => match waiting.take() {
                    Some(name) => bound.parameters.push((name, values)),
                    None => unnamed.push(values),
                },
                Argument::Parameter(given, values) => match self.full_name(&given) {
                    Some(name) if values.as_ref().map_or(!self.is_switch(name), Vec::is_empty) => {
                        waiting = Some(name);
                    }
                    Some(name) => bound.parameters.push((name, values.unwrap_or_default())),
                    None => bound.is_whole = false,
                },
            }
        }
        let mut unnamed = unnamed.into_iter();
        for name in self.positional.split_whitespace() {
            let is_given = bound.has(name) || (name == "path" && bound.has("literalpath"));
            if !is_given && let Some(values) = unnamed.next() {
                bound.parameters.push((name, values));
            }
        }
        // Several paths without commas are an error, but not where `rm` is the Unix program.
        for values in unnamed {
            bound.is_whole = false;
            bound.parameters.push(("path", values));
        }
        bound
    }

    fn is_switch(&self, name: &str) -> bool {
        lists(SWITCHES, name) || (name == "name" && self.action == Action::Lists)
    }

    fn full_name(&self, given: &str) -> Option<&'static str> {
        let given = given.to_lowercase();
        let alias = ALIASES.iter().find(|(alias, _)| *alias == given);
        let names = || WITH_VALUES.split(' ').chain(SWITCHES.split(' '));
        let fits = |name: &&str| match *name {
            // Each of these would hide a switch that starts the same.
            "filter" => given.len() > 1,
            "newname" => self.action == Action::Renames,
            _ => true,
        };
        let mut longer = names().filter(fits).filter(|name| name.starts_with(&given));
        alias.map(|(_, name)| *name).or_else(|| longer.next())
    }
}

impl Bound {
    pub fn has(&self, name: &str) -> bool {
        self.parameters.iter().any(|(own, _)| *own == name)
    }

    /// The values of the parameters that `names` lists.
    pub fn values(&self, names: &str) -> Vec<Value> {
        let given = self.parameters.iter().filter(|(own, _)| lists(names, own));
        given.flat_map(|(_, values)| values.clone()).collect()
    }
}
