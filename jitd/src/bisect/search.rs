//! The search itself: first for the unit, then for the passes.

use super::selection::Selection;
use super::subject::{Subject, Trial};
use anyhow::{Result, bail, ensure};
use jitd_compiler::skipped::optional_passes;
use std::collections::BTreeSet;

const NO_AGENT: &str = "no jitd agent ran in the command. It must run a VM with the agent, such as \
                        jitd-lua, and keep JITD in its environment";

pub struct Finding {
    pub difference: String,
    pub suspect: Suspect,
    pub blame: Blame,
    pub dumps: Vec<Vec<u8>>,
}

pub struct Suspect {
    pub number: u64,
    /// More than one if several processes have a unit with that number.
    pub names: BTreeSet<String>,
    /// The command goes wrong when it compiles the units from this one to the suspect.
    pub first: u64,
}

impl Suspect {
    pub fn selection(&self) -> Selection {
        Selection::of(self.first..=self.number)
    }
}

pub enum Blame {
    /// Skipping this pass fixes the command, and the fault needs no other optional pass.
    Pass(&'static str),
    /// The fault needs all of these passes, and no others.
    Together(Vec<&'static str>),
    /// This pass alone causes the fault, but so do the others without it.
    OneOfSeveral(&'static str),
    /// The command goes wrong without any optional pass.
    NoPass,
    /// Leaving this pass out changes which unit has the suspect's number.
    Obscured(&'static str),
}

pub fn search(subject: &mut Subject) -> Result<Finding> {
    let everything = establish_difference(subject)?;
    let nothing = subject.try_with(Selection::of(0..=0))?;
    if let Some(difference) = &nothing.difference {
        bail!("no unit is to blame: with the JIT on but nothing compiled, {difference}");
    }
    let suspect = find_last_needed_unit(subject, &everything, &nothing)?;
    let suspect = isolate(subject, suspect, &nothing)?;
    let blame = blame_passes(subject, &suspect)?;
    let last = subject.try_and_dump(&suspect.selection())?;
    let dumps = last.dumps_of(suspect.number)?;
    let difference = last.difference.ok_or_else(|| not_repeatable(&suspect.selection()))?;
    Ok(Finding { difference, suspect, blame, dumps })
}

fn not_repeatable(selection: &Selection) -> anyhow::Error {
    anyhow::anyhow!(
        "the command is not repeatable: with the options {selection}, it differs from JITD=off \
         in some runs and not in others"
    )
}

/// Returns a run that goes wrong with every unit compiled.
fn establish_difference(subject: &mut Subject) -> Result<Trial> {
    let selection = Selection::default();
    let (first, second) = (subject.try_with(&selection)?, subject.try_with(&selection)?);
    ensure!(subject.has_agent, NO_AGENT);
    ensure!(first.is_wrong() == second.is_wrong(), not_repeatable(&selection));
    if first.is_wrong() {
        return Ok(first);
    }
    if let Some(difference) = subject.try_with("")?.difference {
        bail!(
            "the command is not repeatable: it differs from JITD=off only without `sync`, where \
             {difference}\nAnother `threshold` may bring that about under `sync` too."
        );
    }
    match first.log.units().filter(|unit| !unit.was_skipped).count() {
        0 => bail!("the output does not differ from JITD=off, and nothing was compiled"),
        1 => bail!("the output does not differ from JITD=off, with 1 unit compiled"),
        count => bail!("the output does not differ from JITD=off, with {count} units compiled"),
    }
}

/// Finds a unit such that the command is right with those before it, and wrong with it as well.
fn find_last_needed_unit(
    subject: &mut Subject,
    everything: &Trial,
    nothing: &Trial,
) -> Result<Suspect> {
    // The user's own `only` may leave out units at either end.
    let admitted = || everything.log.units().filter(|unit| !unit.was_skipped).map(|it| it.number);
    let after_all = everything.log.units().next_back().map_or(1, |unit| unit.number + 1);
    let first = admitted().next().unwrap_or(after_all);
    // A unit whose compile crashes or hangs never reaches the log, so look one past the last.
    let past_last = admitted().next_back().map_or(first, |last| last + 1);

    let (mut right, mut wrong) = (first - 1, past_last);
    let (mut last_right, mut last_wrong) = (None, None);
    while wrong - right > 1 {
        let middle = right.midpoint(wrong);
        match subject.try_with(Selection::of(first..=middle))? {
            trial if trial.is_wrong() => (wrong, last_wrong) = (middle, Some(trial)),
            trial => (right, last_right) = (middle, Some(trial)),
        }
    }
    // The run that skipped the unit has its name, even if compiling it is fatal.
    let mut names = last_right.as_ref().unwrap_or(nothing).log.names_of(wrong);
    names.extend(last_wrong.iter().flat_map(|trial| trial.log.names_of(wrong)));
    ensure!(!names.is_empty(), not_repeatable(&Selection::of(first..=wrong)));
    Ok(Suspect { number: wrong, names, first })
}

/// Tries the suspect alone, under the number that it has when nothing before it is compiled.
fn isolate(subject: &mut Subject, suspect: Suspect, nothing: &Trial) -> Result<Suspect> {
    if suspect.first == suspect.number {
        return Ok(suspect);
    }
    let same_name = nothing.log.units().filter(|unit| suspect.names.contains(&unit.name));
    let mut numbers: Vec<u64> = same_name.map(|unit| unit.number).collect();
    numbers.dedup();
    // A chunk that is loaded repeatedly gives many units of one name, so try only the nearest.
    numbers.sort_by_key(|number| number.abs_diff(suspect.number));
    for number in numbers.into_iter().take(suspect.names.len() + 2) {
        if subject.try_with(Selection::of(number..=number))?.is_wrong() {
            let names = &nothing.log.names_of(number) & &suspect.names;
            return Ok(Suspect { number, names, first: number });
        }
    }
    Ok(suspect)
}

/// Skips one more pass in each run, and keeps a pass only if the fault disappears without it.
fn blame_passes(subject: &mut Subject, suspect: &Suspect) -> Result<Blame> {
    let (mut least, mut needed) = (suspect.selection(), Vec::new());
    for pass in optional_passes() {
        let trial = subject.try_with(least.without(pass))?;
        if trial.is_wrong() {
            least = least.without(pass);
        } else if trial.log.names_of(suspect.number).is_disjoint(&suspect.names) {
            return Ok(Blame::Obscured(pass));
        } else {
            needed.push(pass);
        }
    }
    Ok(match needed[..] {
        [] => Blame::NoPass,
        [pass] if subject.try_with(suspect.selection().without(pass))?.is_wrong() => {
            Blame::OneOfSeveral(pass)
        }
        [pass] => Blame::Pass(pass),
        _ => Blame::Together(needed),
    })
}
