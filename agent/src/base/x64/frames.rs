//! Copies a native frame of compiled code off the stack, and back.
//!
//! A frame that waits on a call by the compiled convention has all its values in its own words, and none of those
//! is an address on the native stack. So it can go on at any place, under any caller.

use super::trampolines::{Entry, enter};
use std::arch::naked_asm;

/// The native frame of the compiled code that has called a routine. C declares it as a structure of two pointers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NativeFrame {
    return_address: *const u64,
    frame_pointer: *const u64,
}

impl NativeFrame {
    /// The address at which the code goes on, and then its spill slots.
    ///
    /// # Safety
    ///
    /// The call that was given this frame has not returned.
    pub(crate) unsafe fn words(&self) -> &[std::mem::MaybeUninit<u64>] {
        // SAFETY: both pointers lie in one frame, which waits on the call.
        unsafe {
            let count = self.frame_pointer.offset_from_unsigned(self.return_address);
            std::slice::from_raw_parts(self.return_address.cast(), count)
        }
    }
}

/// Compiled code calls this with a routine and two words. The routine gets the context, the words and the code's frame.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_with_frame() {
    naked_asm!(
        ".cfi_startproc",
        "mov rax, rdi",
        "mov rdi, r15",
        "mov rcx, rsp",
        "mov r8, rbp",
        "jmp rax",
        ".cfi_endproc",
    )
}

/// The argument of `rebuild_frame`.
#[repr(C)]
struct Copied {
    first: *const (),
    last: *const (),
    result: u64,
}

/// Puts a frame back on the stack, and has its call give `result`. Returns what the frame returns.
///
/// # Safety
///
/// `reversed` has the [words](NativeFrame::words) of a frame, last first, and its code still exists. They are
/// read before any of that code runs.
#[inline(always)]
pub(crate) unsafe fn resume(
    reversed: *const [std::mem::MaybeUninit<u64>],
    context: usize,
    result: u64,
) -> u64 {
    let first = reversed.cast::<u64>();
    let copied =
        Copied { first: first.cast(), last: first.wrapping_add(reversed.len() - 1).cast(), result };
    let entry = Entry::at(rebuild_frame as *const () as usize);
    // SAFETY: `rebuild_frame` keeps the convention of a unit, and the rest is the caller's promise.
    unsafe { enter((&raw const copied).expose_provenance(), context, entry) }
}

/// It jumps where a return would do, so that the processor's stack of return addresses stays in step.
#[unsafe(naked)]
unsafe extern "C" fn rebuild_frame() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsi, [rdi]",
        "mov rdx, [rdi + 8]",
        "mov rax, [rdi + 16]",
        "cmp rsi, rdx",
        "je 3f",
        // The stack is aligned at a call, so the spill slots come in pairs.
        "2:",
        "push qword ptr [rsi]",
        "push qword ptr [rsi + 8]",
        "add rsi, 16",
        "cmp rsi, rdx",
        "jne 2b",
        "3:",
        "jmp qword ptr [rdx]",
        ".cfi_endproc",
    )
}
