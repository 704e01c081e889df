//! Drives the runner as a user would, with shell scripts for VMs.

mod apps;
mod awfy;
mod bad_input;
mod checks;
mod idioms;
mod lua_apps;
mod method;
mod mock;
mod python;
mod requests;
mod startup;
mod warm;
mod workers;
