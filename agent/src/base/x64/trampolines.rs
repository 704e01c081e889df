//! The ways into and out of compiled code. `jitd_compiler::output` states the conventions.

use crate::Outcome;
use crate::vm::Compiled;
use std::arch::naked_asm;

/// The address at which a unit's code starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Entry(usize);

impl Entry {
    #[doc(hidden)]
    pub fn at(address: usize) -> Entry {
        Entry(address)
    }

    /// For a host whose C code or compiled code calls it.
    pub fn address(self) -> usize {
        self.0
    }
}

/// Runs compiled code, and returns its result or the host's [`Outcome::Leave`]. This frame holds
/// nothing, so `longjmp` and exceptions may cross it. C code can call it as `jitd_enter`.
///
/// # Safety
///
/// `entry` comes from a [`crate::Vm`] that still exists and that this thread is using. The unit
/// was a correct translation, and `argument` and `context` are what it expects.
#[unsafe(naked)]
#[unsafe(export_name = "jitd_enter")]
pub unsafe extern "C-unwind" fn enter(argument: usize, context: usize, entry: Entry) -> u64 {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        // The second push of r15 aligns the stack.
        ".irp register, rbx, r12, r13, r14, r15, r15",
        "push \\register",
        ".endr",
        ".cfi_offset rbx, -24",
        ".cfi_offset r12, -32",
        ".cfi_offset r13, -40",
        ".cfi_offset r14, -48",
        ".cfi_offset r15, -56",
        "mov r15, rsi",
        "call rdx",
        ".irp register, r15, r15, r14, r13, r12, rbx, rbp",
        "pop \\register",
        ".endr",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// What `exit_handler` puts on the stack, and what the stub put above it.
#[repr(C)]
struct Saved {
    xmms: [u64; 16],
    gprs: [u64; 16],
    return_address: usize,
    exit_index: usize,
}

const RBP: usize = 5;
const R11: usize = 11;
const R15: usize = 15;

/// The registers and frame of code that has stopped at an exit.
pub(crate) struct Machine<'a>(&'a Saved);

impl Machine<'_> {
    pub fn gpr(&self, number: u8) -> u64 {
        self.0.gprs[usize::from(number)]
    }

    pub fn xmm(&self, number: u8) -> u64 {
        self.0.xmms[usize::from(number)]
    }

    pub fn context(&self) -> usize {
        self.0.gprs[R15] as usize
    }

    pub fn spilled(&self, offset: i32) -> u64 {
        let frame = self.0.gprs[RBP] as *const u64;
        let place = frame.wrapping_byte_offset(offset as isize);
        assert!(place < frame && place.addr() > (&raw const self.0.exit_index).addr());
        // SAFETY: the place lies in the stopped code's frame, which stays until the handler returns.
        unsafe { place.read() }
    }
}

pub(crate) fn exit_handler_address() -> usize {
    exit_handler as *const () as usize
}

#[unsafe(naked)]
unsafe extern "C" fn exit_handler() {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rsp, rbx, rdx, rcx, rax",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "sub rsp, 128",
        ".cfi_adjust_cfa_offset 128",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movsd qword ptr [rsp + 8 * \\number], xmm\\number",
        ".endr",
        "mov rdi, rsp",
        "call {dispatch}",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movsd xmm\\number, qword ptr [rsp + 8 * \\number]",
        ".endr",
        "add rsp, 128",
        ".cfi_adjust_cfa_offset -128",
        "test al, al",
        // The saved stack pointer is passed over by popping rbp twice.
        ".irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    )
}

/// Returns whether the code leaves, in which case its result is in the saved `r11`.
extern "C" fn dispatch(saved: &mut Saved) -> bool {
    // SAFETY: the stub put the unit's owner in r11, and the VM keeps the owner of entered code.
    let compiled = unsafe { &*(saved.gprs[R11] as *const Compiled) };
    let outcome = crate::deopt::exit::handle(compiled, saved.exit_index, &Machine(saved));
    if let Outcome::Leave(result) = outcome {
        saved.gprs[R11] = result;
    }
    outcome != Outcome::Resume
}
