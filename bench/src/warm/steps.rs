//! Runs programs that print a line for each step of their work, and times the lines as they come.
//!
//! The processes take turns at each step, and are stopped in between. So a change in the machine's
//! speed meets them all alike, and none compiles while it waits.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::curve::MIN_STEPS;
use crate::daemon::Running;
use crate::vm::Vm;

pub struct Steps {
    /// How long each took. The first includes the start of the process.
    pub seconds: Vec<f64>,
    pub counters: Counters,
}

#[derive(Default, Deserialize)]
pub struct Counters {
    pub deopts: u64,
    pub compiles: u64,
    pub warm_functions: u64,
}

struct Runner {
    process: Running,
    output: BufReader<ChildStdout>,
    /// None for a VM that has no `JITD` options.
    stats: Option<NamedTempFile>,
    seconds: Vec<f64>,
}

impl Runner {
    fn start(vm: &Vm, program: &Path) -> Result<Runner> {
        let stats = vm.options.as_ref().map(|_| NamedTempFile::new()).transpose()?;
        let options = vm.options.as_ref().zip(stats.as_ref());
        let options =
            options.map(|(options, stats)| format!("{options},stats={}", stats.path().display()));
        let mut command = Command::new(&vm.path);
        command.args(&vm.setup.args).arg(std::path::absolute(program)?);
        Vm { options, ..vm.clone() }
            .set_environment(command.stdin(Stdio::null()).stdout(Stdio::piped()));
        let mut process =
            Running(command.spawn().with_context(|| format!("cannot start {:?}", vm.path))?);
        let output = BufReader::new(process.0.stdout.take().context("it has no output")?);
        kill_process(Pid::from_child(&process.0), Signal::STOP)?;
        Ok(Runner { process, output, stats, seconds: Vec::new() })
    }

    /// Returns the line, which is empty at the end.
    fn step(&mut self) -> Result<Vec<u8>> {
        let (pid, started, mut line) =
            (Pid::from_child(&self.process.0), Instant::now(), Vec::new());
        kill_process(pid, Signal::CONT)?;
        if self.output.read_until(b'\n', &mut line)? > 0 {
            kill_process(pid, Signal::STOP)?;
            self.seconds.push(started.elapsed().as_secs_f64());
        }
        Ok(line)
    }

    fn finish(mut self) -> Result<Steps> {
        let status = self.process.0.wait()?;
        ensure!(status.success(), "it ends with {status}");
        ensure!(self.seconds.len() >= MIN_STEPS, "it prints fewer than {MIN_STEPS} lines");
        // The VM has replaced the file that is open here.
        let written = self.stats.map(std::fs::read).transpose()?;
        let counters = written
            .as_deref()
            .map(serde_json::from_slice)
            .transpose()
            .context("it wrote no counters")?;
        Ok(Steps { seconds: self.seconds, counters: counters.unwrap_or_default() })
    }
}

pub fn run_in_turns(vms: &[&Vm], program: &Path) -> Result<Vec<Steps>> {
    let mut runners =
        vms.iter().map(|vm| Runner::start(vm, program)).collect::<Result<Vec<_>>>()?;
    loop {
        let lines = runners.iter_mut().map(Runner::step).collect::<Result<Vec<_>>>()?;
        ensure!(lines.iter().all(|line| *line == lines[0]), "its output differs from run to run");
        if lines[0].is_empty() {
            return runners.into_iter().map(Runner::finish).collect();
        }
    }
}
