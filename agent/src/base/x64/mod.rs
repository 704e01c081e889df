//! All that the agent knows of x86-64. A port to another processor replaces this folder, and the
//! compiler's `x64`.
//!
//! `trampolines` enter and leave compiled code, `frames` move its frames, `patch` encodes what invalidation writes, `unwind` and
//! `elf` describe code to unwinders and debuggers, and `image` has what must be said to the linker
//! in assembly.

pub(crate) mod elf;
pub(crate) mod frames;
pub(crate) mod image;
pub(crate) mod patch;
pub(crate) mod trampolines;
pub(crate) mod unwind;

use jitd_compiler::CpuFeatures;
use std::arch::asm;

pub(crate) const PAGE: usize = 4096;

/// The optional instructions that this machine has.
pub(crate) fn cpu_features() -> CpuFeatures {
    CpuFeatures {
        sse41: is_x86_feature_detected!("sse4.1"),
        avx: is_x86_feature_detected!("avx"),
        bmi2: is_x86_feature_detected!("bmi2"),
    }
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) address, options(nomem, nostack)) };
    address
}

/// Reads a word that Rust may not read, because it is uninitialized or another thread is writing it.
///
/// # Safety
///
/// The address is mapped.
pub(crate) unsafe fn read_racy_word(address: usize) -> usize {
    let word;
    // SAFETY: the caller's promise. To the processor, any mapped word has some value.
    unsafe { asm!("mov {}, [{}]", out(reg) word, in(reg) address, options(readonly, nostack)) };
    word
}
