//! Builds the C module that generated Lua programs load, with the headers of `jitd-lua`.

use std::env;
use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    const SOURCE: &str = "src/lua/native.c";
    println!("cargo:rerun-if-changed={SOURCE}");
    let module = Path::new(&env::var("OUT_DIR")?).join("native.so");
    let compiler = cc::Build::new().include(env::var("DEP_JITD_LUA_SOURCE")?).try_get_compiler()?;
    let status =
        compiler.to_command().args(["-shared", "-pthread", SOURCE, "-o"]).arg(module).status()?;
    if !status.success() {
        return Err(format!("cannot compile {SOURCE}").into());
    }
    Ok(())
}
