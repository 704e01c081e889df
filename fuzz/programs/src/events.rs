//! What the JIT's log says about a program.

use crate::language::Origin;

/// `unreached` is left out: it says that the program went on, not that it changed.
const GUARD_FAILURES: [&str; 7] =
    ["type", "target", "shape", "bounds", "range", "arity", "override"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Events {
    pub compiles: u64,
    pub has_inherited: bool,
    /// Whether generated code, not the runtime's, left compiled code because a guard failed.
    pub has_failed_guard: bool,
    /// Likewise at a patchpoint, after an invalidation that was not forced.
    pub has_invalidated_frame: bool,
}

impl Events {
    pub fn read(log: &str, origin: &Origin) -> Events {
        let (mut events, mut has_forced_invalidation) = (Events::default(), false);
        for line in log.lines() {
            match line.strip_prefix("jitd: ").and_then(|event| event.split_once(' ')) {
                Some(("compile", what)) => {
                    events.compiles += u64::from(what.contains(&origin.file))
                }
                Some(("inherit", what)) => events.has_inherited |= what.contains(&origin.file),
                Some(("invalidate", what)) => has_forced_invalidation |= what.ends_with(": forced"),
                Some(("deopt", what)) => {
                    let exit = line_and_reason(what, &origin.file)
                        .filter(|&(line, _)| line >= origin.first_line);
                    let Some((_, reason)) = exit else { continue };
                    events.has_failed_guard |= GUARD_FAILURES.contains(&reason);
                    // The log does not say which invalidation a frame left for.
                    events.has_invalidated_frame |=
                        reason == "invalidated" && !has_forced_invalidation;
                }
                _ => {}
            }
        }
        events
    }
}

/// The first line that tells of a failed compile, or is no part of the log.
pub fn complaint(log: &str) -> Option<&str> {
    log.lines().find(|line| match line.strip_prefix("jitd: ") {
        Some(event) => event.starts_with("cannot ") && !event.contains("more than the code limit"),
        None => !line.is_empty(),
    })
}

fn line_and_reason<'a>(deopt: &'a str, file: &str) -> Option<(usize, &'a str)> {
    let (line, reason) = deopt.split_once(file)?.1.strip_prefix(':')?.split_once(": ")?;
    Some((line.parse().ok()?, reason.split(' ').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exits(log: &str) -> (bool, bool) {
        let events = Events::read(log, &Origin { file: "program.lua".into(), first_line: 151 });
        (events.has_failed_guard, events.has_invalidated_frame)
    }

    #[test]
    fn only_real_exits_from_generated_code_count() {
        let deopt = |line, reason| format!("jitd: deopt run program.lua:{line}: {reason}\n");
        assert_eq!(exits(&deopt(900, "type (expected integer, saw float)")), (true, false));
        assert_eq!(exits(&deopt(900, "invalidated")), (false, true));
        assert_eq!(exits(&deopt(20, "type")), (false, false));
        assert_eq!(exits("jitd: deopt run other.lua:900: type"), (false, false));
        for reason in ["forced", "unreached", "stack", "collect", "interrupt"] {
            assert_eq!(exits(&deopt(900, reason)), (false, false));
        }
        let forced = "jitd: invalidate run program.lua:890: forced\n".to_owned();
        assert_eq!(exits(&(forced + &deopt(900, "invalidated"))), (false, false));
    }

    #[test]
    fn a_failed_compile_and_foreign_text_are_complaints() {
        for line in ["jitd: cannot compile f program.lua:3: the compiler panicked", "JITD: unknown"]
        {
            assert_eq!(complaint(line), Some(line));
        }
        let too_large =
            "jitd: cannot compile f: its 9000 bytes are more than the code limit of 8192";
        assert_eq!(complaint(too_large), None);
    }
}
