//! The machine code of the world's routines. Each saves its argument registers, has the world do
//! the work, and clobbers every register that its convention allows it to.

use crate::world::{Arguments, ROUTINE_COUNT, ROUTINE_SPACING};
use std::arch::naked_asm;

/// What a routine was called with, and where it leaves its answer.
#[repr(C)]
pub(super) struct Call {
    pub arguments: Arguments,
    /// For `rax` and `xmm0`.
    pub results: [u64; 2],
    pub context: usize,
    pub index: usize,
}

impl Call {
    /// The call lies right below the return address and the saved frame pointer.
    pub fn is_stack_aligned(&self) -> bool {
        (std::ptr::from_ref(self).addr() + size_of::<Call>()).is_multiple_of(16)
    }
}

pub(super) fn first_address() -> usize {
    (entries as *const () as usize).next_multiple_of(ROUTINE_SPACING)
}

#[unsafe(naked)]
unsafe extern "C" fn entries() {
    naked_asm!(
        ".set .Lroutine_index, 0",
        ".rept {count}",
        ".balign {spacing}",
        "mov eax, offset .Lroutine_index",
        "jmp {body}",
        ".set .Lroutine_index, .Lroutine_index + 1",
        ".endr",
        count = const ROUTINE_COUNT,
        spacing = const ROUTINE_SPACING,
        body = sym body,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn body() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "push rax",
        "push r15",
        "sub rsp, 80",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd qword ptr [rsp + 8 * \\number], xmm\\number",
        ".endr",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".endr",
        "mov rdi, rsp",
        "and rsp, -16",
        "call {serve}",
        "test al, al",
        "mov rax, 0x5150515051505150",
        "jz 2f",
        ".irp register, rbx, r12, r13, r14",
        "mov \\register, rax",
        ".endr",
        "2:",
        ".irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
        "mov \\register, rax",
        ".endr",
        ".irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movq xmm\\number, rax",
        ".endr",
        "mov rax, [rbp - 32]",
        "movsd xmm0, qword ptr [rbp - 24]",
        "leave",
        "ret",
        serve = sym super::serve,
    )
}
