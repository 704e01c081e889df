//! What `make install` installs, against the tools and programs that it is used with.
//!
//! `scripts/with_tools.sh` finds the tools, and knows these tests by the names of their modules.

#[path = "operations/installed.rs"]
mod installed;
#[path = "operations/liblua.rs"]
mod liblua;
#[path = "operations/luajit.rs"]
mod luajit;
#[path = "operations/package.rs"]
mod package;
#[path = "operations/programs.rs"]
mod programs;
#[path = "operations/prometheus.rs"]
mod prometheus;
#[path = "operations/systemd.rs"]
mod systemd;
