//! Lua programs. Each is one file that starts with the runtime, and has a process to itself.

use crate::case::Case;
use crate::grammar::{Grammar, Item, Name, Scope, files, items};
use crate::language::{Language, Origin, Side, write_if_changed};
use crate::tree::Node;
use fastrand::Rng;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io};

const RUNTIME: &str = include_str!("runtime.lua");
/// `native.c`, which the runtime loads.
const NATIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/native.so"));
/// The topics that take longer than the rest of a program.
const COSTLY: [Name; 3] = ["threads", "forks", "memory"];
/// Messages contain the name, so it is the same in every run.
const PROGRAM: &str = "program.lua";

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let core = files!("lua": "program", "numbers", "control");
    let topics = files!("lua":
        "functions", "objects", "arrays", "maps", "strings", "metamethods", "environment", "errors",
        "coroutines", "debug", "hooks", "collector", "threads", "forks", "memory", "unwinding"
    );
    Grammar::read(core, topics, read_rule)
});

pub struct Lua;

impl Language for Lua {
    fn name(&self) -> &'static str {
        "lua"
    }

    fn grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    /// Programs run their hot loop about 100 times, and change from the 40th on. The lower the
    /// threshold, the sooner failing code is compiled again, which is what takes the time.
    fn thresholds(&self) -> &'static [u32] {
        &[2, 5, 8, 12, 16, 20, 24, 24, 28, 32]
    }

    /// A count hook also counts the instructions of finalizers, whose time may differ.
    fn reconcile(&self, topics: &mut Vec<Name>, rng: &mut Rng) {
        let excluded = if rng.u32(..3) == 0 { "collector" } else { "hooks" };
        topics.retain(|&topic| topic != excluded);
        topics.retain(|topic| !COSTLY.contains(topic) || rng.bool());
    }

    fn lay_out(&self, tree: &Node) -> String {
        let (mut result, mut depth) = (String::new(), 0usize);
        for line in tree.bare_text().lines().map(str::trim).filter(|line| !line.is_empty()) {
            let scopes = || line.split(|c: char| !c.is_alphanumeric()).map(scope_of);
            let closes = matches!(scopes().next(), Some(Some(Scope::End | Scope::Alternative)));
            result += &"  ".repeat(depth.saturating_sub(closes.into()));
            // Lua would take the parenthesis for a call of what the line before ends with.
            result += if line.starts_with('(') { ";" } else { "" };
            result += line;
            result += "\n";
            for scope in scopes().flatten() {
                match scope {
                    Scope::Function | Scope::Block => depth += 1,
                    Scope::Alternative => {}
                    Scope::End => depth = depth.saturating_sub(1),
                }
            }
        }
        result
    }

    fn source(&self, text: &str, jitd: &str) -> String {
        format!("{RUNTIME}{text}-- JITD={jitd}\n")
    }

    fn write(&self, case: &Case, folder: &Path) -> io::Result<()> {
        assert_eq!(case.programs.len(), 1, "Lua programs do not share a process");
        write_if_changed(&folder.join("native.so"), NATIVE)?;
        fs::write(folder.join(PROGRAM), case.source())
    }

    fn origin(&self, _seed: u64) -> Origin {
        Origin { file: PROGRAM.into(), first_line: RUNTIME.lines().count() + 1 }
    }

    fn prepare(&self, command: &mut Command, _side: Side) {
        command.arg(PROGRAM).env_remove("LUA_INIT").env_remove("LUA_INIT_5_4");
    }
}

fn read_rule(lines: &[&'static str]) -> Vec<Item> {
    let line =
        |line: &&'static str| std::iter::once(Item::Text("\n")).chain(items(line.trim(), scope_of));
    lines.iter().flat_map(line).skip(1).collect()
}

fn scope_of(word: &str) -> Option<Scope> {
    match word {
        "function" => Some(Scope::Function),
        "do" | "if" => Some(Scope::Block),
        "else" | "elseif" => Some(Scope::Alternative),
        "end" => Some(Scope::End),
        _ => None,
    }
}
