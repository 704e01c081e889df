//! The agent's C ABI. cbindgen makes `include/jitd.h` from this crate, with its comments.
//!
//! Each function is a thin layer over the Rust item of the same name. Whatever comes from C is checked
//! as far as it can be, and [`boundary::guard`] keeps panics from crossing.

// The names are those of C, and the header's opening has the rules that make a call safe.
#![allow(non_camel_case_types, clippy::missing_safety_doc, clippy::enum_variant_names)]

mod agent;
mod boundary;
mod builder;
mod exit;
mod external;
mod flow;
mod function;
mod objects;
mod profile;
mod running;
mod terms;
mod vm;
mod warm;

#[global_allocator]
static ALLOCATOR: jitd_agent::Allocator = jitd_agent::Allocator;
