//! Carries out a command line, in the order that stock `lua` does.

use std::env;
use std::ffi::{CStr, CString, OsStr, c_int};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;

use crate::lua::{self, Lua};
use crate::options::{Options, Step};
use crate::{repl, stdio};
use libc::{EXIT_FAILURE, EXIT_SUCCESS};

pub fn command_line(arguments: &[&CStr]) -> c_int {
    let program = match arguments.first() {
        Some(name) if !name.is_empty() => name.to_bytes(),
        _ => b"lua",
    };
    let fail = |message: &[u8]| {
        report(program, message);
        EXIT_FAILURE
    };
    let options = match Options::parse(arguments) {
        Ok(options) => options,
        Err(error) => return fail(&error.message(program)),
    };
    let script = options
        .script
        .as_ref()
        .and_then(|it| it.path)
        .map(|it| OsStr::from_bytes(it.to_bytes()).as_ref());
    let Some(mut lua) = Lua::new(!options.ignore_environment, script) else {
        return fail(b"cannot create state: not enough memory");
    };
    // The state closes after the report, so finalizers speak last.
    lua.in_base_frame(|lua| run(lua, program, arguments, &options))
        .unwrap_or_else(|error| fail(error.message()))
}

fn run(
    lua: &mut Lua,
    program: &[u8],
    arguments: &[&CStr],
    options: &Options,
) -> lua::Result<c_int> {
    if options.show_version {
        show_version();
    }
    lua.open_libraries(!options.ignore_environment)?;
    lua.set_arg(arguments, options.script.as_ref().map_or(0, |script| script.position))?;
    lua.start_generational_collector();

    if !options.ignore_environment {
        run_init(lua)?;
    }
    for step in &options.steps {
        match *step {
            Step::Execute(code) => _ = lua.load(code, c"=(command line)")?.run()?,
            Step::Require { global, module } => lua.require(module)?.run()?.set_global(global)?,
            Step::EnableWarnings => lua.enable_warnings(),
        }
    }
    if let Some(script) = &options.script {
        lua.load_file(script.path)?.with_script_arguments()?.run()?;
    }

    if options.interactive {
        return Ok(repl::run(lua));
    }
    if options.defaults_to_stdin() {
        if io::stdin().is_terminal() {
            show_version();
            return Ok(repl::run(lua));
        }
        // Stock `lua` exits with success even when this program fails.
        if let Err(error) = lua.load_file(None).and_then(|chunk| chunk.run()) {
            report(program, error.message());
        }
    }
    Ok(EXIT_SUCCESS)
}

fn run_init(lua: &mut Lua) -> lua::Result<()> {
    let found = [("LUA_INIT_5_4", c"=LUA_INIT_5_4"), ("LUA_INIT", c"=LUA_INIT")]
        .into_iter()
        .find_map(|(variable, chunk_name)| Some((env::var_os(variable)?, chunk_name)));
    let Some((value, chunk_name)) = found else { return Ok(()) };
    let chunk = match value.as_bytes() {
        // The environment holds C strings, so the conversion cannot fail.
        [b'@', path @ ..] => lua.load_file(Some(&CString::new(path).unwrap_or_default()))?,
        code => lua.load(code, chunk_name)?,
    };
    chunk.run().map(drop)
}

fn show_version() {
    stdio::print(&[lua::version(), b"\n"]);
}

fn report(program: &[u8], message: &[u8]) {
    stdio::eprint(&[program, b": ", message, b"\n"]);
}
