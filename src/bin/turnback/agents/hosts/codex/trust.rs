//! Telling whether Codex trusts turnback's hooks. It skips a hook that it does not trust.
//!
//! Trusting a hook in `/hooks` adds a table to the person's `config.toml`:
//! `[hooks.state."FILE:event:GROUP:POSITION"]`, with the `trusted_hash` of its definition.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

/// Codex waits no longer than this for a hook of these events, and hashes the shorter time.
const SHORT_EVENTS: [&str; 2] = ["interrupt", "session_end"];
const SHORT_SECONDS: u64 = 3;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    hooks: HookConfig,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookConfig {
    state: HashMap<String, HookState>,
}

#[derive(Deserialize)]
struct HookState {
    enabled: Option<bool>,
    trusted_hash: Option<String>,
}

/// Says why Codex skips some of turnback's hooks in `file`. Returns `None` if it runs them all, or
/// if that cannot be told.
pub fn why_skipped(file: &Path) -> Option<String> {
    let config: Config =
        match std::fs::read_to_string(super::own_folder().ok()?.join("config.toml")) {
            Ok(text) => toml::from_str(&text).ok()?,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Config::default(),
            Err(_) => return None,
        };
    let settings: Value = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
    let problem = |hook: OwnHook| {
        let mut states = config.hooks.state.iter();
        let found = states.find(|(key, _)| hook.has_key(key, file));
        let state = found.map(|(_, state)| state);
        match state.and_then(|state| state.trusted_hash.as_ref()) {
            _ if state.is_some_and(|state| state.enabled == Some(false)) => {
                Some(("some are turned off", "turn them on"))
            }
            None => Some(("it does not trust them yet", "trust them")),
            Some(trusted) if hook.hash().is_some_and(|hash| hash != *trusted) => {
                Some(("they have changed since you trusted them", "trust them"))
            }
            Some(_) => None,
        }
    };
    let (cause, remedy) = own_hooks(&settings).into_iter().find_map(problem)?;
    Some(format!(
        "Codex skips turnback's hooks, because {cause}; start it, open /hooks, and {remedy}"
    ))
}

/// One of turnback's hooks in a settings file.
struct OwnHook<'a> {
    /// In snake case.
    event: String,
    /// The end of its key, after the file.
    place: String,
    group: &'a Value,
    definition: &'a Value,
}

fn own_hooks(settings: &Value) -> Vec<OwnHook<'_>> {
    let mut own = Vec::new();
    for (name, groups) in settings["hooks"].as_object().into_iter().flatten() {
        let event = snake_case(name);
        for (group_index, group) in numbered(groups) {
            for (index, definition) in numbered(&group["hooks"]) {
                let command = definition["command"].as_str().unwrap_or_default();
                if command.contains(" hook codex") {
                    own.push(OwnHook {
                        event: event.clone(),
                        place: format!(":{event}:{group_index}:{index}"),
                        group,
                        definition,
                    });
                }
            }
        }
    }
    own
}

fn numbered(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

impl OwnHook<'_> {
    /// Whether `key` is this hook's. Codex may know the file by another path, through a link.
    fn has_key(&self, key: &str, file: &Path) -> bool {
        let real = |path: &Path| dunce::canonicalize(path).ok();
        let named = key.strip_suffix(&self.place);
        named.is_some_and(|named| real(Path::new(named)) == real(file))
    }

    /// The SHA-256 of its definition, as JSON with sorted keys. Returns `None` if the person has
    /// added to what `install` wrote.
    fn hash(&self) -> Option<String> {
        if self.group.as_object()?.len() != 1 || self.definition.as_object()?.len() != 3 {
            return None;
        }
        let mut timeout = self.definition["timeout"].as_u64()?;
        if SHORT_EVENTS.contains(&self.event.as_str()) {
            timeout = timeout.min(SHORT_SECONDS);
        }
        let command = &self.definition["command"];
        let hook =
            json!({"async": false, "command": command, "timeout": timeout, "type": "command"});
        let identity = json!({"event_name": self.event, "hooks": [hook]});
        let mut hasher = gix::hash::hasher(gix::hash::Kind::Sha256);
        hasher.update(identity.to_string().as_bytes());
        Some(format!("sha256:{}", hasher.try_finalize().ok()?))
    }
}
