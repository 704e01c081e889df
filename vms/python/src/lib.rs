//! Stock CPython as a host of the jitd agent. `docs/python.md` tells how the parts work together.
//!
//! Each layer imports only from those below it.
//!
//! | Layer | Holds |
//! |---|---|
//! | `extension` | the entry points: the module `jitd._native`, and callbacks from CPython and `csrc` |
//! | `tiering` | the sampler that finds warm code, and the driver that has it profiled and compiled |
//! | `profiler`, `deopt` | recording what the interpreter does; rebuilding its frames at a side exit |
//! | `explain`, `inspector` | saying why an exit was taken; reading a running thread's frames, for samples |
//! | `translate` | bytecode and a profile to IR |
//! | `jit` | the state that those share: a record for each warm code object, and the watches |
//! | `cpython` | typed handles on objects and frames, and the declarations of the C runtime |
//! | `bytecode`, `service_name` | decoding, control flow, argument binding and the command line, with no need of an interpreter |
//! | `abi` | raw offsets and constants, generated from CPython's headers |
//!
//! `csrc` is the runtime, in C on CPython's internal headers. It enters compiled code, has the general
//! case of each instruction, and hooks into the interpreter. All of this runs under the GIL.

pub mod bytecode;
pub mod service_name;

#[cfg(feature = "extension")]
mod abi;
#[cfg(feature = "extension")]
mod cpython;
#[cfg(feature = "extension")]
mod deopt;
#[cfg(feature = "extension")]
mod explain;
#[cfg(feature = "extension")]
mod extension;
#[cfg(feature = "extension")]
mod inspector;
#[cfg(feature = "extension")]
mod jit;
#[cfg(feature = "extension")]
mod profiler;
#[cfg(feature = "extension")]
mod tiering;
#[cfg(feature = "extension")]
mod translate;

#[cfg(feature = "extension")]
#[global_allocator]
static ALLOCATOR: jitd_agent::Allocator = jitd_agent::Allocator;
