//! Keeps each coroutine's suspended frames for `csrc/ljit_coroutine.c`.

use crate::state::{Frames, Jit};
use jitd_agent::{NativeFrame, SuspendedFrames};

/// `held` is the coroutine's own pointer, which is null while it has no frames.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_save_frame(
    jit: &Jit,
    held: &mut Option<Frames>,
    callee: usize,
    frame: NativeFrame,
) {
    if held.is_none() {
        *held = jit.spare_frames.take();
    }
    if let Some([frames]) = held.as_deref_mut() {
        // SAFETY: the routine that was given the frame is the caller, and a coroutine has one state.
        unsafe { frames.save(&jit.vm, frame, callee) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_awaited_call(jit: &Jit, frames: Option<&mut SuspendedFrames>) -> usize {
    frames.and_then(|frames| frames.innermost(&jit.vm)).unwrap_or(0)
}

/// Errors `longjmp` across this, which holds nothing.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn jitd_lua_resume_frame(
    frames: *mut SuspendedFrames,
    thread: usize,
    result: u64,
) -> u64 {
    // SAFETY: C has found that the awaited call has ended, and has checked the native stack.
    unsafe { SuspendedFrames::resume(frames, thread, result) }
}

/// A closing state drops its JIT first, and its coroutines afterwards.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_drop_frames(jit: Option<&Jit>, held: &mut Option<Frames>) {
    if let Some((frames, jit)) = held.take().zip(jit) {
        jit.spare_frames.keep(frames);
    }
}
