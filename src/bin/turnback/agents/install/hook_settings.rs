//! Adding turnback's hooks to a JSON settings file, and taking them out, with all else left as it
//! was.
//!
//! The usual layout is `{"hooks": {EVENT: [GROUP…]}}`, where a group is
//! `{"matcher": …, "hooks": [HOOK…]}` and a hook is `{"type": "command", "command": …}`. The flat
//! layout is `{"version": 1, "hooks": {EVENT: [HOOK…]}}`. There each hook counts as a group of one.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};

use super::hook_command::HookCommand;
use crate::agents::hosts::SettingsEdit;
use crate::agents::hosts::hooks::{Hooks, Moment, OnWindows, TIMEOUT_SECONDS};

const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_non_finite_numbers: false,
    allow_unary_plus_numbers: false,
};

/// The hooks that turnback sets up in one agent.
pub struct HookSettings {
    pub host: &'static str,
    /// The program that last set the file up, which may have had any name.
    pub earlier_binary: Option<PathBuf>,
    pub hooks: &'static Hooks,
    /// The settings are a project's, and not the person's own.
    pub is_of_project: bool,
}

impl HookSettings {
    /// Returns the new text of the settings file. The error says what is wrong with the old one.
    pub fn edit(&self, edit: &SettingsEdit) -> Result<String, String> {
        let root = CstRootNode::parse(edit.text, &JSON_WITH_COMMENTS)
            .map_err(|why| format!("it is not valid JSON ({why})"))?;
        if !edit.install && root.value().is_none() {
            return Ok(edit.text.into());
        }
        let settings = root
            .object_value_or_create()
            .ok_or("it does not hold a JSON object")?;
        let names = settings
            .properties()
            .into_iter()
            .filter_map(|field| field.decoded_name());
        if names.filter(|name| name == "hooks").count() > 1 {
            return Err("it has \"hooks\" twice".into());
        }
        if edit.install {
            self.add_all(&settings, edit.binary)?;
        } else {
            self.remove_all(&settings, edit.binary);
        }
        Ok(root.to_string())
    }

    /// The program that turnback's first hook in a settings file runs.
    pub fn program_in(&self, text: &str, binary: &str) -> Option<PathBuf> {
        let root = CstRootNode::parse(text, &JSON_WITH_COMMENTS).ok()?;
        let events = root.object_value()?.object_value("hooks")?.properties();
        let (_, hook) = events
            .iter()
            .find_map(|event| self.find_own(&event.array_value()?, binary))?;
        self.own_program(&hook, binary)
    }

    fn is_own(&self, hook: &CstNode, binary: &str) -> bool {
        self.own_program(hook, binary).is_some()
    }

    fn own_program(&self, hook: &CstNode, binary: &str) -> Option<PathBuf> {
        let mut binaries = vec![Path::new(binary)];
        binaries.extend(self.earlier_binary.as_deref());
        command_of(hook)?.own_program(self.host, &binaries)
    }

    fn add_all(&self, settings: &CstObject, binary: &str) -> Result<(), String> {
        if self.hooks.has_flat_settings && settings.get("version").is_none() {
            settings.append("version", 1.into());
        }
        let events = settings
            .object_value_or_create("hooks")
            .ok_or("its \"hooks\" is not an object")?;
        for &(event, moment) in self.hooks.events {
            let command =
                HookCommand::new(binary, self.host, self.hooks, moment, self.is_of_project)?;
            let groups = events
                .array_value_or_create(event)
                .ok_or(format!("its \"hooks\".\"{event}\" is not a list"))?;
            if self.find_own(&groups, binary).is_none() {
                groups.append(self.new_group(&command, event));
            }
            if let Some((group, hook)) = self.find_own(&groups, binary) {
                update_command(&hook, &command);
                self.update_timeout(&hook, event);
                if let Some(line) = command.for_powershell() {
                    set_field(&hook, "powershell", line.into());
                }
                self.spare_waits(&group, &hook, moment);
            }
        }
        Ok(())
    }

    /// Sets a hook's timeout, unless the person has chosen one.
    fn update_timeout(&self, hook: &CstNode, event: &str) {
        let old = &hook.to_serde_value().unwrap_or_default()["timeout"];
        if old.is_null() || *old == TIMEOUT_SECONDS {
            set_field(hook, "timeout", (self.hooks.timeout)(event).into());
        }
    }

    fn new_group(&self, command: &HookCommand, event: &str) -> CstInputValue {
        let mut fields = vec![("type".into(), "command".into())];
        fields.extend(fields_of(command));
        fields.push(("timeout".into(), (self.hooks.timeout)(event).into()));
        if cfg!(windows) && matches!(self.hooks.on_windows, OnWindows::PowerShellIfAsked) {
            fields.push(("shell".into(), "powershell".into()));
        }
        let hook = CstInputValue::Object(fields);
        if self.hooks.has_flat_settings {
            return hook;
        }
        CstInputValue::Object(vec![("hooks".into(), CstInputValue::Array(vec![hook]))])
    }

