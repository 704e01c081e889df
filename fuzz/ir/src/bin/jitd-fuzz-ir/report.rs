//! Prints a failure as a small file test, with what went wrong in its comments.

use crate::Options;
use crate::worker::BAD_CASE;
use anyhow::Result;
use jitd_compiler::verify;
use jitd_fuzz_ir::{Case, reference, shrink};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::panic::catch_unwind;
use std::process::{Command, Output, Stdio};

/// What a worker said as it failed, and any signal that ended it.
pub fn ending(output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    match output.status.signal() {
        Some(libc::SIGPROF) => format!("{said}the compiler or its code hangs"),
        Some(_) => format!("{said}the process died of {}", output.status),
        None => said.trim().into(),
    }
}

/// Replays a case in a process of its own, and returns the fault that it shows.
fn fault_in(case: &Case) -> Result<Option<String>> {
    let mut child = Command::new(std::env::current_exe()?)
        .args(["--replay", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    child.stdin.take().expect("it is piped").write_all(case.to_string().as_bytes())?;
    let output = child.wait_with_output()?;
    let is_fault = !output.status.success() && output.status.code() != Some(BAD_CASE.into());
    Ok(is_fault.then(|| ending(&output)))
}

fn comment(text: &str) {
    text.lines().for_each(|line| println!("; {line}"));
}

pub fn failure(options: &Options, seed: u64, ending: &str) -> Result<()> {
    comment(&format!("seed {seed} fails{}", if options.mutate { " with --mutate" } else { "" }));
    let text = options.text_of(seed);
    let valid = catch_unwind(|| text.parse::<Case>().ok().filter(|it| verify(&it.unit).is_ok()));
    let fails = |case: &Case| matches!(fault_in(case), Ok(Some(_)));
    let Some(case) = valid.ok().flatten().filter(fails) else {
        comment(ending);
        print!("{text}");
        return Ok(());
    };
    let mut case = shrink(case, fails);
    comment(fault_in(&case)?.as_deref().unwrap_or(ending));
    for run in &mut case.runs {
        run.expected = reference(&case.unit, &run.input).ok().map(|it| it.to_string());
    }
    print!("{case}");
    Ok(())
}
