//! Assumptions, and the index from each to the units that depend on it.
//!
//! **Problem.** A guard costs time on every pass. For a fact that hardly ever changes, such as the value of a
//! global, it is cheaper to test nothing and to patch the code when the fact does change.
//!
//! **Approach.** A translation names the fact with an [`Assumption`], which adds its unit to [`Dependents`]. When
//! the host changes the fact, it invalidates the assumption, and each dependent unit is patched to exit.
//!
//! **Invariant.** A unit depends on an assumption from before the host reads the assumed value. So a change at any
//! time after that read either cancels the compile or patches the code, even if the value has since changed back.

use super::compilation::Compilation;
use crate::base::fork;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// A host's name for something that compiled code takes for granted without testing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Assumption {
    subject: usize,
    /// None stands for the subject being alive.
    property: Option<usize>,
}

impl Assumption {
    /// The JIT has not been switched off. All code depends on it, and no object is at this address.
    pub(crate) const JIT_IS_ON: Assumption = Assumption { subject: 0, property: None };

    /// Stands in for that in code from a VM's own JIT that has no patchpoint, and so cannot be stopped. It always holds.
    pub(crate) const RUNS_WHILE_OFF: Assumption = Assumption { subject: 1, property: None };

    /// The two words mean nothing to the agent. Typically they are an object's address and a key.
    pub fn new(subject: usize, property: usize) -> Assumption {
        Assumption { subject, property: Some(property) }
    }

    pub(crate) fn is_alive(object: usize) -> Assumption {
        Assumption { subject: object, property: None }
    }
}

const SHORT_LIST: usize = 32;

pub(crate) struct Dependents {
    lists: DashMap<Assumption, Vec<Weak<Compilation>>, FxBuildHasher>,
    /// The losses from long lists since one was last pruned for that.
    losses: AtomicUsize,
}

impl Dependents {
    pub fn new() -> Dependents {
        // The default number of shards is found by reading cgroup files, which slows start-up.
        Dependents {
            lists: DashMap::with_hasher_and_shard_amount(FxBuildHasher, 16),
            losses: 0.into(),
        }
    }

    pub fn add(&self, assumption: Assumption, unit: &Arc<Compilation>) {
        let _no_fork = fork::hold_off();
        self.lists.entry(assumption).or_default().push(Arc::downgrade(unit));
    }

    /// Forgets the dependents of `assumption` that are invalid or gone.
    pub fn prune(&self, assumption: Assumption) {
        let _no_fork = fork::hold_off();
        self.lists.remove_if_mut(&assumption, |_, units| {
            units.retain(|unit| unit.upgrade().is_some_and(|unit| !unit.lifecycle.is_invalid()));
            units.is_empty()
        });
    }

    /// Likewise, for one dependent that has gone. A long list is pruned only now and then, so that losing all of its
    /// units one by one takes linear time.
    pub fn note_loss(&self, assumption: Assumption) {
        let length = {
            let _no_fork = fork::hold_off();
            self.lists.get(&assumption).map_or(0, |units| units.len())
        };
        if length > SHORT_LIST {
            if self.losses.fetch_add(1, Relaxed) < length / 2 {
                return;
            }
            self.losses.store(0, Relaxed);
        }
        self.prune(assumption);
    }

    pub fn visit(&self, assumption: Assumption, mut visit: impl FnMut(&Compilation)) {
        let _no_fork = fork::hold_off();
        if let Some(units) = self.lists.get(&assumption) {
            units.iter().filter_map(Weak::upgrade).for_each(|unit| visit(&unit));
        }
    }

    /// Forgets the dependents of `assumption`, after `visit` has seen each. A second thread that invalidates
    /// the same assumption waits for that, so it too returns only once the code is patched.
    pub fn drain(&self, assumption: Assumption, mut visit: impl FnMut(&Compilation)) {
        let _no_fork = fork::hold_off();
        self.lists.remove_if(&assumption, |_, units| {
            units.iter().filter_map(Weak::upgrade).for_each(|unit| visit(&unit));
            true
        });
    }
}
