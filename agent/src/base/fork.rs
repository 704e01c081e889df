//! Keeps `fork` safe, whichever thread or language calls it.
//!
//! **Problem.** A child has only the thread that forked. A lock that another thread held stays locked there
//! for ever, and shared mappings, such as the code and the counters, would still be the parent's.
//!
//! **Approach.** A `pthread_atfork` handler fills a [`Preparation`]. Each layer adds to it the locks that
//! must be held across the `fork`, and what must be done in the child. This module knows none of the layers:
//! `agent/fork.rs` lists them, in lock order.
//!
//! **Invariants.** Every lock of the agent is of one of two sorts. Either the preparation holds it, and it is
//! taken with [`lock`]. Or it is only ever taken while a [`hold_off`] guard lives.
//!
//! A host's own handlers may run guest code, so they should not run while the locks are held. The agent's
//! are therefore installed as it is loaded, which makes them the innermost. If it is loaded late, as by
//! `dlopen`, a handler that needs one of the locks has them all released: see [`release_if_forking`].

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

/// [`hold_off`] reads it, and a `fork` writes it.
static GATE: RwLock<()> = RwLock::new(());
/// From the end of [`prepare`] until the parent's or the child's handler.
static IS_UNDER_WAY: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// It has no destructor, since registering one can abort, and a thread may fork as it ends.
    static PREPARED: Cell<Option<ManuallyDrop<Preparation>>> = const { Cell::new(None) };
}

/// What the layers have asked to happen around one `fork`.
#[derive(Default)]
pub(crate) struct Preparation {
    guards: Vec<Box<dyn Any>>,
    child_steps: Vec<Box<dyn FnOnce()>>,
}

impl Preparation {
    /// Holds a lock across the `fork`. Nothing is allocated after `take_lock`, so it may be the heap's.
    pub fn hold<Guard: Any>(&mut self, take_lock: impl FnOnce() -> Guard) {
        self.guards.reserve(1);
        let place = Box::<Guard>::new_uninit();
        let guard: Box<Guard> = Box::write(place, take_lock());
        self.guards.push(guard);
    }

    /// Waits until no thread has a [`hold_off`] guard, and gives out no more until the `fork` is over.
    pub fn close_gate(&mut self) {
        self.hold(|| GATE.write().unwrap_or_else(PoisonError::into_inner));
    }

    /// Runs `step` in the child, once all locks are released. Steps run in the reverse of the order in which
    /// they were added. The parent drops them at the same point.
    pub fn in_child(&mut self, step: impl FnOnce() + 'static) {
        self.child_steps.push(Box::new(step));
    }

    /// The last lock goes first, since it may be the heap's, and dropping a guard frees memory.
    fn release_locks(&mut self) {
        self.guards.drain(..).rev().for_each(drop);
    }
}

/// Takes a lock that a [`Preparation`] holds across each `fork`.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    release_if_forking();
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a `fork` on another thread wait, so that the child finds none of the caller's locks held.
/// A thread must not have two of these guards at once.
pub(crate) fn hold_off() -> impl Sized {
    release_if_forking();
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

/// While this is true, no code may be compiled or freed: the child's copy of it has already been made.
#[inline]
pub(crate) fn is_under_way() -> bool {
    IS_UNDER_WAY.load(Relaxed)
}

/// Releases the locks if this thread is forking, which means that another `pthread_atfork` handler is using
/// the agent. The agent's threads stay stopped, and the child repeats the patches that its copy of the code lacks.
#[inline]
fn release_if_forking() {
    #[cold]
    fn release() {
        if let Some(mut prepared) = PREPARED.take() {
            prepared.release_locks();
            PREPARED.set(Some(prepared));
        }
    }
    if is_under_way() {
        release();
    }
}

/// The body of the handler that runs before a `fork`.
pub(crate) fn prepare(add_layers: fn(&mut Preparation)) {
    let mut preparation = Preparation::default();
    add_layers(&mut preparation);
    PREPARED.set(Some(ManuallyDrop::new(preparation)));
    IS_UNDER_WAY.store(true, Relaxed);
}

/// Releases the locks, and gives the steps for the child in the order in which they run.
fn finish() -> impl Iterator<Item = Box<dyn FnOnce()>> {
    let mut prepared = PREPARED.take().map(ManuallyDrop::into_inner);
    if let Some(prepared) = &mut prepared {
        // This comes first, since the next `fork` waits only for the locks.
        IS_UNDER_WAY.store(false, Relaxed);
        prepared.release_locks();
    }
    prepared.into_iter().flat_map(|prepared| prepared.child_steps).rev()
}

pub(crate) extern "C" fn finish_in_parent() {
    finish().for_each(drop);
}

pub(crate) extern "C" fn finish_in_child() {
    finish().for_each(|step| step());
}
