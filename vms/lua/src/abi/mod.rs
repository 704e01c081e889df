//! What Lua's C code defines: structures, constants, and the functions that the JIT calls.
//!
//! Compiled code reads Lua's structures by offset, so a mirror that is out of date would corrupt
//! memory in silence. Each mirror is therefore declared through a macro of [`mirror`], which also
//! records what it claims about C. `build.rs` includes this folder, turns the claims into
//! `_Static_assert`s, and compiles them with Lua. So nothing here may import from another module.

pub mod constants;
mod functions;
mod mirror;
mod structs;

pub use {constants::*, functions::*, structs::*};

/// C source that compiles only if every mirror is right.
#[allow(dead_code, reason = "only build.rs calls it")]
pub fn static_assertions() -> String {
    let assertion = |(expression, value): mirror::Claim| {
        let message = format!("src/abi expects {expression} to be {value}");
        format!("_Static_assert(({expression}) == {value}, {message:?});\n")
    };
    [struct_claims(), constant_claims(), enum_claims()]
        .concat()
        .into_iter()
        .map(assertion)
        .collect()
}
