//! Decides whether a run computed the right result. A wrong run's time means nothing.

use crate::process::Finished;

#[derive(Clone, Copy)]
pub enum Check {
    /// The program verifies its own result.
    ExitsZero,
    /// The exit status and stdout equal those of stock's first run.
    SameAsStock,
}

impl Check {
    /// Says what is wrong with `run`. Stock's first run has no `reference`, since it becomes one.
    pub fn fault(self, run: &Finished, reference: Option<&Finished>) -> Option<String> {
        let status = run.usage.status();
        match (self, reference) {
            (Self::ExitsZero, _) => (!status.success()).then(|| run.describe_exit()),
            // A program may choose any exit code, but a crash is no result to compare with.
            (Self::SameAsStock, None) => status.code().is_none().then(|| run.describe_exit()),
            (Self::SameAsStock, Some(reference)) => difference(run, reference),
        }
    }
}

fn difference(run: &Finished, reference: &Finished) -> Option<String> {
    let expected = reference.usage.status();
    if run.usage.status() != expected {
        return Some(format!("{}, but stock's first run had {expected}", run.describe_exit()));
    }
    (run.stdout != reference.stdout).then(|| {
        let shared = run.stdout.iter().zip(&reference.stdout).take_while(|(a, b)| a == b);
        let line = 1 + shared.filter(|&(&byte, _)| byte == b'\n').count();
        format!("stdout differs from stock's first run at line {line}")
    })
}
