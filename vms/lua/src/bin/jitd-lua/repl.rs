//! The interactive loop. Its error messages carry no program name.

use crate::input::Input;
use crate::lua::{self, Call, Lua};
use crate::stdio;
use libc::{EXIT_FAILURE, EXIT_SUCCESS, c_int};

pub fn run(lua: &mut Lua) -> c_int {
    let Err(error) = read_eval_print(lua, &mut Input::open()) else { return EXIT_SUCCESS };
    report(&error);
    EXIT_FAILURE
}

/// Fails only if the loop itself cannot go on, as when `_PROMPT` raises an error.
fn read_eval_print(lua: &mut Lua, input: &mut Input) -> lua::Result<()> {
    while let Some(mut entry) = input.read_line(&lua.prompt(c"_PROMPT", b"> ")?) {
        // Lua 5.2 asked for values this way.
        if let Some(expression) = entry.strip_prefix(b"=") {
            entry = [b"return ", expression].concat();
        }
        let source = complete(lua, input, &mut entry)?;
        input.add_to_history(&entry);
        match load(lua, &source).and_then(Call::run) {
            Ok(results) => {
                if let Err(error) = results.print()? {
                    let reason = error.text().unwrap_or(b"(null)");
                    stdio::eprint(&[b"error calling 'print' (", reason, b")\n"]);
                }
            }
            Err(error) => report(&error),
        }
    }
    input.close();
    Ok(())
}

/// Returns the source to run for `entry`: an expression if the first line is one, or else
/// statements, for which `entry` grows until they are finished or the input is.
fn complete(lua: &mut Lua, input: &mut Input, entry: &mut Vec<u8>) -> lua::Result<Vec<u8>> {
    let expression = [b"return ", entry.as_slice(), b";"].concat();
    if load(lua, &expression).is_ok() {
        return Ok(expression);
    }
    while load(lua, entry).is_err_and(|error| error.is_unfinished_source())
        && let Some(line) = input.read_line(&lua.prompt(c"_PROMPT2", b">> ")?)
    {
        entry.push(b'\n');
        entry.extend(line);
    }
    Ok(entry.clone())
}

fn load<'lua>(lua: &'lua mut Lua, source: &[u8]) -> lua::Result<Call<'lua>> {
    lua.load(source, c"=stdin")
}

fn report(error: &lua::Error) {
    stdio::eprint(&[error.message(), b"\n"]);
}
