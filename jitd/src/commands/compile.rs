//! `jitd compile`: compiles a dumped unit again, and shows each stage.

use crate::output;
use crate::replay::{self, Listing};
use crate::x86_64::{self, disassemble};
use anyhow::{Result, anyhow, ensure};
use jitd_compiler::opt::PIPELINE;
use jitd_compiler::skipped::BUILD_STEPS;
use jitd_compiler::{Compiler, Error, Settings, Skipped, Unit, optimize};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// The unit as it was read
    Input,
    /// The IR after each pass
    Passes,
    /// The machine code
    Code,
    /// Where each exit finds the guest's frames
    Exits,
    /// The time of each pass and phase
    Times,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A file that JITD=dump=DIR wrote, or - for stdin
    unit: PathBuf,
    /// Show only these parts
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    show: Vec<Part>,
    /// Show the IR after these passes only
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = pass_names())]
    after: Vec<String>,
    /// Leave out these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    no: Vec<String>,
}

fn pass_names() -> Vec<&'static str> {
    let mut names: Vec<_> = PIPELINE.iter().map(|pass| pass.name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

impl Arguments {
    fn shows(&self, part: Part) -> bool {
        self.show.contains(&part) || self.show.is_empty() && self.after.is_empty()
    }

    fn shows_ir_after(&self, pass: &str) -> bool {
        self.after.iter().any(|name| name == pass)
            || self.after.is_empty() && self.shows(Part::Passes)
    }

    fn settings(&self) -> Result<Settings> {
        let mut skipped = Skipped::default();
        self.no.iter().try_for_each(|pass| skipped.insert(pass))?;
        for step in BUILD_STEPS {
            ensure!(
                !skipped.contains(step),
                "{step} was done before the unit was dumped; dump it again with JITD=no={step}"
            );
        }
        Ok(Settings { cpu: x86_64::cpu_features(), verify: true, skipped })
    }
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let settings = arguments.settings()?;
    let (text, file) = (replay::read(&arguments.unit)?, arguments.unit.display());
    let mut listing = Listing::default();
    let outcome = catch_panic(|| list(&text, &arguments, settings, &mut listing));
    // Print the listing even after a failure, since the stages before it help to explain it.
    output::print(listing.text())?;
    match outcome {
        Ok(Ok(())) => Ok(ExitCode::SUCCESS),
        Ok(Err(Error::Syntax { line, column, problem })) => {
            Err(anyhow!("{file}:{line}:{column}: {problem}"))
        }
        Ok(Err(error)) => Err(anyhow!("{file}: {error}")),
        Err(panic) => Err(anyhow!("{file}: a bug in jitd: the compiler {panic}")),
    }
}

/// Runs `work`, and returns a panic's message as an error. A unit is often replayed precisely
/// because it makes the compiler panic.
fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let (sender, messages) = crossbeam_channel::unbounded();
    panic::set_hook(Box::new(move |panic| _ = sender.send(panic.to_string())));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    drop(panic::take_hook());
    outcome.map_err(|_| messages.try_iter().collect())
}

fn list(
    text: &str,
    arguments: &Arguments,
    settings: Settings,
    listing: &mut Listing,
) -> Result<(), Error> {
    let input = Unit::parse_verified(text)?;
    if arguments.shows(Part::Input) {
        listing.section("input", &input);
    }
    let (mut unit, mut last_shown) =
        (input.clone(), arguments.shows(Part::Input).then(|| blocks_of(&input)));
    optimize(&mut unit, settings, &mut |pass, unit| {
        if arguments.shows_ir_after(pass.name) {
            let (title, blocks) = (format!("after {}", pass.name), blocks_of(unit));
            let is_same = last_shown.as_ref() == Some(&blocks);
            listing.section(&title, if is_same { "(as above)" } else { &blocks });
            last_shown = Some(blocks);
        }
    })?;
    let mut compiler = Compiler::default();
    let code = compiler.generate(&unit, settings, &mut |_| {})?;
    if arguments.shows(Part::Code) {
        let title = format!("code, {} bytes", code.bytes.len());
        listing.section(&title, disassemble(&code.bytes, replay::annotate(&unit, &code)));
    }
    if arguments.shows(Part::Exits) {
        listing.section("exits", replay::describe_exits(&unit, &code));
    }
    if arguments.shows(Part::Times) {
        listing.section("times", replay::time(&mut compiler, &input, settings)?);
    }
    Ok(())
}

/// The unit's text without its declarations.
fn blocks_of(unit: &Unit) -> String {
    unit.to_string().split_once("\n\n").unwrap_or_default().1.into()
}
