//! The suites in `idioms/` and `lua_idioms/`: everyday constructs, which time themselves.
//!
//! Each has a process to itself, so that its time does not depend on which others ran before it.

use anyhow::Result;

use crate::check::Check;
use crate::cli::{IDIOMS, IdiomsArgs, LUA_IDIOMS, LuaIdiomsArgs};
use crate::script::Script;
use crate::suite::Suite;
use crate::vm::Vm;

pub fn load(args: &IdiomsArgs, stock: &Vm) -> Result<Suite> {
    let script = Script::find(&args.folder, "time_idiom.py", IDIOMS)?;
    // An idiom has no results, so its digest is empty.
    script.suite(stock, &["--seconds", &args.seconds.to_string()], Check::DigestThenTime)
}

pub fn load_lua(args: &LuaIdiomsArgs, stock: &Vm) -> Result<Suite> {
    Script::find(&args.folder, "idioms.lua", LUA_IDIOMS)?.suite(stock, &[], Check::DigestThenTime)
}
