//! What the clones of a session share, and the ways to run a transaction on it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::resident::{Config, Exclusive, Resident, refuse_if_inherited};
use super::{Begun, Reader, Transaction, joint};
use crate::disk::{ProcessBound, locked};
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::home::Collector;
use crate::home::Location;
use crate::home::Queue;
use crate::log::Log;
use crate::model::Joint;
use crate::scan::RecordSaves;
use crate::settings::Settings;

pub struct Shared {
    /// This comes first, so that a collection ends while the session is still reserved.
    collector: ProcessBound<Collector>,
    location: Location,
    config: Config,
    resident: ProcessBound<Mutex<Resident>>,
    /// The sessions that record its turns in other workspaces, by their roots.
    elsewhere: Mutex<BTreeMap<PathBuf, Arc<Self>>>,
}

impl Shared {
    pub fn new(location: Location, config: Config) -> Result<Self> {
        let resident = ProcessBound::new(Mutex::new(Resident::new(&location, &config)?));
        Ok(Self {
            collector: ProcessBound::new(Collector::default()),
            location,
            config,
            resident,
            elsewhere: Mutex::default(),
        })
    }

    /// This conversation's session in the workspace at `root`. It snapshots only what a call needs.
    pub fn at_root(&self, root: &Path, watch: bool) -> Result<Self> {
        let config = Config {
            watch,
            snapshots_in_steps: true,
            auto_gc: false,
            ..self.config.clone()
        };
        Self::new(self.location.at_root(root), config)
    }

    /// This conversation's session at `root`, for recording. `set_up` gets it when it is opened.
    pub fn kept_open_at(&self, root: &Path, set_up: fn(&Arc<Self>)) -> Result<Arc<Self>> {
        let mut elsewhere = locked(&self.elsewhere);
        if let Some(other) = elsewhere.get(root) {
            return Ok(other.clone());
        }
        let other = Arc::new(self.at_root(root, self.config.watch)?);
        set_up(&other);
        elsewhere.insert(root.to_owned(), other.clone());
        Ok(other)
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn lock(&self) -> Result<Exclusive<'_>> {
        self.acquire(true)
    }

