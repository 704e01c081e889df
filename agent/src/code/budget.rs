//! Keeps an agent's code under `code-limit`.
//!
//! Only a VM's own thread can evict its code, and the limit is reached on a compile thread. So the budget only
//! counts a *shortage*, and each VM that sees the count change evicts at its next tick.

use crate::base::context::Context;
use jitd_proto::costs::Holding;
use jitd_proto::counters::Gauge;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub(crate) struct Budget {
    context: Arc<Context>,
    limit: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
    shortages: AtomicUsize,
    /// The size of the last unit that was refused, until one is accepted.
    wanted: AtomicUsize,
}

/// A part of an agent's budget, which goes back when this is dropped.
pub(crate) struct Share {
    budget: Arc<Budget>,
    pub bytes: usize,
    /// How many of them are machine code. The rest are tables.
    code_bytes: usize,
    /// How many of them count against the limit.
    used: usize,
}

impl Budget {
    pub fn new(context: Arc<Context>) -> Budget {
        let (limit, (used, peak, shortages, wanted)) =
            (context.options.code_limit, Default::default());
        context.counters.gauge(Gauge::CodeLimit).store(limit as u64, Relaxed);
        Budget { context, limit, used, peak, shortages, wanted }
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

    /// The bytes that should be evicted, so that the next shortage is some way off.
    pub fn excess(&self) -> usize {
        self.used.load(Relaxed).saturating_sub(self.limit - self.limit / 4)
    }

    /// The bytes that must be evicted for a refused unit to fit.
    pub fn deficit(&self) -> usize {
        (self.used.load(Relaxed) + self.wanted.load(Relaxed)).saturating_sub(self.limit)
    }

    /// None if so many more bytes would exceed the limit.
    pub fn take(self: &Arc<Budget>, bytes: usize, code_bytes: usize) -> Option<Share> {
        let add = |used: usize| Some(used + bytes).filter(|&sum| sum <= self.limit);
        let before = self.used.fetch_update(Relaxed, Relaxed, add).ok();
        self.wanted.store(if before.is_some() { 0 } else { bytes }, Relaxed);
        if before.is_none_or(|before| (before..before + bytes).contains(&self.high_water())) {
            self.shortages.fetch_add(1, Relaxed);
        }
        self.peak.fetch_max(before? + bytes, Relaxed);
        Some(Share { budget: self.clone(), bytes, code_bytes, used: bytes }.shown())
    }

    /// For code in the host's own memory, which the gauges show and the limit does not cover.
    pub fn show(self: &Arc<Budget>, bytes: usize) -> Share {
        Share { budget: self.clone(), bytes, code_bytes: bytes, used: 0 }.shown()
    }
}

impl Share {
    fn shown(self) -> Share {
        for (gauge, bytes) in self.gauges() {
            gauge.fetch_add(bytes as u64, Relaxed);
        }
        self
    }

    /// Each gauge that counts it, and its part of that.
    fn gauges(&self) -> [(&AtomicU64, usize); 3] {
        let counters = &self.budget.context.counters;
        [
            (counters.gauge(Gauge::CodeBytes), self.bytes),
            (counters.bytes_of(Holding::Code), self.code_bytes),
            (counters.bytes_of(Holding::ExitTables), self.bytes - self.code_bytes),
        ]
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.used, Relaxed);
        for (gauge, bytes) in self.gauges() {
            gauge.fetch_sub(bytes as u64, Relaxed);
        }
    }
}
