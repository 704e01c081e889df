//! The suites of real programs: Python libraries at their usual jobs and as services, and Lua tools.

use std::path;

use anyhow::{Context, Result, ensure};

use crate::check::Check;
use crate::cli::{APPS, AppsArgs, LUA_APPS, LuaAppsArgs, RequestsArgs, WorkersArgs};
use crate::process;
use crate::script::Script;
use crate::suite::Suite;
use crate::vm::Vm;

const PRINT_LIBRARY: &str = "import os; print(os.path.dirname(os.__file__))";

pub fn load(args: &AppsArgs, stock: &Vm) -> Result<Suite> {
    let script = Script::find(&args.folder, "run_app.py", APPS)?;
    // Some apps read files of the standard library. A peer's own would be different work.
    let sources = process::output(stock, &args.folder, &["-c", PRINT_LIBRARY])?;
    let options = ["--scale", &args.scale.to_string(), "--sources", &sources];
    script.suite(stock, &options, Check::Digest)
}

pub fn load_service(args: &RequestsArgs) -> Result<Suite> {
    let script = Script::find(&args.folder, "time_requests.py", APPS)?;
    let options = ["--warm-up", &args.warm_up.to_string(), "--timed", &args.timed.to_string()];
    Ok(script.single("fastapi", &options, Check::DigestThenTime))
}

pub fn load_workers(args: &WorkersArgs) -> Result<Suite> {
    let script = Script::find(&args.folder, "serve_workers.py", APPS)?;
    let (requests, max_requests) = (args.requests.to_string(), args.max_requests.to_string());
    let options = ["--requests", &requests, "--max-requests", &max_requests];
    Ok(script.single("gunicorn", &options, Check::Digest))
}

pub fn load_lua(args: &LuaAppsArgs, stock: &Vm) -> Result<Suite> {
    let script = Script::find(&args.folder, "run_app.lua", LUA_APPS)?;
    let sources = path::absolute(&args.sources)?;
    ensure!(sources.is_dir(), "{sources:?} is not a folder; name the one that holds the checkouts");
    let sources = sources.to_str().with_context(|| format!("{sources:?} is not UTF-8"))?;
    script.suite(stock, &[sources], Check::Digest)
}
