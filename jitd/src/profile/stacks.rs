//! A profile: each distinct stack, with its samples.

use jitd_proto::costs::State;
use jitd_proto::message::Place;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

/// What has run a frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Interpreted,
    Compiled,
    Inlined,
    Native,
    /// It is no frame, but the name of a thread or a state, in brackets.
    Label,
}

impl Tier {
    pub fn name(self) -> &'static str {
        ["interpreted", "compiled", "inlined", "native", ""][self as usize]
    }

    pub fn is_guest(self) -> bool {
        self < Tier::Native
    }

    pub fn is_compiled(self) -> bool {
        matches!(self, Tier::Compiled | Tier::Inlined)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    /// With the line of its definition. Only a guest's function has a file.
    pub function: Arc<Place>,
    pub line: u32,
    pub tier: Tier,
}

impl Frame {
    pub fn native(name: String) -> Frame {
        Frame { function: Place::new(name, "", 0).into(), line: 0, tier: Tier::Native }
    }

    pub fn label(text: &str) -> Frame {
        Frame { tier: Tier::Label, ..Frame::native(format!("[{text}]")) }
    }

    /// A VM may know a function by another name once it has compiled it.
    pub fn is_in_same_function(&self, other: &Frame) -> bool {
        (self.function.line, &self.function.file) == (other.function.line, &other.function.file)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Stack {
    /// Outermost first.
    pub frames: Vec<Frame>,
    pub state: State,
    /// It has the guest's frames, down to the bottom.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Weight {
    /// A sample that came late counts for each period that it stands for.
    pub samples: u64,
    pub time: Duration,
}

pub struct Profile {
    pub period: Duration,
    pub stacks: BTreeMap<Stack, Weight>,
    /// Samples that did not fit in the kernel's buffers.
    pub lost: u64,
    pub has_perf_events: bool,
    /// What the profile lacks, and why. Each is a sentence.
    pub gaps: BTreeSet<String>,
}

impl Profile {
    pub fn new(frequency: u32) -> Profile {
        let (stacks, lost, has_perf_events, gaps) = Default::default();
        Profile { period: Duration::from_secs(1) / frequency, stacks, lost, has_perf_events, gaps }
    }

    pub fn add(&mut self, stack: Stack, time: Duration) {
        let samples = (time.div_duration_f64(self.period).round() as u64).max(1);
        self.stacks.entry(stack).or_default().add(Weight { samples, time });
    }

    pub fn merge(&mut self, other: Profile) {
        for (stack, weight) in other.stacks {
            self.stacks.entry(stack).or_default().add(weight);
        }
        self.lost += other.lost;
        self.has_perf_events |= other.has_perf_events;
        self.gaps.extend(other.gaps);
    }
}

impl Weight {
    fn add(&mut self, other: Weight) {
        (self.samples, self.time) = (self.samples + other.samples, self.time + other.time);
    }
}
