//! The samples of whole stacks that a profiler has asked for, until it fetches them.

use super::inspector::Located;
use crate::profile::function::FunctionInfo;
use jitd_proto::clipped;
use jitd_proto::code::{MAX_FREQUENCY, SourceLine, StackFrame, StackSample, Stacks};
use jitd_proto::message::Place;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Sampling goes on for so long after a request, and samples are kept for as long. Several profilers can thus share
/// them, and one that is killed leaves nothing running.
const LEASE: Duration = Duration::from_secs(3);
/// The oldest samples go first if all together have more frames than this.
const MAX_KEPT_FRAMES: usize = 1 << 17;

pub(super) struct Kept {
    /// It has no frames yet.
    pub sample: StackSample,
    /// Each with whether it is compiled.
    pub frames: Vec<(Located, bool)>,
}

#[derive(Default)]
pub(super) struct StackBuffer {
    /// The period that was last asked for, and when.
    lease: Option<(Duration, Instant)>,
    kept: VecDeque<Kept>,
    frames: usize,
    /// The ID of the sampling thread, or zero.
    pub sampler: u32,
}

pub(super) fn period_of(frequency: u32) -> Duration {
    Duration::from_secs(1) / frequency.clamp(1, MAX_FREQUENCY)
}

impl StackBuffer {
    /// Returns whether the period has changed.
    pub fn renew_lease(&mut self, period: Duration) -> bool {
        let before = self.leased_period();
        self.lease = Some((period, Instant::now()));
        before != Some(period)
    }

    pub fn leased_period(&mut self) -> Option<Duration> {
        if self.lease.take_if(|(_, asked_at)| asked_at.elapsed() > LEASE).is_some() {
            self.clear();
        }
        self.lease.map(|(period, _)| period)
    }

    pub fn add(&mut self, new: Kept) {
        let oldest = new.sample.time.saturating_sub(LEASE.as_nanos() as u64);
        self.frames += new.frames.len();
        self.kept.push_back(new);
        while let Some(old) =
            self.kept.pop_front_if(|it| it.sample.time < oldest || self.frames > MAX_KEPT_FRAMES)
        {
            self.frames -= old.frames.len();
        }
    }

    pub fn clear(&mut self) {
        (self.kept, self.frames) = Default::default();
    }

    /// The samples from a time on, with the names of their functions.
    pub fn batch(&self, since: u64) -> Stacks {
        let mut batch = Stacks { sampler: self.sampler, ..Stacks::default() };
        let mut indices = FxHashMap::<*const FunctionInfo, u32>::default();
        for Kept { sample, frames } in self.kept.iter().filter(|it| it.sample.time >= since) {
            let frames = frames.iter().map(|&((ref info, line), is_compiled)| {
                let function = *indices.entry(Arc::as_ptr(info)).or_insert_with(|| {
                    batch.functions.push(Place::new(
                        clipped(&info.name),
                        clipped(&info.file),
                        info.line,
                    ));
                    batch.functions.len() as u32 - 1
                });
                StackFrame { source: SourceLine { function, line }, is_compiled }
            });
            let frames = frames.collect();
            batch.samples.push(StackSample { frames, ..sample.clone() });
        }
        batch
    }
}
