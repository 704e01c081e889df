//! Lua's allocator fails while an exit rebuilds inlined frames.

use crate::host::*;
use crate::lua::{Allocator, Lua, State};
use std::backtrace::Backtrace;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;

/// At the bottom of a recursion, `arm` is the last thing before a guard fails four inlined frames
/// deep. Some depths leave too few spare frames for those, so they have to be allocated. Each
/// frame holds a string that only it keeps alive.
const PROGRAM: &str = r#"
    local function d(box, keep) return box.x + #keep end
    local function c(box, keep) return d(box, keep) + #keep end
    local function b(box, keep) return c(box, keep) + #keep end
    local function a(box, keep) return b(box, keep) + #keep end
    local function descend(depth, box)
      if depth > 0 then return descend(depth - 1, box) + 1 end
      local keep = ("k"):rep(50)
      arm()
      local sum = a(box, keep)
      disarm()
      return sum + #keep
    end
    for _ = 1, 100 do descend(2, { x = 1 }) end
    function attempt(depth)
      local ok, result = coroutine.resume(coroutine.create(descend), depth, { x = 0.5 })
      disarm()
      collectgarbage()
      return ok and result - depth or result
    end"#;
const RIGHT: &str = "250.5";

thread_local! {
    static ORIGINAL: Cell<Option<Allocator>> = const { Cell::new(None) };
    /// Which allocations after `arm` are refused, counted from 0.
    static REFUSED: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    static ALLOCATIONS: Cell<Option<u32>> = const { Cell::new(None) };
    static HIT_A_REBUILD: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn arm(_: State) -> c_int {
    ALLOCATIONS.set(Some(0));
    0
}

extern "C" fn disarm(_: State) -> c_int {
    ALLOCATIONS.set(None);
    0
}

fn refuses_next() -> bool {
    let ((first, end), Some(number)) = (REFUSED.get(), ALLOCATIONS.get()) else { return false };
    ALLOCATIONS.set(Some(number + 1));
    if number == first && Backtrace::force_capture().to_string().contains("rebuild_frames") {
        HIT_A_REBUILD.set(true);
    }
    (first..end).contains(&number)
}

unsafe extern "C" fn allocate(
    data: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    if new > 0 && refuses_next() {
        return std::ptr::null_mut();
    }
    // SAFETY: Lua passes null, or a block of `old` bytes that the original allocator gave out.
    unsafe {
        if new == 0 && !block.is_null() {
            // Shows up a use of what an emergency collection has freed.
            block.write_bytes(0xAB, old);
        }
        ORIGINAL.get().unwrap()(data, block, old, new)
    }
}

/// Returns the outcome at each depth, after checking that the state still works.
fn attempts(refused: Range<u32>) -> Vec<String> {
    HIT_A_REBUILD.set(false);
    let attempt = |depth| {
        let lua = Lua::new();
        // SAFETY: what it does not refuse, it passes on.
        ORIGINAL.set(Some(unsafe { lua.wrap_allocator(allocate) }));
        lua.define(c"arm", arm);
        lua.define(c"disarm", disarm);
        REFUSED.set((u32::MAX, u32::MAX));
        lua.run(PROGRAM);
        let call = format!("return attempt({depth})");
        REFUSED.set((refused.start, refused.end));
        let outcome = lua.run(&call);
        REFUSED.set((u32::MAX, u32::MAX));
        assert_eq!(lua.run(&call), RIGHT);
        outcome
    };
    let outcomes = (0..30).map(attempt).collect();
    assert_eq!(HIT_A_REBUILD.get(), is_jit_on(), "refusing {refused:?}");
    outcomes
}

/// The call of `arm` has left the first of the four frames behind.
const MISSING_FRAMES: u32 = 3;

#[test]
fn an_emergency_collection_in_a_deopt_changes_no_result() {
    let run = survive("sync", || {
        (0..MISSING_FRAMES).for_each(|nth| println!("{:?}", attempts(nth..nth + 1)));
    });
    assert!(run.finished.stdout.contains(RIGHT) && !run.finished.stdout.contains("memory"));
    assert!(run.log.contains("deopt d ") && run.log.contains("saw float"), "{}", run.log);
}

#[test]
fn a_deopt_without_memory_raises_luas_own_error() {
    let run = survive("sync", || {
        for nth in 0..MISSING_FRAMES {
            // Which depths run out depends on the spare frames, and so on the JIT.
            let mut outcomes = attempts(nth..u32::MAX);
            outcomes.retain(|outcome| outcome != RIGHT);
            outcomes.dedup();
            println!("{outcomes:?}");
        }
    });
    assert_eq!(run.finished.stdout, "[\"not enough memory\"]\n".repeat(MISSING_FRAMES as usize));
    assert!(run.log.contains("deopt d "), "{}", run.log);
}
