//! Python programs. Starting Python takes longer than running one, so a process runs several.
//!
//! Each program is a file. `main.py` hands their names to `runtime.py`, which Python caches.

mod blocks;

use crate::case::Case;
use crate::grammar::{Grammar, Name, files};
use crate::language::{Language, Origin, Side, write_if_changed};
use crate::tree::Node;
use fastrand::Rng;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io};

const MODULES: [(&str, &str); 6] = [
    ("runtime.py", include_str!("runtime.py")),
    ("forks.py", include_str!("forks.py")),
    ("libc.py", include_str!("libc.py")),
    ("memory.py", include_str!("memory.py")),
    ("tasks.py", include_str!("tasks.py")),
    ("tools.py", include_str!("tools.py")),
];
const IMPORTS: &str = "from runtime import *\nimport forks, memory, tasks, tools\n";
/// The topics that take longer than the rest of a program, or change its process for good.
const COSTLY: [Name; 3] = ["tasks", "forks", "memory"];
const MAIN: &str = "main.py";

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let core = files!("python": "program", "numbers", "control");
    let topics = files!("python":
        "functions", "objects", "operators", "sequences", "mappings", "iterators",
        "forwarding", "strings", "identity", "fusion", "library",
        "environment", "errors", "generators", "coroutines", "patterns", "frames", "hooks",
        "finalizers", "definitions", "tasks", "forks", "memory", "tools"
    );
    Grammar::read(core, topics, blocks::read_rule)
});

/// What is compared.
pub enum Python {
    Output,
    /// Also how the total of all reference counts grows, which only a debug build knows.
    Leaks,
}

impl Language for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    /// Programs run their hot loop about 70 times, and change from the 25th on.
    fn thresholds(&self) -> &'static [u32] {
        &[2, 3, 4, 5, 6, 7, 8, 8]
    }

    fn reconcile(&self, topics: &mut Vec<Name>, rng: &mut Rng) {
        topics.retain(|topic| !COSTLY.contains(topic) || rng.bool());
    }

    fn lay_out(&self, tree: &Node) -> String {
        blocks::lay_out(tree)
    }

    fn source(&self, text: &str, jitd: &str) -> String {
        format!("{IMPORTS}{text}# JITD={jitd}\n")
    }

    fn write(&self, case: &Case, folder: &Path) -> io::Result<()> {
        // Writing them again would outdate the cached bytecode.
        for (name, text) in MODULES {
            write_if_changed(&folder.join(name), text.as_bytes())?;
        }
        let programs = folder.join("programs");
        if programs.exists() {
            fs::remove_dir_all(&programs)?;
        }
        fs::create_dir(&programs)?;
        let mut paths = Vec::new();
        for program in &case.programs {
            let file = self.origin(program.seed).file;
            let source = self.source(&self.lay_out(&program.tree), &case.options.variable());
            fs::write(programs.join(&file), source)?;
            paths.push(format!("programs/{file}"));
        }
        let function = match self {
            Python::Output => "run",
            Python::Leaks => "measure",
        };
        let main = format!(
            "{IMPORTS}import runtime\n\nruntime.set_up()\nfor path in {paths:?}:\n    runtime.{function}(path)\n"
        );
        fs::write(folder.join(MAIN), main)
    }

    fn origin(&self, seed: u64) -> Origin {
        Origin { file: format!("seed_{seed}.py"), first_line: 1 }
    }

    fn prepare(&self, command: &mut Command, side: Side) {
        if side == Side::Tested {
            command.args(["-m", "jitd"]);
        }
        command.arg(MAIN).env("PYTHONHASHSEED", "0").env("PYTHONWARNINGS", "ignore");
        command.env_remove("PYTHONDONTWRITEBYTECODE").env_remove("PYTHONSAFEPATH");
    }
}
