//! Parts of the agent's own program image that only assembly can declare.

use super::PAGE;
use std::arch::naked_asm;
use std::ffi::c_void;

pub(crate) const STATIC_CODE_BYTES: usize = 2 << 20;

/// Zeroed pages for compiled code to be mapped over. The linker's unwind tables cover them, with the rule
/// that every instruction there has a frame pointer.
#[unsafe(naked)]
pub(crate) extern "C" fn static_code_area() -> *mut c_void {
    naked_asm!(
        ".pushsection .bss.jitd_compiled_code, \"aw\", @nobits",
        ".balign {page}",
        "jitd_compiled_code:",
        ".cfi_startproc",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        ".zero {bytes}",
        ".cfi_endproc",
        ".popsection",
        "lea rax, [rip + jitd_compiled_code]",
        "ret",
        page = const PAGE,
        bytes = const STATIC_CODE_BYTES,
    )
}

/// Never called: it only has to be linked.
///
/// In a library that `dlopen` has loaded, a thread's first use of a thread-local variable calls `malloc`.
/// But if the library has one TLS descriptor, the loader puts all of its variables in static TLS, provided
/// that there is room. So this function has one.
#[unsafe(naked)]
pub(crate) extern "C" fn ask_for_static_tls() {
    naked_asm!(
        ".pushsection .tbss.jitd, \"awT\", @nobits",
        "jitd_static_tls: .zero 1",
        ".popsection",
        "leaq jitd_static_tls@tlsdesc(%rip), %rax",
        "call *jitd_static_tls@tlscall(%rax)",
        "ret",
        options(att_syntax),
    )
}
