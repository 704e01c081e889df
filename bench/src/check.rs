//! Decides whether a run computed the right result. A wrong run's time means nothing.

use crate::process::Finished;
use crate::vm::VmKind;

#[derive(Clone, Copy)]
pub enum Check {
    /// The program verifies its own result.
    ExitsZero,
    /// The exit status and stdout equal those of stock's first run.
    SameAsStock,
    /// The program exits with 0, and prints the same digest of its results as on stock's first run.
    Digest,
    /// As `Digest`, but the program then prints a line with its own time in nanoseconds.
    DigestThenTime,
}

impl Check {
    /// Says what is wrong with `run`. Stock's first run has no `reference`, since it becomes one.
    pub fn fault(self, run: &Finished, reference: Option<&Finished>) -> Option<String> {
        let status = run.usage.status();
        match (self, reference) {
            (Self::ExitsZero, _) => (!status.success()).then(|| run.describe_exit()),
            // A program may choose any exit code, but a crash is no result to compare with.
            (Self::SameAsStock, None) => status.code().is_none().then(|| run.describe_exit()),
            (Self::Digest | Self::DigestThenTime, _) if !status.success() => {
                Some(run.describe_exit())
            }
            (Self::DigestThenTime, _) if self.own_time(run).is_none() => {
                Some("the last line of stdout is not a time in nanoseconds".into())
            }
            (Self::Digest | Self::DigestThenTime, None) => None,
            (_, Some(reference)) => self.difference(run, reference),
        }
    }

    /// Whether a faulty run only shows that a peer cannot run the program, as when it lacks a library.
    pub fn excuses(self, vm: VmKind, run: &Finished) -> bool {
        matches!(self, Self::Digest | Self::DigestThenTime)
            && vm.may_fail()
            && !run.usage.status().success()
    }

    /// The nanoseconds that the program measured, if it is one that times itself.
    pub fn own_time(self, run: &Finished) -> Option<f64> {
        let line = str::from_utf8(&run.stdout[self.results(run).len()..]).ok()?;
        line.trim().parse().ok().filter(|time: &f64| time.is_finite() && *time > 0.0)
    }

    /// The part of stdout that is the same in every run.
    fn results(self, run: &Finished) -> &[u8] {
        let Self::DigestThenTime = self else { return &run.stdout };
        let last_break = run.stdout.trim_ascii_end().iter().rposition(|&byte| byte == b'\n');
        &run.stdout[..last_break.unwrap_or(0)]
    }

    fn difference(self, run: &Finished, reference: &Finished) -> Option<String> {
        let expected = reference.usage.status();
        if run.usage.status() != expected {
            return Some(format!("{}, but stock's first run had {expected}", run.describe_exit()));
        }
        let (results, expected) = (self.results(run), self.results(reference));
        (results != expected).then(|| {
            let shared = results.iter().zip(expected).take_while(|(a, b)| a == b);
            let line = 1 + shared.filter(|&(&byte, _)| byte == b'\n').count();
            format!("stdout differs from stock's first run at line {line}")
        })
    }
}
