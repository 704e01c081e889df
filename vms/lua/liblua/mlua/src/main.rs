//! Uses Lua as embedders do, and prints what must be the same with any liblua.

use mlua::{Error, Function, HookTriggers, Lua, Result, VmState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

fn every(instructions: u32) -> HookTriggers {
    HookTriggers::new().every_nth_instruction(instructions)
}

fn load(lua: &Lua, name: &str, source: &str) -> Result<Function> {
    lua.load(source).set_name(format!("={name}")).into_function()
}

fn stop_at_a_time_limit(lua: &Lua) -> Result<()> {
    let calls = AtomicU32::new(0);
    lua.set_hook(every(10_000), move |_, _| match calls.fetch_add(1, Relaxed) {
        ..300 => Ok(VmState::Continue),
        _ => Err(Error::runtime("out of time")),
    })?;
    let stopped =
        load(lua, "endless", "turns = 0 while true do turns = turns + 1 end")?.call::<()>(());
    lua.remove_hook();
    println!("stopped: {}, after {} turns", stopped.is_err(), lua.globals().get::<i64>("turns")?);
    Ok(())
}

/// The hook yields, and each slice of time goes to a new thread.
fn share_time(lua: &Lua) -> Result<()> {
    let source = "local function step(x) return x * 31 % 1009 end
                  sum = 0 for i = 1, 200000 do sum = sum + step(i) end";
    let coroutine = lua.create_thread(load(lua, "sliced", source)?)?;
    coroutine.set_hook(every(4999), |_, _| Ok(VmState::Yield))?;
    let (mut slices, mut digest) = (0, 0i64);
    while coroutine.is_resumable() {
        let resumed = coroutine.clone();
        std::thread::spawn(move || resumed.resume::<()>(()).expect("it yields or ends"))
            .join()
            .expect("no panic");
        (slices, digest) = (slices + 1, digest.wrapping_mul(31) ^ lua.globals().get::<i64>("sum")?);
    }
    println!("{slices} slices, with the digest {digest}");
    Ok(())
}

fn fail_in_a_callback(lua: &Lua) -> Result<()> {
    let calls = Arc::new(AtomicU32::new(0));
    let counted = calls.clone();
    let callback = lua.create_function(move |_, number: u32| {
        counted.fetch_add(1, Relaxed);
        if number < 50_000 { Ok(number) } else { Err(Error::runtime("too large")) }
    })?;
    let failed =
        load(lua, "calling", "local f = ... for i = 1, 1e6 do f(i) end")?.call::<()>(callback);
    println!("failed: {}, after {} calls", failed.is_err(), calls.load(Relaxed));
    Ok(())
}

fn run_out_of_memory(lua: &Lua) -> Result<()> {
    lua.set_memory_limit(4 << 20)?;
    let failed = load(lua, "greedy", "local list while true do list = {list} end")?.call::<()>(());
    println!("out of memory: {}", matches!(failed, Err(Error::MemoryError(_))));
    Ok(())
}

fn main() -> Result<()> {
    let uses = [stop_at_a_time_limit, share_time, fail_in_a_callback, run_out_of_memory];
    uses.iter().try_for_each(|embed| embed(&Lua::new()))
}
