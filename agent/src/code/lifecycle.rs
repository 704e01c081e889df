//! Settles the race between installing a unit and invalidating it.
//!
//! The pool installs code while any thread may be invalidating one of its assumptions. Both take one lock, so an
//! invalidation either keeps the code from being installed or patches it. `tests/interleavings.rs` builds this
//! file on loom's types and checks each order of events.

use super::sync::{AtomicBool, Mutex, MutexGuard, OnceLock};
use std::sync::PoisonError;
use std::sync::atomic::Ordering;

/// Why a compile left no code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// Another try would fail too.
    Permanent,
    /// The code did not fit under the limit, or the process was out of memory.
    NoRoom,
}

pub(crate) enum Status<'a, Code> {
    Compiling,
    Installed(&'a Code),
    Failed(Failure),
    Invalid,
}

pub(crate) struct Lifecycle<Code> {
    changing: Mutex<()>,
    invalid: AtomicBool,
    outcome: OnceLock<Result<Code, Failure>>,
}

impl<Code> Lifecycle<Code> {
    pub fn new() -> Lifecycle<Code> {
        let (changing, invalid, outcome) = Default::default();
        Lifecycle { changing, invalid, outcome }
    }

    fn lock(&self) -> MutexGuard<'_, ()> {
        self.changing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_invalid(&self) -> bool {
        self.invalid.load(Ordering::Acquire)
    }

    pub fn status(&self) -> Status<'_, Code> {
        match self.outcome.get() {
            _ if self.is_invalid() => Status::Invalid,
            None => Status::Compiling,
            Some(Ok(code)) => Status::Installed(code),
            Some(Err(failure)) => Status::Failed(*failure),
        }
    }

    /// The code stays after an invalidation, for the frames that have yet to leave.
    pub fn code(&self) -> Option<&Code> {
        self.outcome.get()?.as_ref().ok()
    }

    /// Like [`Lifecycle::code`], after any install that is under way.
    pub fn settled_code(&self) -> Option<&Code> {
        let _changing = self.lock();
        self.code()
    }

    /// Ends the compile with what `install` gives, unless it has been invalidated.
    pub fn finish(&self, install: impl FnOnce() -> Result<Code, Failure>) {
        let _changing = self.lock();
        if !self.is_invalid() {
            self.outcome.get_or_init(install);
        }
    }

    /// Has installed code patched, once. No caller returns before that is done.
    pub fn invalidate(&self, patch: impl FnOnce(&Code)) {
        let _changing = self.lock();
        let was_valid = !self.invalid.swap(true, Ordering::AcqRel);
        if was_valid && let Some(code) = self.code() {
            patch(code);
        }
    }

    /// Invalidates without patching, for code that no frame is in and that will not be entered.
    pub fn cancel(&self) {
        self.invalid.store(true, Ordering::Release);
    }
}
