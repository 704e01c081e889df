//! Builds, reads, verifies and optimizes units, without running them.

mod back_end;
mod builder;
mod counts;
mod moves;
mod passes;
mod purity;
mod rules;
mod samples;
mod text;
mod verifier;
