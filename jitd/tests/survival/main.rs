//! jitd never takes its host down. Each test injects a fault into a process that embeds Lua, which
//! must then print and end as it does under `off`.

mod compiler_panic;
mod exports;
#[expect(dead_code, unused_imports, reason = "other tests use the rest")]
#[path = "../service/harness/mod.rs"]
mod harness;
mod held_compile;
mod hooks;
mod host;
mod in_flight;
mod life;
mod lua;
mod out_of_memory;
mod sandboxes;
mod threads;
