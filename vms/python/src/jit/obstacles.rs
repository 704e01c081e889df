//! Tells the agent why the interpreter runs no compiled code.

use super::state::Jit;
use crate::abi;
use crate::cpython::runtime;
use jitd_agent::Obstacle;

/// Each with its bit in the runtime's `jitd_find_obstacles`.
const OBSTACLES: [(u32, Obstacle); 5] = [
    (
        abi::HAS_FRAME_HOOK,
        Obstacle::new(
            "frame-hook",
            "a frame evaluation hook is set, as by -X perf or a debugger; for perf, use JITD=perf-map instead",
        ),
    ),
    (
        abi::HAS_ALLOCATION_TRACER,
        Obstacle::new("tracemalloc", "tracemalloc or another tracer of allocations is on"),
    ),
    (
        abi::HAS_TRACER,
        Obstacle::new(
            "tracer",
            "a tracing or profiling function is set, or another sys.monitoring tool has global events",
        ),
    ),
    (
        abi::HAS_NO_STACK,
        Obstacle::new(
            "stack",
            "a thread's stack is too small or half full; raise threading.stack_size() or ulimit -s",
        ),
    ),
    (
        abi::HAS_NO_RESERVE,
        Obstacle::new(
            "memory",
            "the process is out of memory, so code is interpreted until it has more",
        ),
    ),
];

/// Reports the obstacles that the current thread meets now.
pub fn look(jit: &Jit) {
    let found = if jit.is_on() { runtime::jitd_find_obstacles() } else { 0 };
    for (bit, obstacle) in OBSTACLES {
        if found & bit != 0 {
            jit.vm.agent().note_obstacle(obstacle);
        }
    }
}
