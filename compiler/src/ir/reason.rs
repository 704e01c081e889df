use serde::{Deserialize, Serialize};

/// Why compiled code exits or pauses. Logs and metrics show it as the reason for a deopt.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::IntoStaticStr,
    strum::EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// A value had another kind.
    Type,
    /// A callee, class or other object was not the expected one.
    Target,
    /// An object had another layout.
    Shape,
    /// An index was out of bounds.
    Bounds,
    /// A number was outside the range that the code handles.
    Range,
    /// There were more or fewer values than expected.
    Arity,
    /// The guest overrides the operation, or it raises an error.
    Override,
    /// The bytecode had never run when the unit was compiled, so it was left out.
    Unreached,
    /// An assumption was invalidated, and the code reached a patchpoint.
    Invalidated,
    /// A hook or signal wants the interpreter.
    Interrupt,
    /// The guest stack has to grow.
    Stack,
    /// A collection is due.
    Collect,
    /// An allocation failed, so the interpreter collects and tries again.
    Memory,
    /// Something may be watching what comes next, so it is left to the interpreter, as is a write that would
    /// invalidate an assumption.
    Watched,
    /// The rest of a deep nest of loops was left out, to keep the unit small.
    Size,
    /// The host does not translate the instruction.
    Unsupported,
    /// The `deopt-every` option.
    Forced,
    /// The `invalidate-every` option.
    #[doc(hidden)]
    ForcedInvalidation,
    /// An exception was raised, and the interpreter handles it.
    Exception,
    /// Guest code has got hold of a frame, which has to be real from then on.
    Introspection,
    /// A debugger, a tracer or a profiler has started.
    Tool,
    /// The host has suspended the code's frames, as for a switch of fibers. This is no deopt.
    Suspended,
    /// A guard has failed in code from the VM's own JIT, which does not say what it tested.
    Guard,
    /// The callee has no code, so the interpreter makes the call.
    Uncompiled,
}

impl Reason {
    /// Whether the exit shows that the compiler guessed wrong, so that a recompile would help.
    pub fn is_failed_speculation(self) -> bool {
        use Reason::*;
        matches!(
            self,
            Type | Target | Shape | Bounds | Range | Arity | Override | Unreached | Guard
        )
    }
}
