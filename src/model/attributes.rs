//! The extended attributes of a file or folder. On Linux these hold its access lists too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Setting this one also sets the permission bits.
pub const ACCESS_LIST: &str = "system.posix_acl_access";
/// What a folder's new entries inherit.
const DEFAULT_ACCESS_LIST: &str = "system.posix_acl_default";
const FINDER_TAGS: &str = "com.apple.metadata:_kMDItemUserTags";

/// Each name with its value in Base64. Nearly all entries have none, which takes no memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(Option<Arc<BTreeMap<String, String>>>);

impl Attributes {
    pub const NONE: &Self = &Self(None);

    fn from_map(map: BTreeMap<String, String>) -> Self {
        Self((!map.is_empty()).then(|| Arc::new(map)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|map| map.keys()).map(String::as_str)
    }

    fn text(&self, name: &str) -> Option<&String> {
        self.0.as_ref()?.get(name)
    }

    pub fn value(&self, name: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.text(name)?).ok()
    }

    /// Whether an attribute is part of an entry's recorded state. The others are the system's own,
    /// such as security labels.
    pub fn is_recorded(name: &str) -> bool {
        matches!(name, ACCESS_LIST | DEFAULT_ACCESS_LIST | FINDER_TAGS) || name.starts_with("user.")
    }

    pub fn only_recorded(&self) -> Self {
        let names = self.names().filter(|name| Self::is_recorded(name));
        names
            .filter_map(|name| Some((name.to_owned(), self.value(name)?)))
            .collect()
    }

    /// Carries the step from `base` to `target` over to `current`, one attribute at a time. One
    /// that has changed since `base` stays as it is now.
    pub fn merge(base: &Self, current: &Self, target: &Self) -> Self {
        let names: BTreeSet<&str> = current.names().chain(target.names()).collect();
        let mut merged = BTreeMap::new();
        for name in names {
            let is_untouched = current.text(name) == base.text(name);
            let side = if is_untouched { target } else { current };
            merged.extend(side.text(name).map(|text| (name.to_owned(), text.clone())));
        }
        Self::from_map(merged)
    }

    /// The form in a baseline. It is empty if there are no attributes.
    pub fn to_json(&self) -> Vec<u8> {
        let json = self.0.as_deref().map(serde_json::to_vec);
        json.and_then(Result::ok).unwrap_or_default()
    }
}

impl FromIterator<(String, Vec<u8>)> for Attributes {
    fn from_iter<Pairs: IntoIterator<Item = (String, Vec<u8>)>>(pairs: Pairs) -> Self {
        let encode = |(name, value)| (name, BASE64_STANDARD.encode(value));
        Self::from_map(pairs.into_iter().map(encode).collect())
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().flat_map(|map| map.iter()))
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(input).map(Self::from_map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(pairs: &[(&str, u8)]) -> Attributes {
        let pairs = pairs.iter();
        pairs
            .map(|&(name, value)| (name.to_owned(), vec![value]))
            .collect()
    }

    #[test]
    fn a_merge_keeps_what_has_changed_since() {
        let target = of(&[("dropped", 1), ("both", 1)]);
        let base = of(&[("added", 1), ("both", 2)]);
        let current = of(&[("added", 1), ("both", 3), ("mine", 1)]);
        assert_eq!(
            Attributes::merge(&base, &current, &target),
            of(&[("dropped", 1), ("both", 3), ("mine", 1)])
        );
    }
}
