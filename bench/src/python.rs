//! The Python VMs: how each one is started, and the proof that it has its JIT.
//!
//! Most of them are a CPython that is told to use a JIT. One that ignored this would still pass
//! every benchmark, and its column would show the interpreter under another name.

use std::env;
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};

use crate::cli::{Cpython, Pythons};
use crate::process;
use crate::vm::{Setup, Vm, VmKind};

/// CinderX has no launcher. This turns it on as its README says, and runs the script as `python`
/// would, with the script's folder first on the path.
const START_CINDERX: &str = "import cinderx.jit, os, runpy, sys; \
    del sys.argv[0]; sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0])); \
    cinderx.jit.auto(); runpy.run_path(sys.argv[0], run_name='__main__')";

/// Finds stock CPython, which comes first in the result, and the chosen VMs.
pub fn find_all(args: &Pythons, modules: Option<&Path>) -> Result<Vec<Vm>> {
    let peers = [
        (VmKind::PythonJit, &args.python_jit),
        (VmKind::Cinderx, &args.cinderx),
        (VmKind::Pypy, &args.pypy),
    ];
    let own = |kind| find_cpython(kind, &args.cpython, modules);
    let peers =
        peers.into_iter().filter_map(|(kind, name)| Some(find(kind, name.as_ref()?, &[modules])));
    let chosen = [VmKind::JitdOff, VmKind::Jitd, VmKind::JitdWarm];
    let chosen = chosen.into_iter().filter(|kind| args.vms.contains(kind));
    [own(VmKind::Stock)].into_iter().chain(peers).chain(chosen.map(own)).collect()
}

/// Stock CPython, or the same with jitd.
pub fn find_cpython(kind: VmKind, cpython: &Cpython, modules: Option<&Path>) -> Result<Vm> {
    let jitd_path = cpython.jitd_path.as_deref().filter(|_| kind != VmKind::Stock);
    find(kind, &cpython.python, &[jitd_path, modules])
}

fn find(kind: VmKind, name: &Path, folders: &[Option<&Path>]) -> Result<Vm> {
    let folders = folders.iter().flatten().map(path::absolute).collect::<Result<Vec<_>, _>>()?;
    let Recipe { args, proof, way_out } = Recipe::of(kind);
    let variables = vec![
        ("PYTHONPATH", env::join_paths(folders).context("cannot put a folder on PYTHONPATH")?),
        ("PYTHONNOUSERSITE", "1".into()),
        // The order of a set of strings, and so a benchmark's work, depends on the seed.
        ("PYTHONHASHSEED", "0".into()),
        ("PYTHON_JIT", if kind == VmKind::PythonJit { "1" } else { "0" }.into()),
    ];
    let setup = Setup { args: Vec::new(), cleared: &["PYTHON", "PYPY", "CINDERX"], variables };
    let mut vm = Vm::new(kind, name, way_out, setup)?;

    // `-c` imports from the working directory, where any folder named `jitd` would pass.
    let empty = tempfile::tempdir()?;
    let run = process::run(&vm, empty.path(), &["-c", proof])?;
    ensure!(
        run.usage.status().success(),
        "{name:?} cannot run as {kind}: `{proof}` ends with {}; {way_out}",
        run.describe_exit()
    );
    vm.setup.args = args.iter().map(Into::into).collect();
    Ok(vm)
}

struct Recipe {
    args: &'static [&'static str],
    /// Code that fails on an executable that is not this VM.
    proof: &'static str,
    way_out: &'static str,
}

impl Recipe {
    fn of(kind: VmKind) -> Self {
        match kind {
            VmKind::Stock => Self {
                args: &[],
                proof: "import sys; assert sys.implementation.name == 'cpython'",
                way_out: "pass a CPython as --python",
            },
            VmKind::PythonJit => Self {
                args: &[],
                proof: "import sys; assert sys._jit.is_enabled()",
                way_out: "pass a CPython built with --enable-experimental-jit as --python-jit",
            },
            VmKind::Cinderx => Self {
                args: &["-c", START_CINDERX],
                proof: "import cinderx.jit; cinderx.jit.auto(); assert cinderx.jit.is_enabled()",
                way_out: "pass a CPython that has had `pip install cinderx` as --cinderx",
            },
            VmKind::Pypy => {
                Self { args: &[], proof: "import pypyjit", way_out: "pass a PyPy 3 as --pypy" }
            }
            VmKind::JitdOff | VmKind::Jitd | VmKind::JitdWarm => Self {
                args: &["-m", "jitd"],
                proof: "import jitd",
                way_out: "install the wheel, or pass its unpacked folder as --jitd-path",
            },
            VmKind::Luajit => unreachable!("no option of `python` chooses LuaJIT"),
        }
    }
}
