//! The dashboards, alert rules and units, against the tools that operators run them with.
//!
//! `scripts/with_tools.sh` finds the tools, and knows these tests by the names of their modules.

#[path = "operations/programs.rs"]
mod programs;
#[path = "operations/prometheus.rs"]
mod prometheus;
#[path = "operations/systemd.rs"]
mod systemd;
