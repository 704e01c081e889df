//! Runs one benchmark in rounds, each of which runs every VM once.
//!
//! Interleaving spreads a change in the machine's load or clock speed over all the VMs.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::cli::Rounds;
use crate::launcher::Usage;
use crate::process;
use crate::suite::{Benchmark, Suite};
use crate::vm::{Vm, VmKind};

pub struct Sample {
    pub usage: Usage,
    /// The nanoseconds that the program measured, if it times itself.
    pub own_time: Option<f64>,
}

pub enum Outcome {
    Passed(Vec<Sample>),
    Failed(String),
    /// A peer cannot run the benchmark, for this reason.
    Unsupported(String),
}

/// Holds either every VM, or only stock's failure.
pub type Outcomes = BTreeMap<VmKind, Outcome>;

/// Each round starts one item later, so that no VM always pays for going first.
pub fn rotated<T>(items: &[T], round: u32) -> impl Iterator<Item = &T> {
    items.iter().cycle().skip(round as usize % items.len()).take(items.len())
}

/// `vms` starts with stock, whose first run is the reference for all the others.
pub fn measure(
    suite: &Suite,
    benchmark: &Benchmark,
    vms: &[Vm],
    args: &Rounds,
) -> Result<Outcomes> {
    let mut outcomes = Outcomes::new();
    let (mut reference, runs) = (None, args.runs);
    for round in 0..runs {
        let has_passed =
            |vm: &&Vm| outcomes.get(&vm.kind).is_none_or(|it| matches!(it, Outcome::Passed(_)));
        let order: Vec<_> = rotated(vms, round).filter(has_passed).collect();
        let together = if args.turns { &order[..] } else { &[] };
        let mut finished =
            process::run_in_turns(together, &suite.directory, &benchmark.args)?.into_iter();
        for vm in order {
            let outcome = outcomes.entry(vm.kind).or_insert(Outcome::Passed(Vec::new()));
            let Outcome::Passed(samples) = outcome else { continue };

            let run = match finished.next() {
                Some(run) => run,
                None => process::run(vm, &suite.directory, &benchmark.args)?,
            };
            let progress = format!("{} {}/{runs} {:10}", benchmark.name, round + 1, vm.kind);
            if let Some(fault) = suite.check.fault(&run, reference.as_ref()) {
                if suite.check.excuses(vm.kind, &run) {
                    eprintln!("{progress} cannot run it: {fault}");
                    *outcome = Outcome::Unsupported(fault);
                    continue;
                }
                eprintln!("{progress} failed: {fault}");
                if vm.kind == VmKind::Stock {
                    // Without a steady baseline the other VMs can be neither checked nor compared.
                    return Ok(Outcomes::from([(vm.kind, Outcome::Failed(fault))]));
                }
                *outcome = Outcome::Failed(fault);
                continue;
            }
            eprintln!("{progress} {:.3} s", run.usage.seconds);
            samples.push(Sample { usage: run.usage, own_time: suite.check.own_time(&run) });
            if reference.is_none() {
                if !run.usage.status().success() {
                    eprintln!(
                        "warning: {} ends on stock with {}",
                        benchmark.name,
                        run.describe_exit()
                    );
                }
                reference = Some(run);
            }
        }
    }
    Ok(outcomes)
}
