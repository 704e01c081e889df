//! Finds wrong results in the compiler.
//!
//! A [`Case`] is a unit with some inputs. It is read from a file, made by [`generate`], or is a
//! [`mutant`] of that. [`check`] runs it on the interpreter and as machine code, each in a fresh
//! copy of one small [`world`], and compares all that a host could observe.
//!
//! A new op needs its meaning in `interpret`, a recipe in `generate` and a file in `tests/files`.
//! The tests fail until it has all three.

mod case;
mod check;
mod coverage;
mod generate;
pub mod interpret;
mod mutate;
mod native;
mod shrink;
pub mod world;

pub use case::{Case, Run};
pub use check::{Failure, check, check_passes, examine, first_wrong_pass, reference};
pub use coverage::Coverage;
pub use generate::generate;
pub use mutate::mutant;
pub use shrink::shrink;
pub use world::observation::Observation;
