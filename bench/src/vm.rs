//! The VMs under comparison: where each one is, and the environment that it runs in.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::Serialize;

use crate::cli::{Executables, Luas};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum VmKind {
    Stock,
    Luajit,
    // `--vms` does not name these three, since an option that gives the path chooses each.
    #[value(skip)]
    PythonJit,
    #[value(skip)]
    Cinderx,
    #[value(skip)]
    Pypy,
    JitdOff,
    Jitd,
    /// jitd with what a daemon has kept of the benchmark's earlier runs
    JitdWarm,
}

impl VmKind {
    /// Another project's VM may implement another version of the language, as LuaJIT does.
    pub fn may_fail(self) -> bool {
        !matches!(self, Self::Stock | Self::JitdOff | Self::Jitd | Self::JitdWarm)
    }
}

impl fmt::Display for VmKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Stock => "stock",
            Self::Luajit => "luajit",
            Self::PythonJit => "python-jit",
            Self::Cinderx => "cinderx",
            Self::Pypy => "pypy",
            Self::JitdOff => "jitd-off",
            Self::Jitd => "jitd",
            Self::JitdWarm => "jitd-warm",
        })
    }
}

#[derive(Clone, Serialize)]
pub struct Vm {
    #[serde(rename = "name")]
    pub kind: VmKind,
    /// Absolute, because benchmarks run in the suite's directory.
    pub path: PathBuf,
    /// The value of `JITD`.
    #[serde(skip)]
    pub options: Option<String>,
    #[serde(skip)]
    pub setup: Setup,
}

/// What a VM is given besides a benchmark.
#[derive(Clone)]
pub struct Setup {
    /// These come before the benchmark's.
    pub args: Vec<OsString>,
    /// No variable is inherited whose name starts with one of these.
    pub cleared: &'static [&'static str],
    pub variables: Vec<(&'static str, OsString)>,
}

impl Setup {
    pub fn lua() -> Self {
        // Each VM's default paths start with its own system directories, where an installed module
        // such as `json` would shadow the suite's.
        let variables =
            vec![("LUA_PATH", "./?.lua;./?/init.lua".into()), ("LUA_CPATH", "./?.so".into())];
        Self { args: Vec::new(), cleared: &["LUA_"], variables }
    }
}

impl Vm {
    pub fn new(kind: VmKind, name: &Path, way_out: &str, setup: Setup) -> Result<Self> {
        let path = which::which(name)
            .ok()
            .with_context(|| format!("found no executable {name:?}; {way_out}"))?;
        let options = (kind == VmKind::JitdOff).then(|| "off".into());
        Ok(Self { kind, path: path::absolute(path)?, options, setup })
    }

    /// Finds a Lua VM.
    pub fn find(kind: VmKind, executables: &Executables) -> Result<Self> {
        let (name, way_out) = match kind {
            VmKind::Stock => {
                (executables.lua.clone(), "install Lua 5.4 (`apt install lua5.4`) or pass --lua")
            }
            VmKind::Luajit => (
                executables.luajit.clone(),
                "install LuaJIT (`apt install luajit`) or pass --luajit",
            ),
            VmKind::JitdOff | VmKind::Jitd | VmKind::JitdWarm => (
                match &executables.jitd_lua {
                    Some(path) => path.clone(),
                    None => env::current_exe()?.with_file_name("jitd-lua"),
                },
                "build jitd-lua (`cargo build --release`) or pass --jitd-lua",
            ),
            VmKind::PythonJit | VmKind::Cinderx | VmKind::Pypy => bail!("{kind} does not run Lua"),
        };
        Self::new(kind, &name, way_out, Setup::lua())
    }

    pub fn set_environment(&self, command: &mut Command) {
        for (name, _) in env::vars_os() {
            let has_prefix = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            if name == "JITD" || self.setup.cleared.iter().any(has_prefix) {
                command.env_remove(name);
            }
        }
        command.envs(self.setup.variables.iter().cloned());
        command.envs(self.options.iter().map(|options| ("JITD", options)));
    }
}

/// Finds stock Lua, which comes first in the result, and the chosen VMs.
pub fn find_all(Luas { vms: chosen, executables }: &Luas) -> Result<Vec<Vm>> {
    let mut vms = Vec::new();
    for &kind in VmKind::value_variants() {
        if kind == VmKind::Stock || chosen.contains(&kind) {
            match Vm::find(kind, executables) {
                Err(error) if kind == VmKind::Luajit => eprintln!("leaving out luajit: {error}"),
                found => vms.push(found?),
            }
        }
    }
    Ok(vms)
}
