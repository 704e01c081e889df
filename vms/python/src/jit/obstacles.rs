//! Tells the agent why the interpreter runs no compiled code.

use super::state::Jit;
use crate::abi;
use crate::cpython::runtime;
use jitd_agent::Obstacle;

const FRAME_HOOK: &str = "a frame evaluation hook is set, as by -X perf or a debugger; for perf, use JITD=perf-map instead";
const TRACEMALLOC: &str = "tracemalloc or another tracer of allocations is on";
const TRACER: &str =
    "a tracing or profiling function is set, or another sys.monitoring tool has global events";
const STACK: &str =
    "a thread's stack is too small or half full; raise threading.stack_size() or ulimit -s";
const MEMORY: &str = "the process is out of memory, so code is interpreted until it has more";

const DISABLED: Obstacle = Obstacle::new("disabled", "the program has called jitd.disable()");

/// Each with its bit in the runtime's `jitd_find_obstacles`.
const OBSTACLES: [(u32, Obstacle); 5] = [
    (abi::HAS_FRAME_HOOK, Obstacle::new("frame-hook", FRAME_HOOK)),
    (abi::HAS_ALLOCATION_TRACER, Obstacle::new("tracemalloc", TRACEMALLOC)),
    (abi::HAS_TRACER, Obstacle::new("tracer", TRACER)),
    (abi::HAS_NO_STACK, Obstacle::new("stack", STACK)),
    (abi::HAS_NO_RESERVE, Obstacle::new("memory", MEMORY)),
];

/// Reports the obstacles that the current thread meets now.
pub fn look(jit: &Jit) {
    if !jit.is_enabled.get() {
        jit.vm.agent().note_obstacle(DISABLED);
    }
    let found = if jit.is_on() { runtime::jitd_find_obstacles() } else { 0 };
    for (bit, obstacle) in OBSTACLES {
        if found & bit != 0 {
            jit.vm.agent().note_obstacle(obstacle);
        }
    }
}
