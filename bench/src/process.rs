//! Runs a VM once, through the launcher, and collects what it printed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::launcher::Usage;
use crate::turns;
use crate::vm::Vm;

const PYTHON_TRACEBACK: &str = "Traceback (most recent call last):";

pub struct Finished {
    pub usage: Usage,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Finished {
    /// The status and the error's message, which Lua puts first on stderr and Python last.
    pub fn describe_exit(&self) -> String {
        let stderr = String::from_utf8_lossy(&self.stderr);
        let mut lines = stderr.lines();
        let message =
            if stderr.contains(PYTHON_TRACEBACK) { lines.next_back() } else { lines.next() };
        match message {
            Some(message) => format!("{} ({message})", self.usage.status()),
            None => self.usage.status().to_string(),
        }
    }
}

/// One run of a VM, with the folder that takes its output.
struct Run<'a> {
    vm: &'a Vm,
    scratch: TempDir,
}

impl Run<'_> {
    fn new(vm: &Vm) -> Result<Run<'_>> {
        let scratch = tempfile::tempdir().context("cannot make a directory for the VM's output")?;
        Ok(Run { vm, scratch })
    }

    fn files(&self) -> [PathBuf; 2] {
        ["stdout", "stderr"].map(|name| self.scratch.path().join(name))
    }

    fn launcher(
        &self,
        options: &[&str],
        directory: &Path,
        args: &[impl AsRef<OsStr>],
    ) -> Result<Command> {
        let mut launcher = Command::new(env::current_exe()?);
        launcher.arg("launch").args(options).args(self.files()).arg(&self.vm.path).arg("--");
        launcher.args(&self.vm.setup.args).args(args);
        self.vm.set_environment(launcher.current_dir(directory));
        Ok(launcher)
    }

    fn finish(self, reply: Output) -> Result<Finished> {
        ensure!(
            reply.status.success(),
            "cannot measure {}: {}",
            self.vm.kind,
            String::from_utf8_lossy(&reply.stderr).trim_start_matches("jitd-bench: ").trim_end()
        );
        let usage =
            serde_json::from_slice(&reply.stdout).context("cannot read the launcher's reply")?;
        let [stdout, stderr] = self.files().map(fs::read);
        Ok(Finished { usage, stdout: stdout?, stderr: stderr? })
    }
}

pub fn run(vm: &Vm, directory: &Path, args: &[impl AsRef<OsStr>]) -> Result<Finished> {
    let run = Run::new(vm)?;
    let reply = run.launcher(&[], directory, args)?.output();
    run.finish(reply.with_context(|| format!("cannot start the launcher in {directory:?}"))?)
}

/// Like [`run`] for each VM, but all in turns.
pub fn run_in_turns(
    vms: &[&Vm],
    directory: &Path,
    args: &[impl AsRef<OsStr>],
) -> Result<Vec<Finished>> {
    let runs: Vec<_> = vms.iter().map(|vm| Run::new(vm)).collect::<Result<_>>()?;
    let launchers = runs.iter().map(|run| run.launcher(&["--turns"], directory, args));
    let replies = turns::grant(launchers.collect::<Result<_>>()?)?;
    runs.into_iter().zip(replies).map(|(run, reply)| run.finish(reply)).collect()
}

/// What a command that has to succeed prints, without the last line break.
pub fn output(vm: &Vm, directory: &Path, args: &[&str]) -> Result<String> {
    let finished = run(vm, directory, args)?;
    let command = format!("`{}` on {}", args.join(" "), vm.kind);
    ensure!(finished.usage.status().success(), "{command} ends with {}", finished.describe_exit());
    let text = String::from_utf8(finished.stdout)
        .with_context(|| format!("{command} prints text that is not UTF-8"))?;
    Ok(text.trim_end_matches('\n').into())
}
