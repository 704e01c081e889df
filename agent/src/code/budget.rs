//! Keeps an agent's code under `code-limit`.
//!
//! Only a VM's own thread can evict its code. So the budget declares a shortage, and each VM
//! answers at its next tick.

use crate::Agent;
use jitd_proto::counters::Gauge;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
    shortages: AtomicUsize,
    /// The size of the last unit that was refused, until one is accepted.
    wanted: AtomicUsize,
}

/// A part of an agent's budget, which goes back when this is dropped.
pub(crate) struct Share {
    agent: Agent,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Budget {
        Budget { limit, ..Budget::default() }
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// How many shortages there have been.
    pub fn shortages(&self) -> usize {
        self.shortages.load(Relaxed)
    }

    /// A shortage starts here, so that there is usually room by the time that it is needed.
    fn high_water(&self) -> usize {
        self.limit - self.limit / 8
    }

    /// The bytes that should go, so that the next shortage is some way off.
    pub fn excess(&self) -> usize {
        self.used.load(Relaxed).saturating_sub(self.limit - self.limit / 4)
    }

    /// The bytes that must go for a refused unit to fit.
    pub fn lack(&self) -> usize {
        (self.used.load(Relaxed) + self.wanted.load(Relaxed)).saturating_sub(self.limit)
    }
}

impl Share {
    pub fn take(agent: &Agent, bytes: usize) -> Option<Share> {
        let budget = agent.budget();
        let add = |used: usize| Some(used + bytes).filter(|&sum| sum <= budget.limit);
        let before = budget.used.fetch_update(Relaxed, Relaxed, add).ok();
        budget.wanted.store(if before.is_some() { 0 } else { bytes }, Relaxed);
        if before.is_none_or(|before| (before..before + bytes).contains(&budget.high_water())) {
            budget.shortages.fetch_add(1, Relaxed);
        }
        budget.peak.fetch_max(before? + bytes, Relaxed);
        agent.counters().gauge(Gauge::CodeBytes).fetch_add(bytes as u64, Relaxed);
        Some(Share { agent: agent.clone(), bytes })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.agent.budget().used.fetch_sub(self.bytes, Relaxed);
        self.agent.counters().gauge(Gauge::CodeBytes).fetch_sub(self.bytes as u64, Relaxed);
    }
}
