//! Adds samples up by function, by line and by stack.

use super::address_space::Frame;
use jitd_proto::message::Place;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// The threads that the agent starts.
const AGENT_THREADS: [&str; 3] = ["jitd-compile", "jitd-link", "jitd-sample"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Compiled,
    Interpreter,
    Runtime,
    /// The agent's own threads.
    Compiler,
}

#[derive(Default)]
pub struct SampleCounts {
    pub samples: u64,
    pub lost: u64,
    pub parts: BTreeMap<Category, u64>,
    /// For each function, the samples in it alone, and those in it or in its callees.
    pub functions: BTreeMap<(Category, String), (u64, u64)>,
    /// The samples of each compiled line, including the runtime routines that it calls, unless
    /// those enter the interpreter.
    pub lines: BTreeMap<Place, u64>,
    pub stacks: BTreeMap<String, u64>,
}

impl Frame {
    fn function(&self) -> (Category, String) {
        match self {
            Frame::Compiled { unit, .. } => (Category::Compiled, unit.clone()),
            Frame::Interpreter(name) => (Category::Interpreter, name.clone()),
            Frame::Runtime(name) => (Category::Runtime, name.clone()),
        }
    }

    /// The frame in the folded-stack format, where `_[j]` marks compiled code and `_[i]` inlined
    /// code.
    fn folded(&self) -> String {
        match self {
            Frame::Compiled { unit, inlined: None, .. } => format!("{}_[j]", foldable(unit)),
            Frame::Compiled { unit, inlined: Some(inlined), .. } => {
                format!("{}_[j];{}_[i]", foldable(unit), foldable(inlined))
            }
            Frame::Interpreter(name) | Frame::Runtime(name) => foldable(name),
        }
    }
}

/// Replaces `;`, which separates frames, and the two characters that the SVG's XML cannot hold.
fn foldable(name: &str) -> String {
    jitd_proto::printable(name).replace(';', ",").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl SampleCounts {
    /// `frames` has the innermost first.
    pub fn add(&mut self, thread: &str, mut frames: Vec<Frame>) {
        // Keep the frames up to the innermost guest frame, and beyond it only the compiled ones.
        let guest = frames.iter().position(|frame| !matches!(frame, Frame::Runtime(_)));
        let mut depths = 0..;
        frames.retain(|frame| {
            let is_innermost = guest.is_none() || depths.next() <= guest;
            is_innermost || matches!(frame, Frame::Compiled { .. })
        });
        let Some((part, name)) = frames.first().map(Frame::function) else { return };
        let is_agent = AGENT_THREADS.contains(&thread);
        let whose = |(part, name)| (if is_agent { Category::Compiler } else { part }, name);
        let innermost = whose((part, name));

        self.samples += 1;
        *self.parts.entry(innermost.0).or_default() += 1;
        self.functions.entry(innermost).or_default().0 += 1;
        for function in frames.iter().map(Frame::function).map(whose).collect::<BTreeSet<_>>() {
            self.functions.entry(function).or_default().1 += 1;
        }
        if let Some(Frame::Compiled { place: Some(place), .. }) = guest.map(|depth| &frames[depth])
        {
            *self.lines.entry(place.clone()).or_default() += 1;
        }
        let stack = [foldable(thread)].into_iter().chain(frames.iter().rev().map(Frame::folded));
        *self.stacks.entry(stack.collect::<Vec<_>>().join(";")).or_default() += 1;
    }
}
