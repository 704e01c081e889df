//! Tries many seeds on several threads, and writes out the failures.

use crate::case::Case;
use crate::compare::{Fault, Outcome, Subjects};
use crate::generate::Size;
use crate::language::Side;
use crate::process::NO_DAEMON;
use crate::shrink::shrink;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};
use tempfile::TempDir;

/// How often a failure is tried again, to learn how reliably it shows.
const SAMPLES: usize = 8;
/// A report leaves out the text of more programs than this. They are in the failure's folder.
const MAX_QUOTED: usize = 2;

pub struct Campaign {
    pub subjects: Subjects,
    /// The seed of the first program. The others follow it.
    pub seed: u64,
    pub count: u64,
    /// How many programs share a process, and so the options of the first.
    pub batch: u64,
    pub size: Size,
    pub jobs: usize,
    /// `JITD` items for every run.
    pub extra_options: Vec<String>,
    /// No more programs are started after so many failures.
    pub max_failures: usize,
    pub shrink_time: Duration,
    /// Each failure gets a folder in this one.
    pub output: PathBuf,
}

#[derive(Default)]
pub struct Summary {
    pub programs: u64,
    pub compiles: u64,
    pub with_compiled_code: u64,
    pub with_saved_profile: u64,
    pub rounds: u64,
    /// The calls of a hot loop that no error ended.
    pub finished_rounds: u64,
    /// Programs that left compiled code by a failed guard, by an invalidation, and by either.
    pub with_failed_guard: u64,
    pub with_invalidated_frame: u64,
    pub with_real_exit: u64,
    /// The search for leaks runs each program several times.
    pub runs: u64,
    /// How many runs have forked, started threads and so on, by the runtime's name for that.
    pub with_feature: BTreeMap<String, u64>,
    /// A report on each, with the command that reproduces it.
    pub failures: Vec<String>,
}

impl Campaign {
    pub fn run(&self) -> Result<Summary> {
        let (started, summary) = (AtomicU64::new(0), Mutex::new(Summary::default()));
        let tally = || summary.lock().expect("no worker panics while it counts");
        let has_enough = || tally().failures.len() >= self.max_failures;
        let report = |case: Case, fault: Fault, folder: &Path| -> Result<()> {
            eprintln!("{}: {:?}; shrinking", case.name(), fault.kind);
            let (case, fault) = self.minimize(case, fault, folder);
            let report = self.save(&case, &fault)?;
            tally().failures.push(report);
            Ok(())
        };
        let work = || -> Result<()> {
            let folder = TempDir::new()?;
            let folder = folder.path();
            loop {
                let index = started.fetch_add(self.batch, Ordering::Relaxed);
                if index >= self.count || has_enough() {
                    return Ok(());
                }
                let (seed, count) =
                    (self.seed.wrapping_add(index), self.batch.min(self.count - index));
                let mut case = Case::batch(self.subjects.language, seed, count, self.size);
                case.options.items.extend_from_slice(&self.extra_options);
                let outcome = self.subjects.compare(&case, folder)?;
                if outcome.fault.is_none() || count == 1 {
                    tally().add(&outcome);
                    outcome.fault.map_or(Ok(()), |fault| report(case, fault, folder))?;
                    continue;
                }
                // A fault may need what earlier programs have left in the process.
                let mut unexplained = outcome.fault;
                for single in case.split().take_while(|_| !has_enough()) {
                    let outcome = self.subjects.compare(&single, folder)?;
                    tally().add(&outcome);
                    if let Some(fault) = outcome.fault {
                        unexplained = None;
                        report(single, fault, folder)?;
                    }
                }
                if let Some(fault) = unexplained.filter(|_| !has_enough()) {
                    report(case, fault, folder)?;
                }
            }
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        Ok(std::mem::take(&mut tally()))
    }

    fn minimize(&self, case: Case, mut fault: Fault, folder: &Path) -> (Case, Fault) {
        let (kind, deadline) = (fault.kind, Instant::now() + self.shrink_time);
        let mut fails_once = |case: &Case| {
            let outcome = (Instant::now() < deadline).then(|| self.subjects.compare(case, folder));
            let again = outcome.and_then(|outcome| outcome.ok()?.fault);
            let Some(again) = again.filter(|again| again.kind == kind) else { return false };
            fault = again;
            true
        };
        // Hash seeds and threads can hide a fault in some runs.
        let misses = (0..SAMPLES).filter(|_| !fails_once(&case)).count();
        let case = shrink(case, |case| (0..=misses).any(|_| fails_once(case)));
        (case, fault)
    }

    fn save(&self, case: &Case, Fault { kind, detail }: &Fault) -> Result<String> {
        let folder = std::path::absolute(self.output.join(case.programs[0].seed.to_string()))?;
        let (pacing, input) = match case.options.is_paced {
            true => ("while sleep 0.1 && echo; do :; done | ", " | grep -av '^resting$'"),
            false => ("", " </dev/null"),
        };
        let [reference, tested] =
            [Side::Reference, Side::Tested].map(|side| shell_words(&self.subjects.command(side)));
        let options = case.options.variable();
        let script = format!(
            "cd {folder:?}\n\
             JITD=off {reference} </dev/null >wanted\n\
             {pacing}JITD={options},{NO_DAEMON},log {tested}{input} >got\n\
             diff -a wanted got\n"
        );
        let command = folder.join("reproduce.sh");
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&command, script))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        self.subjects.set_up(case, &folder)?;
        let name = case.name();
        let text = if case.programs.len() <= MAX_QUOTED { case.text() } else { String::new() };
        Ok(format!("{name}, JITD={options}: {kind:?}: {detail}\n{text}sh {command:?}"))
    }
}

