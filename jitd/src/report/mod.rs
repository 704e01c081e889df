//! Turns what the daemon knows about processes into the reports of `jitd top`, `deopts` and `run`.

pub mod advice;
mod costs;
mod process;
mod remedies;
mod sites;
mod text;

pub use costs::Costs;
pub use process::{Process, processes};
pub use sites::rank_sites;
pub use text::{function_table, obstacles, process_table, site_table, size};
