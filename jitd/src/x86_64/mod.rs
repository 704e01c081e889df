//! Everything that the `jitd` command knows about x86-64: its instructions, registers, features and
//! page size. No other module of this crate depends on the architecture.

mod disassembly;

pub use disassembly::{Annotations, disassemble};

use jitd_compiler::CpuFeatures;

pub const PAGE_BYTES: usize = 4096;
/// perf's number for the instruction pointer, `PERF_REG_X86_IP`.
pub const PERF_INSTRUCTION_POINTER: u32 = 8;
/// The opcode of `jmp rel32`, which replaces a patchpoint's `nop` when its code is invalidated.
const JUMP: u8 = 0xE9;
/// The general-purpose registers, by their number in the encoding.
const GPRS: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];

/// The features of this machine that the compiler can use.
pub fn cpu_features() -> CpuFeatures {
    CpuFeatures {
        sse41: is_x86_feature_detected!("sse4.1"),
        avx: is_x86_feature_detected!("avx"),
        bmi2: is_x86_feature_detected!("bmi2"),
    }
}

/// Whether the patchpoint at `offset` has been turned into a jump.
pub fn is_patched(code: &[u8], offset: u32) -> bool {
    code.get(offset as usize) == Some(&JUMP)
}

pub fn integer_register(number: u8) -> String {
    GPRS[usize::from(number)].into()
}

pub fn float_register(number: u8) -> String {
    format!("xmm{number}")
}

/// The operand for a slot at a negative offset from the frame pointer.
pub fn stack_slot(offset: i32) -> String {
    format!("[rbp-{:#x}]", -offset)
}