fn shell_words(command: &Command) -> String {
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some(format!("{}={:?}", name.display(), value?)));
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    variables.chain(words.map(|word| format!("{word:?}"))).collect::<Vec<_>>().join(" ")
}

impl Summary {
    fn add(&mut self, Outcome { events, rounds, finished_rounds, features, .. }: &Outcome) {
        self.runs += features.len() as u64;
        for feature in features.iter().flatten() {
            *self.with_feature.entry(feature.clone()).or_default() += 1;
        }
        self.rounds += rounds;
        self.finished_rounds += finished_rounds;
        for events in events {
            self.programs += 1;
            self.compiles += events.compiles;
            self.with_compiled_code += u64::from(events.compiles > 0);
            self.with_saved_profile += u64::from(events.has_inherited);
            self.with_failed_guard += u64::from(events.has_failed_guard);
            self.with_invalidated_frame += u64::from(events.has_invalidated_frame);
            self.with_real_exit +=
                u64::from(events.has_failed_guard || events.has_invalidated_frame);
        }
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        self.failures.iter().try_for_each(|failure| writeln!(f, "{failure}\n"))?;
        let Summary { programs, compiles, .. } = *self;
        writeln!(f, "{programs} programs, {compiles} compiles, {} failures", self.failures.len())?;
        writeln!(f, "{:.1}% had code compiled", percent(self.with_compiled_code, programs))?;
        if self.with_saved_profile > 0 {
            writeln!(
                f,
                "{:.1}% started from a saved profile",
                percent(self.with_saved_profile, programs)
            )?;
        }
        writeln!(
            f,
            "{:.1}% left compiled code by a real guard failure ({:.1}%) or invalidation ({:.1}%)",
            percent(self.with_real_exit, programs),
            percent(self.with_failed_guard, programs),
            percent(self.with_invalidated_frame, programs),
        )?;
        for (feature, &count) in &self.with_feature {
            writeln!(f, "{:.1}% used {feature}", percent(count, self.runs))?;
        }
        let finished = percent(self.finished_rounds, self.rounds);
        write!(f, "{finished:.1}% of {} hot loops ran to their end", self.rounds)
    }
}
