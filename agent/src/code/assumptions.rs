//! Which bodies depend on which assumptions.

use crate::base::fork;
use crate::code::compilation::Body;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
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
    pub(crate) const IS_ON: Assumption = Assumption { subject: 0, property: None };

    /// The two words mean nothing to the agent. Typically they are an object's address and a key.
    pub fn new(subject: usize, property: usize) -> Assumption {
        Assumption { subject, property: Some(property) }
    }

    pub(crate) fn is_alive(object: usize) -> Assumption {
        Assumption { subject: object, property: None }
    }
}

pub(crate) struct Dependents(DashMap<Assumption, Vec<Weak<Body>>, FxBuildHasher>);

impl Dependents {
    pub fn new() -> Dependents {
        // The default number of shards is found by reading cgroup files, which slows start-up.
        Dependents(DashMap::with_hasher_and_shard_amount(FxBuildHasher, 16))
    }

    pub fn add(&self, assumption: Assumption, body: &Arc<Body>) {
        let _no_fork = fork::hold_off();
        self.0.entry(assumption).or_default().push(Arc::downgrade(body));
    }

    /// Forgets the bodies that no longer need to hear of `assumption`.
    pub fn prune(&self, assumption: Assumption) {
        let _no_fork = fork::hold_off();
        self.0.remove_if_mut(&assumption, |_, bodies| {
            bodies.retain(|body| body.upgrade().is_some_and(|body| !body.lifecycle.is_invalid()));
            bodies.is_empty()
        });
    }

    pub fn visit(&self, assumption: Assumption, mut visit: impl FnMut(&Body)) {
        let _no_fork = fork::hold_off();
        if let Some(bodies) = self.0.get(&assumption) {
            bodies.iter().filter_map(Weak::upgrade).for_each(|body| visit(&body));
        }
    }

    /// Forgets the bodies that depend on `assumption`, after `visit` has seen each. A second
    /// thread that breaks the same assumption waits for that.
    pub fn drain(&self, assumption: Assumption, visit: impl Fn(&Body)) {
        let _no_fork = fork::hold_off();
        self.0.remove_if(&assumption, |_, bodies| {
            bodies.iter().filter_map(Weak::upgrade).for_each(|body| visit(&body));
            true
        });
    }
}
