//! Drives the runner as a user would, with shell scripts for VMs.

mod awfy;
mod bad_input;
mod checks;
mod method;
mod mock;
mod python;
mod startup;
mod warm;
