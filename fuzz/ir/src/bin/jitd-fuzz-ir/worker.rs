//! The process that runs machine code, and that a fault may crash or hang.

use crate::Options;
use anyhow::Result;
use jitd_fuzz_ir::{Coverage, Failure, check, check_passes, examine, generate, mutant};
use std::process::ExitCode;

/// One unit in so many is also interpreted and printed after each pass.
const FOLLOW_EVERY: u64 = 64;
/// Of processor time, so a busy machine makes no difference.
const SECONDS_FOR_A_UNIT: usize = 2;
/// A file gets one more second for each so many bytes.
const BYTES_IN_A_SECOND: usize = 20_000;
/// The status for a case that is invalid or undefined, as opposed to one that shows a fault.
pub const BAD_CASE: u8 = 3;

/// Has `SIGPROF` end the process if the next unit hangs.
fn set_deadline(seconds: usize) {
    let [it_value, it_interval] =
        [seconds, 0].map(|it| libc::timeval { tv_sec: it as i64, tv_usec: 0 });
    let timer = libc::itimerval { it_value, it_interval };
    // SAFETY: the call only reads `timer`.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

fn status(outcome: Result<(), Failure>) -> ExitCode {
    match outcome.inspect_err(|failure| eprintln!("{failure}")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Refused(_) | Failure::Undefined(_)) => BAD_CASE.into(),
        Err(_) => ExitCode::FAILURE,
    }
}

pub fn replay(text: &str) -> ExitCode {
    set_deadline(SECONDS_FOR_A_UNIT + text.len() / BYTES_IN_A_SECOND);
    status(examine(text, &mut Coverage::default()))
}

fn try_generated(seed: u64, coverage: &mut Coverage) -> Result<(), Failure> {
    let case = generate(seed);
    check(&case, coverage)?;
    if seed.is_multiple_of(FOLLOW_EVERY) { check_passes(&case, coverage) } else { Ok(()) }
}

fn try_mutant(seed: u64, coverage: &mut Coverage) -> Result<(), Failure> {
    match examine(&mutant(seed), coverage) {
        Err(Failure::Refused(_) | Failure::Undefined(_)) => Ok(()),
        outcome => outcome,
    }
}

/// Prints each seed before it is tried, and the coverage once all have passed.
pub fn run(options: &Options) -> Result<ExitCode> {
    let mut coverage = Coverage::default();
    let attempt = if options.mutate { try_mutant } else { try_generated };
    for seed in options.seeds() {
        println!("{seed}");
        set_deadline(SECONDS_FOR_A_UNIT);
        if let Err(failure) = attempt(seed, &mut coverage) {
            return Ok(status(Err(failure)));
        }
    }
    println!("{}", serde_json::to_string(&coverage)?);
    Ok(ExitCode::SUCCESS)
}
