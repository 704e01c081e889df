//! The ways into and out of compiled code. `jitd_compiler::output` states the conventions.
//!
//! Compiled code preserves no register but the frame pointer and the context, so `enter` saves the C ABI's
//! callee-saved ones, once for any depth of compiled calls. A side exit calls `exit_trampoline`, which saves
//! every register, so that the deoptimizer can find each live value where the compiler left it.

use jitd_compiler::output::{Location, TagTest};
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

/// Runs compiled code, and returns its result or the host's [`Outcome::Leave`](crate::Outcome::Leave). This frame holds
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

/// The registers of code that has stopped at an exit: what `exit_trampoline` pushes, and above it what the
/// exit stub has pushed.
#[repr(C)]
pub(crate) struct MachineState {
    xmms: [u64; 16],
    gprs: [u64; 16],
    return_address: usize,
    exit_index: usize,
}

const RBP: usize = 5;
const R11: usize = 11;
const R15: usize = 15;

impl MachineState {
    /// Which of the unit's exits was taken.
    pub fn exit_index(&self) -> usize {
        self.exit_index
    }

    pub fn context(&self) -> usize {
        self.gprs[R15] as usize
    }

    /// `symbols` has the address of each of the unit's symbols.
    pub fn read(&self, location: Location, symbols: &[usize]) -> u64 {
        match location {
            Location::Gpr(number) => self.gprs[usize::from(number)],
            Location::Xmm(number) => self.xmms[usize::from(number)],
            Location::Stack(offset) => self.spill_slot(offset),
            Location::Bits(bits) => bits,
            Location::Symbol(symbol) => symbols[symbol.as_u32() as usize] as u64,
        }
    }

    pub fn read_tag(&self, test: TagTest, symbols: &[usize]) -> u64 {
        let word = self.read(test.location, symbols);
        let Some(offset) = test.offset else { return word };
        // SAFETY: the stopped code has just read that byte.
        unsafe { (word as *const u8).wrapping_offset(offset as isize).read().into() }
    }

    fn spill_slot(&self, offset: i32) -> u64 {
        let frame = self.gprs[RBP] as *const u64;
        let place = frame.wrapping_byte_offset(offset as isize);
        assert!(place < frame && place.addr() > (&raw const self.exit_index).addr());
        // SAFETY: the place lies in the stopped code's frame, which stays until the handler returns.
        unsafe { place.read() }
    }
}

/// What the exits of one unit call. It returns the unit's result, or `None` to let the code go on.
///
/// The code holds this value's address, so it must stay in place for as long as the code can run.
pub(crate) struct ExitHandler(pub Box<HandleExit>);

type HandleExit = dyn Fn(&MachineState) -> Option<u64>;

pub(crate) fn exit_trampoline_address() -> usize {
    exit_trampoline as *const () as usize
}

#[unsafe(naked)]
unsafe extern "C" fn exit_trampoline() {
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

/// Returns whether the unit returns, in which case its result is in the saved `r11`.
extern "C" fn dispatch(state: &mut MachineState) -> bool {
    // SAFETY: the exit stub has put its unit's handler in r11, and code with a frame is not freed.
    let ExitHandler(handle) = unsafe { &*(state.gprs[R11] as *const ExitHandler) };
    let Some(result) = handle(state) else { return false };
    state.gprs[R11] = result;
    true
}
