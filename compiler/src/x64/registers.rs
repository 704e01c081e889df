//! The role of each register.
//!
//! `rsp` and `rbp` hold the native frame, `r15` the context, and `r11` and `xmm15` are scratch. The
//! allocator has the rest. It prefers those that a C call clobbers, which leaves the callee-saved
//! ones for the values that live across calls.

use crate::ir::Width;
use iced_x86::Register;
use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};

pub(super) const CONTEXT: Register = Register::R15;
/// Never allocated, so that the allocator's moves, cold calls and exit stubs can use it.
pub(super) const SCRATCH: Register = Register::R11;

const fn gpr(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

pub(super) const fn xmm(number: usize) -> PReg {
    PReg::new(number, RegClass::Float)
}

pub(super) const RAX: PReg = gpr(0);
pub(super) const RCX: PReg = gpr(1);
pub(super) const RDX: PReg = gpr(2);
pub(super) const RSI: PReg = gpr(6);
pub(super) const RDI: PReg = gpr(7);
pub(super) const INT_ARGUMENTS: [PReg; 6] = [RDI, RSI, RDX, RCX, gpr(8), gpr(9)];
/// A C call passes floats in this many registers, from `xmm0` on.
pub(super) const FLOAT_ARGUMENT_COUNT: usize = 8;
/// The allocatable general registers that a C function may change.
pub(super) const VOLATILE: [PReg; 8] = [RAX, RCX, RDX, RSI, RDI, gpr(8), gpr(9), gpr(10)];
/// Those that it keeps: `rbx` and `r12` to `r14`.
pub(super) const PRESERVED: [PReg; 4] = [gpr(3), gpr(12), gpr(13), gpr(14)];

/// The allocator has this many SSE registers, from `xmm0` on.
pub(super) const FLOAT_COUNT: usize = 15;

/// The register of a class that is never allocated, and so is free for moves.
pub(super) fn scratch(class: RegClass) -> PReg {
    if class == RegClass::Int { gpr(11) } else { xmm(FLOAT_COUNT) }
}

fn set_of(registers: impl IntoIterator<Item = PReg>) -> PRegSet {
    registers.into_iter().fold(PRegSet::empty(), PRegSet::with)
}

pub(super) fn clobbered_by_c() -> PRegSet {
    set_of(VOLATILE.into_iter().chain((0..16).map(xmm)))
}

pub(super) fn clobbered_by_compiled_code() -> PRegSet {
    PRESERVED.into_iter().fold(clobbered_by_c(), PRegSet::with)
}

pub(super) fn machine() -> MachineEnv {
    let none = PRegSet::empty();
    MachineEnv {
        preferred_regs_by_class: [set_of(VOLATILE), set_of((0..FLOAT_COUNT).map(xmm)), none],
        non_preferred_regs_by_class: [set_of(PRESERVED), none, none],
        scratch_by_class: [Some(scratch(RegClass::Int)), Some(scratch(RegClass::Float)), None],
        fixed_stack_slots: Vec::new(),
    }
}

/// iced-x86's name for a register at some width.
pub(super) fn named(register: PReg, width: Width) -> Register {
    let number = register.hw_enc() as u32;
    match (register.class(), width) {
        // iced-x86 lists the four high-byte registers between BL and SPL.
        (RegClass::Int, Width::U8) => Register::AL + if number < 4 { number } else { number + 4 },
        (RegClass::Int, Width::U16) => Register::AX + number,
        (RegClass::Int, Width::U32) => Register::EAX + number,
        (RegClass::Int, Width::U64) => Register::RAX + number,
        _ => Register::XMM0 + number,
    }
}
