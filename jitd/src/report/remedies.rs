//! What to say of a line at which compiled code keeps leaving, for each reason.

use jitd_proto::counters::is_routine_exit;
use jitd_proto::message::{Finding, Site};

/// The estimated cost of a deopt, including the interpreting until compiled code is entered again.
const DEOPT_NANOSECONDS: u64 = 2_000;
/// A routine exit gets no profile, and the code is soon entered again.
const ROUTINE_EXIT_NANOSECONDS: u64 = 200;

/// Each reason with what happens at the line, and the remedy. A reason that is not here has none that a program's
/// author could apply.
const REMEDIES: [(&str, &str, &str); 13] = [
    (
        "type",
        "a value keeps changing its type",
        "Keep it of one type, or convert it where it comes in.",
    ),
    (
        "target",
        "the callee or the class keeps changing",
        "Give each of the usual ones a line of its own.",
    ),
    (
        "shape",
        "the objects have their fields in different places",
        "Give them all the same fields, in the same order.",
    ),
    (
        "bounds",
        "the index is often outside the array",
        "Test the index first, or make the array large enough.",
    ),
    (
        "range",
        "a number is often too large, or a divisor zero",
        "Test for that case first, or reduce the number earlier.",
    ),
    ("arity", "the number of values keeps changing", "Pass or return a fixed number of values."),
    (
        "override",
        "the operation is overridden for some values, or fails",
        "Handle those values on a line of their own.",
    ),
    (
        "invalidated",
        "something that it took for a constant keeps changing",
        "Look in `JITD=log` for what that is, and set it once.",
    ),
    (
        "exception",
        "an exception is raised here or in a callee",
        "Test for the case in place of raising.",
    ),
    (
        "introspection",
        "a callee looks at this function's frame",
        "Keep stack traces and frame lookups, as in logging, off this path.",
    ),
    (
        "tool",
        "a callee switches a tracer or a profiler on or off",
        "Switch it once, outside this path.",
    ),
    (
        "collect",
        "a finalizer runs, or a weak entry is cleared",
        "Release such objects explicitly, or make fewer of them.",
    ),
    ("stack", "the stack has to grow", "Recurse less deeply, or reuse coroutines."),
];

pub fn finding_of(Site { place, reason, expected, seen }: &Site) -> Option<Finding> {
    let &(_, what, remedy) = REMEDIES.iter().find(|(known, ..)| known == reason)?;
    let problem = match seen.is_empty() {
        true => format!("Compiled code leaves here, as {what}."),
        false => format!("Compiled code leaves here, as it expects {expected} and meets {seen}."),
    };
    let (topic, nanoseconds) = if is_routine_exit(reason) {
        ("exit", ROUTINE_EXIT_NANOSECONDS)
    } else {
        ("deopt", DEOPT_NANOSECONDS)
    };
    Some(Finding {
        place: place.clone(),
        topic: topic.into(),
        problem,
        remedy: remedy.into(),
        nanoseconds,
    })
}
