//! Builds small units through the public API, and runs them.

mod code_memory;
mod direct_calls;
mod driver;
mod encodings;
mod fake_daemon;
mod fibers;
mod invalidation;
mod link;
mod machine_ops;
mod memory_ops;
mod misuse;
mod policy;
mod pressure;
mod reclaim;
mod reports;
mod rig;
mod short_way;
mod tiering;
mod unwinding;
