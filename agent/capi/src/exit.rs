//! Exits: the frames that compiled code hands back, and what a host's callbacks can ask about them.

use crate::boundary::*;
use crate::terms::{JitdGuestValue, JitdReason};
use jitd_agent::{Exit, ExitFrame, Exited, FrameState, GuestValue};
use std::cell::RefCell;

/// Compiled code that has stopped. It lasts until the callback returns.
pub struct JitdExit<'a>(pub &'a Exit<'a>);

/// The fields of an object that was virtual.
pub struct JitdFields<'a>(pub &'a dyn Fn(usize) -> GuestValue);

/// A frame for the interpreter to finish.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct JitdFrameState {
    /// That of its function.
    pub token: usize,
    /// Where the last frame resumes. Each other waits on the call at its pc.
    pub pc: u32,
    /// Its slot 0, counted from the first frame's.
    pub base: u32,
    /// See jitd_set_note.
    pub note: u32,
    pub reserved: u32,
}

impl From<FrameState> for JitdFrameState {
    fn from(FrameState { token, pc, base, note, .. }: FrameState) -> JitdFrameState {
        JitdFrameState { token, pc, base: base.0, note, reserved: 0 }
    }
}

/// A slot, counted from its own frame's first.
#[repr(C)]
pub struct JitdSlot {
    pub slot: u32,
    pub value: JitdGuestValue,
}

fn frame_of<'a>(exit: Option<&JitdExit<'a>>, index: usize) -> Result<ExitFrame<'a>> {
    given(exit, "exit")?.0.frames().nth(index).ok_or_else(|| {
        format!("the exit has no frame {index}; jitd_exit_frame_count says how many it has")
    })
}

/// A JitdReason.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_reason(exit: Option<&JitdExit>) -> u32 {
    with(exit, |exit| JitdReason::of(exit.0.reason()))
}

/// The context that the code was entered with.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_context(exit: Option<&JitdExit>) -> usize {
    with(exit, |exit| exit.0.context())
}

/// The unit's own frame, which has index 0, and those that were inlined.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_frame_count(exit: Option<&JitdExit>) -> usize {
    with(exit, |exit| exit.0.frames().count())
}

/// One of those frames.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_frame(exit: Option<&JitdExit>, index: usize) -> JitdFrameState {
    guard(|| {
        let ExitFrame { function, pc, base, note, .. } = frame_of(exit, index)?;
        Ok(JitdFrameState { token: function.token(), pc, base: base.0, note, reserved: 0 })
    })
}

/// The live slots of a frame that memory lacks. Writes as many as fit, and returns how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_exit_slots(
    exit: Option<&JitdExit>,
    frame: usize,
    out: *mut JitdSlot,
    capacity: usize,
) -> usize {
    guard(|| {
        let frame = frame_of(exit, frame)?;
        let slots =
            frame.slots().map(|(slot, value)| JitdSlot { slot: slot.0, value: value.into() });
        // SAFETY: C passes so much room.
        Ok(unsafe { fill(out, capacity, slots) })
    })
}

/// Likewise, one value for each reference count that the code leaves to the host. Those in the frames
/// come with none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_exit_counts(
    exit: Option<&JitdExit>,
    out: *mut JitdGuestValue,
    capacity: usize,
) -> usize {
    // SAFETY: C passes so much room.
    with(exit, |exit| unsafe { fill(out, capacity, exit.0.counts().map(Into::into)) })
}

/// The unit's tally, as it was before the instruction at which the guest resumes.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_tally(exit: Option<&JitdExit>) -> i64 {
    with(exit, |exit| exit.0.tally())
}

/// The token and the pc of the instruction whose speculation failed.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_blame(exit: Option<&JitdExit>) -> JitdFrameState {
    with(exit, |exit| {
        let (function, pc) = exit.0.blame();
        JitdFrameState { token: function.token(), pc, ..Default::default() }
    })
}

/// The kind that failed a guard on kinds, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_guilty_kind(exit: Option<&JitdExit>) -> i32 {
    with(exit, |exit| exit.0.guilty_kind()).map_or(-1, |kind| kind.0.into())
}

/// Whether this is a pause, in code whose assumptions still hold and whose objects have not moved.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_exit_can_resume(exit: Option<&JitdExit>) -> bool {
    with(exit, |exit| exit.0.resume().is_some())
}

/// One of them, in the order that jitd_new_object was given.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_field(fields: Option<&JitdFields>, index: usize) -> JitdGuestValue {
    with(fields, |fields| fields.0(index).into())
}

/// The most frames that a unit can have at once, its own among them.
pub const JITD_MAX_FRAMES: usize = 16;

/// How a run of compiled code ended.
#[repr(C)]
pub struct JitdRun {
    /// What the unit returned.
    pub result: u64,
    /// After an exit: a JitdReason, the tally, and the frames, the unit's own first.
    pub reason: u32,
    pub tally: i64,
    pub frame_count: usize,
    /// Only jitd_call_suspendable_code can make more than fit here.
    pub frames: [JitdFrameState; JITD_MAX_FRAMES],
    /// All of them, until the thread next runs compiled code.
    pub all_frames: *const JitdFrameState,
    pub reserved: [u64; 3],
}

impl From<Exited> for JitdRun {
    fn from(Exited { reason, frames, tally, .. }: Exited) -> JitdRun {
        thread_local!(static ALL: RefCell<Vec<JitdFrameState>> = RefCell::default());
        let mut run = JitdRun {
            result: 0,
            reason: JitdReason::of(reason),
            tally,
            frame_count: frames.len(),
            frames: std::array::from_fn(|index| {
                frames.get(index).copied().map(Into::into).unwrap_or_default()
            }),
            all_frames: std::ptr::null(),
            reserved: [0; _],
        };
        _ = ALL.try_with(|all| {
            let mut all = all.borrow_mut();
            all.clear();
            all.shrink_to(frames.len().max(4 * JITD_MAX_FRAMES));
            all.extend(frames.into_iter().map(JitdFrameState::from));
            run.all_frames = all.as_ptr();
        });
        run
    }
}