    /// Takes the lock for work in the background, for which a first snapshot does not make way.
    pub fn lock_unannounced(&self) -> Result<Exclusive<'_>> {
        self.acquire(false)
    }

    fn acquire(&self, is_announced: bool) -> Result<Exclusive<'_>> {
        let on_wait = self.config.on_wait.as_ref();
        Exclusive::acquire(&self.location, &self.resident, is_announced, on_wait)
    }

    /// Runs `work` in a transaction, and commits it. The session is made if need be.
    pub fn write<T>(&self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.write_holding(self.lock()?, work)
    }

    /// [`Shared::write`], for a caller that has the lock already.
    pub fn write_holding<T>(
        &self,
        lock: Exclusive,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut begun = Transaction::begin(&self.location, &self.config, lock)?;
        while let Some(joint) = begun.cut_off_joint() {
            drop(begun);
            self.recover(&joint)?;
            begun = Transaction::begin(&self.location, &self.config, self.lock()?)?;
        }
        let mut transaction = begun.transaction;
        match work(&mut transaction) {
            Ok(value) => transaction.commit().map(|()| value),
            Err(error) => {
                transaction.end_with_error(&error);
                Err(error)
            }
        }
    }

    /// [`Shared::write`] in this session and in its conversation's at `roots`. `work` gets their
    /// transactions in that order. The writes that it schedules as one [`Joint`] count together.
    pub fn write_across<T>(
        &self,
        roots: &[PathBuf],
        work: impl FnOnce(&mut [Transaction]) -> Result<T>,
    ) -> Result<T> {
        if roots.is_empty() {
            return self.write(|transaction| work(std::slice::from_mut(transaction)));
        }
        let open = |root: &PathBuf| {
            self.at_root(root, false)
                .map_err(|error| error.in_workspace(root))
        };
        let others = roots.iter().map(open);
        let others = others.collect::<Result<Vec<_>>>()?;
        let mut begun = self.begin_with(&others)?;
        while let Some((index, joint)) = (0..)
            .zip(&begun)
            .find_map(|(index, begun)| Some((index, begun.cut_off_joint()?)))
        {
            drop(begun);
            let mut sessions = [self].into_iter().chain(&others);
            sessions.nth(index).unwrap_or(self).recover(&joint)?;
            begun = self.begin_with(&others)?;
        }
        let mut transactions: Vec<_> = begun.into_iter().map(|begun| begun.transaction).collect();
        match work(&mut transactions) {
            Ok(value) => self.commit_all(transactions).map(|()| value),
            Err(error) => {
                for transaction in transactions {
                    transaction.end_with_error(&error);
                }
                Err(error)
            }
        }
    }

    /// Begins a transaction here and in each of `others`. Every process takes the locks in the
    /// order of the roots, and holds none while it waits for an earlier one.
    fn begin_with<'a>(&'a self, others: &'a [Self]) -> Result<Vec<Begun<'a>>> {
        let mut sessions: Vec<_> = [self].into_iter().chain(others).enumerate().collect();
        sessions.sort_by_key(|(_, session)| &session.location.root);
        let mut by_index = BTreeMap::new();
        for (index, session) in sessions {
            let (location, config) = (&session.location, &session.config);
            let begun = session
                .lock()
                .and_then(|lock| Transaction::begin(location, config, lock));
            by_index.insert(
                index,
                begun.map_err(|error| error.in_workspace(&location.root))?,
            );
        }
        Ok(by_index.into_values().collect())
    }

    fn commit_all(&self, transactions: Vec<Transaction>) -> Result<()> {
        let (mut parts, mut alone): (Vec<_>, Vec<_>) = transactions
            .into_iter()
            .partition(|transaction| transaction.scheduled_joint().is_some());
        // Of those, one that writes files comes last, so that no later failure hides its success.
        alone.sort_by_key(|transaction| transaction.file_work.is_some());
        alone.into_iter().try_for_each(Transaction::commit)?;

        let joint = parts.first().and_then(Transaction::scheduled_joint);
        let Some(joint) = joint.cloned() else {
            return Ok(());
        };
        parts.sort_by_key(|part| joint.roots().position(|root| root == part.location.root));
        joint::commit(parts, &joint).inspect_err(|error| {
            // After a failed flush, the next operation finds out what has reached the disk.
            if !error.is_failed_flush() {
                let _ = self.recover(&joint);
            }
        })
    }

    /// Settles `joint` in all its workspaces, apart from those whose log is gone or damaged.
    fn recover(&self, joint: &Joint) -> Result<()> {
        let mut others: Vec<Self> = Vec::new();
        for root in joint.roots() {
            let is_known = |session: &Self| session.location.root == root;
            if !is_known(self) && !others.iter().any(is_known) && self.has_log_at(&root)? {
                others.push(self.at_root(&root, false)?);
            }
        }
        joint::recover(self.begin_with(&others)?, joint)
    }

    /// Whether this conversation's session at `root` is stored, and can be read.
    pub fn has_log_at(&self, root: &Path) -> Result<bool> {
        let other = self.location.at_root(root);
        if !other.is_stored()? {
            return Ok(false);
        }
        match Log::peek(other.home.shared_disk(), &other.folder) {
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            peeked => Ok(peeked.is_ok()),
        }
    }

    /// [`Shared::write`], for an operation that captures the workspace.
    ///
    /// If the disk fails it, `work` runs once more and is given that failure. It must then leave
    /// the workspace alone, so that the log can at least say what happened.
    pub fn write_capturing<T>(
        &self,
        work: impl Fn(&mut Transaction, Option<&Error>) -> Result<T>,
    ) -> Result<T> {
        match self.write(|transaction| work(transaction, None)) {
            Err(error) if error.kind() == ErrorKind::Io && !error.is_failed_flush() => {
                let second_try = self.write(|transaction| work(transaction, Some(&error)));
                second_try.map_err(|_| error)
            }
            result => result,
        }
    }

    /// Lets `work` look at the session. Returns `None` if nothing is stored for it.
    pub fn read<T>(&self, work: impl FnOnce(Reader) -> Result<T>) -> Result<Option<T>> {
        if !self.location.is_stored()? {
            return Ok(None);
        }
        self.write(|transaction| {
            transaction.skip_flush();
            work(transaction.reader()).map(Some)
        })
    }

    pub fn require_stored(&self) -> Result<()> {
        if self.location.is_stored()? {
            return Ok(());
        }
        let message = format!("there is no session {:?} here", self.location.id);
        Err(Error::new(ErrorKind::NoSession, message).with_remedy(Remedy::ListSessions))
    }

    /// Reads the settings files again. Returns the settings in force, and what is wrong in them.
    pub fn fresh_settings(&self) -> (Settings, Option<Error>) {
        if let Err(error) = refuse_if_inherited(&self.resident) {
            return (self.config.settings.clone(), Some(error));
        }
        let _waiting = self
            .resident
            .try_lock()
            .is_err()
            .then(|| Queue::join(self.location.disk(), &self.location.folder));
        let settings = &mut locked(&self.resident).settings;
        settings.refresh(self.location.disk());
        (settings.values().clone(), settings.problem().cloned())
    }

    /// Says how to record the files that are saved while a call is open.
    pub fn record_saves_with(&self, record: RecordSaves) {
        locked(&self.resident).saves.record_with(record);
    }

    pub fn start_gc_if_due(&self) {
        if self.config.auto_gc {
            self.collector.start_if_due(&self.location.home);
        }
    }
}