    fn hooks_of(&self, group: &CstNode) -> Vec<CstNode> {
        if self.hooks.has_flat_settings {
            return vec![group.clone()];
        }
        let hooks = group
            .as_object()
            .and_then(|group| group.array_value("hooks"));
        hooks.map(|hooks| hooks.elements()).unwrap_or_default()
    }

    /// turnback's hook among one event's groups, with the group that it is in.
    fn find_own(&self, groups: &CstArray, binary: &str) -> Option<(CstNode, CstNode)> {
        groups.elements().into_iter().find_map(|group| {
            let mut hooks = self.hooks_of(&group).into_iter();
            let own = hooks.find(|hook| self.is_own(hook, binary))?;
            Some((group, own))
        })
    }

    /// Adds the fields that keep the agent from waiting for a hook without need.
    fn spare_waits(&self, group: &CstNode, hook: &CstNode, moment: Moment) {
        if moment == Moment::AfterBatch {
            add_if_missing(hook, "async", true.into());
        }
        let unhooked = self.hooks.unhooked_tools;
        // A matcher holds for the whole group, and the person's hooks must go on seeing every tool.
        let is_alone = self.hooks_of(group).len() == 1;
        if moment.names_a_tool() && !unhooked.is_empty() && is_alone {
            // Some agents match a pattern against the whole name.
            let all_others = format!("^(?!({})$).*", unhooked.join("|"));
            let old = group.to_serde_value().unwrap_or_default();
            let is_persons = |old: &str| !old.starts_with(&format!("^(?!({}|", unhooked[0]));
            if !old["matcher"].as_str().is_some_and(is_persons) {
                set_field(group, "matcher", all_others.into());
            }
        }
    }

    /// Removes the hooks, and the containers that this empties.
    fn remove_all(&self, settings: &CstObject, binary: &str) {
        let Some(events) = settings.object_value("hooks") else {
            return;
        };
        let mut removed_any = false;
        for event in events.properties() {
            if let Some(groups) = event.array_value()
                && self.remove_from(&groups, binary)
            {
                removed_any = true;
                if is_bare(&groups) {
                    event.remove();
                }
            }
        }
        if removed_any
            && is_bare(&events)
            && let Some(field) = settings.get("hooks")
        {
            field.remove();
        }
    }

    /// Removes turnback's hooks from one event's groups. Returns whether there were any.
    fn remove_from(&self, groups: &CstArray, binary: &str) -> bool {
        let mut removed_any = false;
        for group in groups.elements() {
            let (own, others): (Vec<_>, Vec<_>) = self
                .hooks_of(&group)
                .into_iter()
                .partition(|hook| self.is_own(hook, binary));
            if own.is_empty() {
                continue;
            }
            removed_any = true;
            if others.is_empty() {
                group.remove();
            } else {
                own.into_iter().for_each(CstNode::remove);
            }
        }
        removed_any
    }
}

/// Gives an object a field with this value, in the place of any that it has.
fn set_field(object: &CstNode, name: &str, value: CstInputValue) {
    let field = object.as_object().and_then(|object| object.get(name));
    match field {
        Some(field) => field.set_value(value),
        None => add_if_missing(object, name, value),
    }
}

/// Gives an object a field, unless the person or an earlier `install` has set it.
fn add_if_missing(object: &CstNode, name: &str, value: CstInputValue) {
    if let Some(object) = object.as_object()
        && object.get(name).is_none()
    {
        object.append(name, value);
    }
}

fn command_of(hook: &CstNode) -> Option<HookCommand> {
    serde_json::from_value(hook.to_serde_value()?).ok()
}

fn fields_of(command: &HookCommand) -> Vec<(String, CstInputValue)> {
    let mut fields = vec![("command".into(), command.command.as_str().into())];
    if !command.args.is_empty() {
        let words = command.args.iter().map(|word| word.as_str().into());
        fields.push(("args".into(), CstInputValue::Array(words.collect())));
    }
    fields
}

fn update_command(hook: &CstNode, command: &HookCommand) {
    if command_of(hook).as_ref() == Some(command) {
        return;
    }
    let args = hook.as_object().and_then(|hook| hook.get("args"));
    if let Some(args) = args.filter(|_| command.args.is_empty()) {
        args.remove();
    }
    for (name, value) in fields_of(command) {
        set_field(hook, &name, value);
    }
}

/// Whether a container holds nothing, not even a comment.
fn is_bare(container: &impl ToString) -> bool {
    container
        .to_string()
        .chars()
        .all(|character| character.is_whitespace() || "[]{},".contains(character))
}
