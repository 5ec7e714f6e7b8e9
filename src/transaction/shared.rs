//! What the clones of a session share, and the ways to run a transaction on it.

use std::sync::Mutex;

use super::resident::{Config, Exclusive, Resident};
use super::{Reader, Transaction};
use crate::disk::locked;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::home::Collector;
use crate::home::Location;
use crate::home::Queue;
use crate::scan::RecordSaves;
use crate::settings::Settings;

pub struct Shared {
    /// This comes first, so that a collection ends while the session is still reserved.
    collector: Collector,
    location: Location,
    config: Config,
    resident: Mutex<Resident>,
}

impl Shared {
    pub fn new(location: Location, config: Config) -> Result<Self> {
        let resident = Mutex::new(Resident::new(&location, &config)?);
        Ok(Self {
            collector: Collector::default(),
            location,
            config,
            resident,
        })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn lock(&self) -> Result<Exclusive<'_>> {
        Exclusive::acquire(
            &self.location,
            &self.resident,
            true,
            self.config.on_wait.as_ref(),
        )
    }

    /// Takes the lock for work in the background, for which a first snapshot does not make way.
    pub fn lock_unannounced(&self) -> Result<Exclusive<'_>> {
        Exclusive::acquire(
            &self.location,
            &self.resident,
            false,
            self.config.on_wait.as_ref(),
        )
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
        let mut transaction = Transaction::begin(&self.location, &self.config, lock)?;
        match work(&mut transaction) {
            Ok(value) => transaction.commit().map(|()| value),
            Err(error) => {
                transaction.end_with_error(&error);
                Err(error)
            }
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
