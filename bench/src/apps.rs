//! The suites in `apps/`: real Python libraries at their usual jobs, and one of them as a service.

use anyhow::Result;

use crate::check::Check;
use crate::cli::{APPS, AppsArgs, RequestsArgs};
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
