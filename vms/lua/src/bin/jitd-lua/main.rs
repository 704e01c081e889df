//! The `jitd-lua` command, a drop-in for `lua` 5.4.
//!
//! The entry point is C's `main`, because Rust's would ignore SIGPIPE and handle SIGSEGV. Scripts,
//! C modules and child processes must see neither.

#![cfg_attr(not(test), no_main)]

mod input;
mod lua;
mod options;
mod repl;
mod run;
mod stdio;

use std::ffi::{CStr, c_char, c_int};

#[global_allocator]
static ALLOCATOR: jitd_lua::Allocator = jitd_lua::Allocator;

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    let arguments: Vec<&CStr> = (0..argc as usize)
        // SAFETY: the C runtime passes `argc` strings that last as long as the process.
        .map(|index| unsafe { CStr::from_ptr(*argv.add(index)) })
        .collect();
    run::command_line(&arguments)
}
