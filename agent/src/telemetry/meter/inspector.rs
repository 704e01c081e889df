//! What a host tells the meter of its threads' frames, and a cache of the functions that those run.

use crate::base::activity::GuestThread;
use crate::base::peek::Memory;
use crate::profile::function::FunctionInfo;
use jitd_proto::costs::State;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The cache is emptied when its functions have more instructions than this.
const MAX_CACHED_INSTRUCTIONS: usize = 1 << 18;

/// Reads a VM's frames from a thread of the agent, while the VM runs on.
///
/// It may only read through the [`Memory`], and must check what it finds there. It gives none where that makes no
/// sense, which costs one sample. [`Agent::inspect_with`](crate::Agent::inspect_with) installs it.
pub trait Inspector: Send + Sync {
    /// For a VM that keeps a list of its threads. That is read about once a second, so a VM should also call
    /// [`GuestThread::add_current`] on each new thread.
    fn threads(&self, _memory: &Memory) -> Vec<GuestThread> {
        Vec::new()
    }

    /// What the thread is doing, and the frame whose time that is: the innermost, or the one that a debug hook was
    /// called for. This is asked about 70 times in each second of CPU time.
    fn observe(&self, memory: &Memory, root: usize) -> Option<(State, GuestFrame)>;

    /// Adds the thread's frames, innermost first, until there are `most`. This is asked only for a profile.
    fn walk(
        &self,
        memory: &Memory,
        root: usize,
        frames: &mut Vec<GuestFrame>,
        most: usize,
    ) -> Option<()>;

    /// The frame's pc, and a fingerprint that tells its function from an earlier one at the same address.
    fn locate(&self, memory: &Memory, frame: GuestFrame) -> Option<(u32, u64)>;

    /// The name, the file and the lines of a function that has just been located.
    fn describe(&self, memory: &Memory, function: usize) -> Option<FunctionInfo>;
}

/// A frame as an [`Inspector`] has found it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuestFrame {
    /// The address of the VM's record of its function.
    pub function: usize,
    /// Where it is in that function, in any form.
    pub position: usize,
    /// Compiled code runs it, as a function of its own or inlined.
    pub is_compiled: bool,
}

impl GuestFrame {
    /// The state of a thread that runs this frame.
    pub fn state(self) -> State {
        if self.is_compiled { State::Compiled } else { State::Interpreted }
    }
}

/// A function, and the line in it.
pub(super) type Located = (Arc<FunctionInfo>, u32);

/// The functions that samples have met, each with its fingerprint.
#[derive(Default)]
pub(super) struct Functions {
    known: FxHashMap<usize, (u64, Arc<FunctionInfo>)>,
    instructions: usize,
}

impl Functions {
    pub fn locate(
        &mut self,
        inspector: &dyn Inspector,
        memory: &Memory,
        frame: GuestFrame,
    ) -> Option<Located> {
        let (pc, fingerprint) = inspector.locate(memory, frame)?;
        if self.known.get(&frame.function).is_none_or(|known| known.0 != fingerprint) {
            let info = inspector.describe(memory, frame.function)?;
            if self.instructions > MAX_CACHED_INSTRUCTIONS {
                *self = Functions::default();
            }
            self.instructions += info.lines.len();
            self.known.insert(frame.function, (fingerprint, info.into()));
        }
        let info = &self.known[&frame.function].1;
        Some((info.clone(), info.line_of(pc)))
    }
}
