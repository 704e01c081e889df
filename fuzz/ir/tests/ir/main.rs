//! Runs the file tests and short fuzz campaigns, and shows that the fuzzer's own parts work.

mod campaigns;
mod diagnosis;
mod divisions;
mod files;
mod undefined;
