//! Guest functions.

use crate::boundary::*;
use jitd_agent::{Function, FunctionInfo};

/// A guest function's profile and code. It serves one VM.
pub struct JitdFunction(pub Function);

/// What the agent is told of a guest function.
#[repr(C)]
pub struct JitdFunctionSpec {
    pub size: usize,
    /// The host's way back to its own record, such as an address or an index.
    pub token: usize,
    pub name: JitdText,
    /// Where it is defined.
    pub file: JitdText,
    pub line: u32,
    /// How many pcs there are. Where a pc is an offset in bytes, so is this.
    pub instruction_count: u32,
    /// The source line of each pc, or NULL.
    pub lines: *const u32,
    /// The bytecode is for a stack machine, whose instructions count for half in the inlining budget.
    pub is_stack_code: bool,
}

/// It takes 20 bytes for each instruction, and more for those that record a profile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_function_new(
    spec: *const JitdFunctionSpec,
) -> Option<Box<JitdFunction>> {
    guard(|| {
        // SAFETY: C passes such a struct.
        let spec = unsafe { read_sized(spec) }?;
        let count = crate::flow::checked_length(spec.instruction_count)?;
        // SAFETY: it has a line for each instruction, if any.
        let lines = unsafe { array(spec.lines, count) };
        allocate(count, || {
            let lines = lines.map_or_else(|_| vec![spec.line; count], Vec::from);
            let info = FunctionInfo::new(spec.token, spec.name.read(), lines);
            let info = if spec.is_stack_code { info.for_stack_machine() } else { info };
            JitdFunction(Function::new(info.defined_at(spec.file.read(), spec.line)))
        })
    })
}

/// Cancels its compiles and lets go of its code. Call it when the guest frees the function.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_free(function: Option<Box<JitdFunction>>) {
    if let Some(function) = function {
        with(Some(function), |function| function.0.retire());
    }
}

/// False while jitd_vm_set_enabled has switched it off. It must not be inlined then.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_is_enabled(function: Option<&JitdFunction>) -> bool {
    with(function, |function| function.0.is_enabled())
}

/// An address that stands for the function in jitd_require_code_of, for the host to keep in its own object. It lasts as
/// long as the function.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_call_target(function: Option<&JitdFunction>) -> usize {
    with(function, |function| function.0.call_target())
}

/// For a function that is ticked early, for its profile. It gets no code for so many more ticks.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_postpone(function: Option<&JitdFunction>, ticks: u32) {
    with(function, |function| function.0.postpone(ticks));
}
