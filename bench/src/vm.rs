//! The VMs under comparison: where each one is, and the environment that it runs in.

use std::path::{self, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use crate::cli::Executables;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum VmKind {
    Stock,
    Luajit,
    JitdOff,
    Jitd,
}

impl fmt::Display for VmKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.to_possible_value().expect("--vms accepts every kind").get_name())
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
}

impl Vm {
    pub fn find(kind: VmKind, executables: &Executables) -> Result<Self> {
        let (name, way_out) = match kind {
            VmKind::Stock => {
                (executables.lua.clone(), "install Lua 5.4 (`apt install lua5.4`) or pass --lua")
            }
            VmKind::Luajit => (
                executables.luajit.clone(),
                "install LuaJIT (`apt install luajit`) or pass --luajit",
            ),
            VmKind::JitdOff | VmKind::Jitd => (
                match &executables.jitd_lua {
                    Some(path) => path.clone(),
                    None => env::current_exe()?.with_file_name("jitd-lua"),
                },
                "build jitd-lua (`cargo build --release`) or pass --jitd-lua",
            ),
        };
        let path = which::which(&name)
            .ok()
            .with_context(|| format!("found no executable {name:?}; {way_out}"))?;
        let options = (kind == VmKind::JitdOff).then(|| "off".into());
        Ok(Self { kind, path: path::absolute(path)?, options })
    }

    pub fn set_environment(&self, command: &mut Command) {
        // The prefix also covers versioned names such as LUA_INIT_5_4.
        for (name, _) in env::vars_os() {
            if name == "JITD" || name.as_encoded_bytes().starts_with(b"LUA_") {
                command.env_remove(name);
            }
        }
        // Each VM's default paths start with its own system directories, where an installed module
        // such as `json` would shadow the suite's.
        command.env("LUA_PATH", "./?.lua;./?/init.lua").env("LUA_CPATH", "./?.so");
        command.envs(self.options.iter().map(|options| ("JITD", options)));
    }
}

/// Finds stock Lua, which comes first in the result, and the chosen VMs.
pub fn find_all(chosen: &[VmKind], executables: &Executables) -> Result<Vec<Vm>> {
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
