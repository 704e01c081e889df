//! The daemon and its commands, as real processes on private sockets. These tests also run
//! `jitd-lua`, which `cargo test --workspace` builds.

mod advice;
mod bad_peers;
mod bisect;
mod canaries;
mod code;
mod compile;
mod config;
mod costs;
mod counting;
mod deopts;
mod harness;
mod http;
mod lifecycle;
mod limits;
mod lying_host;
mod names;
mod namespaces;
mod outages;
mod profile;
mod run;
mod set;
mod store;
mod top;
mod users;
mod versions;
