//! A table of keys and values in the store.
//!
//! It is cut into pages after certain keys, so a small change makes one new page, and two tables
//! are compared by reading only the pages that they do not share.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_64;

use crate::error::Result;
use crate::model::bytes::{Fields, push_sized};
use crate::model::{Content, GitChange, ObjectId, escape};
use crate::store::Store;

/// A page has this many rows on average.
const PAGE_ROWS: u64 = 256;
/// Each object starts with this, so it is never taken for a workspace's file.
const MAGIC: &[u8] = b"tbtable\0";

type Rows = BTreeMap<String, String>;

/// A table that is not stored yet. Its rows must come in the same order each time.
#[derive(Default)]
pub struct Table {
    pages: Vec<Page>,
    page_is_open: bool,
}

enum Page {
    /// Its bytes, and their name once that has been asked for.
    New(Vec<u8>, OnceLock<Content>),
    /// Taken over from the earlier table, without being read.
    Stored(Content),
}

impl Page {
    fn name(&self) -> Content {
        match self {
            Self::New(bytes, name) => *name.get_or_init(|| Content::of(bytes)),
            Self::Stored(name) => *name,
        }
    }

    fn new_bytes(&self) -> &[u8] {
        match self {
            Self::New(bytes, _) => bytes,
            Self::Stored(_) => &[],
        }
    }
}

impl Table {
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        if !self.page_is_open {
            self.pages.push(Page::New(MAGIC.to_vec(), OnceLock::new()));
        }
        if let Some(Page::New(page, name)) = self.pages.last_mut() {
            name.take();
            push_sized(page, key);
            push_sized(page, value);
        }
        self.page_is_open = !xxh3_64(key).is_multiple_of(PAGE_ROWS);
    }

    /// Adds a long row on a page of its own, so that a change to it stores no other row again.
    pub fn push_alone(&mut self, key: &[u8], value: &[u8]) {
        self.page_is_open = false;
        self.push(key, value);
        self.page_is_open = false;
    }

    /// Adds a page of the table that this one will be compared with.
    pub fn push_stored(&mut self, page: Content) {
        self.pages.push(Page::Stored(page));
        self.page_is_open = false;
    }

    /// The object that lists the pages, and stands for the table.
    fn list(&self) -> Vec<u8> {
        let mut list = MAGIC.to_vec();
        for page in self.pages.iter().map(Page::name) {
            list.extend(page.id.0);
            list.extend(page.size.to_le_bytes());
        }
        list
    }

    pub fn name(&self) -> Content {
        Content::of(&self.list())
    }

    /// The rows whose keys pass `wanted`.
    pub fn rows(&self, wanted: impl Fn(&str) -> bool) -> Rows {
        let rows = self.pages.iter().flat_map(|page| rows_of(page.new_bytes()));
        rows.filter(|(key, _)| wanted(key)).collect()
    }

    /// Stores the table, and returns how it differs from the stored table `earlier`. Returns `None`
    /// if there is none, or it is lost.
    pub fn store(&self, store: &Store, earlier: Option<Content>) -> Result<Option<Vec<GitChange>>> {
        store.put(&self.list())?;
        let earlier_pages = earlier
            .map(|table| pages(store, table))
            .transpose()?
            .flatten();
        let mut is_comparable = earlier_pages.is_some();
        let mut unmatched: HashSet<Content> = earlier_pages.into_iter().flatten().collect();
        let mut new_rows = Rows::new();
        let mut new_pages = Vec::new();
        for page in &self.pages {
            if !unmatched.remove(&page.name())
                && let Page::New(page, _) = page
            {
                new_pages.push(&page[..]);
                new_rows.extend(rows_of(page).take_while(|_| is_comparable));
            }
        }
        store.put_all(&new_pages)?;
        let mut old_rows = Rows::new();
        for page in unmatched {
            match store.read(&page.id, page.size)? {
                Some(page) => old_rows.extend(rows_of(&page)),
                None => is_comparable = false,
            }
        }
        Ok(is_comparable.then(|| differences(old_rows, new_rows)))
    }
}

/// The pages of a stored table. Returns `None` if their list is lost.
pub fn pages(store: &Store, table: Content) -> Result<Option<Vec<Content>>> {
    let Some(list) = store.read(&table.id, table.size)? else {
        return Ok(None);
    };
    let mut fields = Fields(list.strip_prefix(MAGIC).unwrap_or_default());
    let next_page = || {
        Some(Content {
            id: ObjectId(fields.array()?),
            size: fields.u64()?,
        })
    };
    Ok(Some(std::iter::from_fn(next_page).collect()))
}

pub fn rows_of(page: &[u8]) -> impl Iterator<Item = (String, String)> {
    let mut fields = Fields(page.strip_prefix(MAGIC).unwrap_or_default());
    std::iter::from_fn(move || {
        Some((
            escape(fields.sized()?).into(),
            escape(fields.sized()?).into(),
        ))
    })
}

fn differences(mut old: Rows, new: Rows) -> Vec<GitChange> {
    let change = |key, before, after| GitChange {
        key,
        before,
        after,
        ..GitChange::default()
    };
    let mut changes = Vec::new();
    for (key, after) in new {
        let before = old.remove(&key);
        if before.as_ref() != Some(&after) {
            changes.push(change(key, before, Some(after)));
        }
    }
    changes.extend(
        old.into_iter()
            .map(|(key, before)| change(key, Some(before), None)),
    );
    changes
}
