//! Copies a native frame of compiled code off the stack, and back.
//!
//! A frame that waits on a call by the compiled convention has all its values in its spill slots, and none of those
//! is an address on the native stack. So it can go on at any place, under any caller.

use super::trampolines::enter;
use std::arch::{asm, naked_asm};

/// The native frame of the compiled code that has called a routine. C declares it as a structure of two pointers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NativeFrame {
    return_address: *const u64,
    frame_pointer: *const u64,
}

impl NativeFrame {
    /// The length of its copy, which has the number of bytes in spill slots, the address at which the code goes on,
    /// and those slots.
    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        1 + (self.frame_pointer.addr() - self.return_address.addr()) / size_of::<u64>()
    }

    /// # Safety
    ///
    /// The call that was given this frame has not returned, and `copy` has room.
    #[inline(always)]
    pub(crate) unsafe fn copy_to(self, copy: *mut u64) {
        let bytes = self.frame_pointer.addr() - self.return_address.addr() - size_of::<u64>();
        // SAFETY: the caller's promise. Unlike Rust, this may read slots that were never written. It takes one word at a
        // time, since a wider load would wait for the stores that have just filled the frame.
        unsafe {
            asm!(
                "mov [{to}], {offset}",
                "2:",
                "mov {word}, [{from} + {offset}]",
                "mov [{to} + {offset} + 8], {word}",
                "sub {offset}, 8",
                "jae 2b",
                to = in(reg) copy,
                from = in(reg) self.return_address,
                offset = inout(reg) bytes => _,
                word = out(reg) _,
                options(nostack),
            )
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

/// Puts a frame back on the stack, and has its call give `result`. Returns what the frame returns.
///
/// # Safety
///
/// `copy` is from [`NativeFrame::copy_to`], and the frame's code still exists. It is read before that code runs.
#[unsafe(naked)]
pub(crate) unsafe extern "C-unwind" fn resume(
    copy: *const u64,
    context: usize,
    result: u64,
) -> u64 {
    naked_asm!(
        ".cfi_startproc",
        // `enter` leaves rax alone, and calls what follows as it would a unit.
        "mov rax, rdx",
        "lea rdx, [rip + 2f]",
        "jmp {enter}",
        "2:",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rdx, [rdi]",
        "test rdx, rdx",
        "jz 4f",
        // The stack is aligned at a call, so the spill slots come in pairs.
        "3:",
        "push qword ptr [rdi + rdx + 8]",
        "push qword ptr [rdi + rdx]",
        "sub rdx, 16",
        "jnz 3b",
        // A return would put the processor's stack of return addresses out of step.
        "4:",
        "jmp qword ptr [rdi + 8]",
        ".cfi_endproc",
        enter = sym enter,
    )
}
