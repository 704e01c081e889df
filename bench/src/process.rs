//! Runs a VM once, through the launcher, and collects what it printed.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::launcher::Usage;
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

pub fn run(vm: &Vm, directory: &Path, args: &[impl AsRef<OsStr>]) -> Result<Finished> {
    let scratch = tempfile::tempdir().context("cannot make a directory for the VM's output")?;
    let (stdout, stderr) = (scratch.path().join("stdout"), scratch.path().join("stderr"));

    let mut launcher = Command::new(env::current_exe()?);
    launcher.arg("launch").args([&stdout, &stderr, &vm.path]).arg("--");
    launcher.args(&vm.setup.args).args(args);
    vm.set_environment(launcher.current_dir(directory));
    let reply =
        launcher.output().with_context(|| format!("cannot start the launcher in {directory:?}"))?;
    ensure!(
        reply.status.success(),
        "cannot measure {}: {}",
        vm.kind,
        String::from_utf8_lossy(&reply.stderr).trim_start_matches("jitd-bench: ").trim_end()
    );
    Ok(Finished {
        usage: serde_json::from_slice(&reply.stdout).context("cannot read the launcher's reply")?,
        stdout: fs::read(stdout)?,
        stderr: fs::read(stderr)?,
    })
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
