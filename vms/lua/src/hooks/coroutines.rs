//! Keeps each coroutine's suspended frames for `csrc/ljit_coroutine.c`.

use crate::abi;
use crate::state::Jit;
use jitd_agent::{NativeFrame, SuspendedFrames};

#[unsafe(no_mangle)]
unsafe extern "C" fn jitd_lua_save_frame(
    jit: &Jit,
    frames: &SuspendedFrames,
    callee: usize,
    frame: NativeFrame,
) {
    // SAFETY: the routine that was given the frame is the caller, and a coroutine has one state.
    unsafe { frames.save(&jit.vm, frame, callee) };
}

/// Errors `longjmp` across this, which holds nothing.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn jitd_lua_resume_frame(
    jit: &Jit,
    frames: &SuspendedFrames,
    callee: usize,
    thread: usize,
    result: u64,
) -> u64 {
    // SAFETY: the call has just ended, C drops the frames before any other can, and it has checked the native stack.
    unsafe { frames.resume(&jit.vm, callee, thread, result, abi::NOT_SUSPENDED as u64) }
}

/// A closing state drops its JIT first, and its coroutines afterwards.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_drop_frames(jit: Option<&Jit>, frames: &mut SuspendedFrames) {
    match jit {
        Some(jit) => frames.clear(&jit.vm),
        None => *frames = SuspendedFrames::default(),
    }
}
