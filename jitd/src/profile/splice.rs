//! Joins the frames that the agent has read with those that an address in compiled code stands for.
//!
//! Compiled code writes its frames to the guest's stack only before a call that could look at them. So the agent may
//! find the innermost unit without its inlined frames, and at an old line. All frames below that unit are as they should be.

use super::stacks::Frame;

/// Replaces the innermost unit's frames with `unit`. Both have the outermost first. Returns false, and changes nothing,
/// if the stack does not end in that unit.
pub fn splice(stack: &mut Vec<Frame>, unit: &[Frame]) -> bool {
    let compiled = stack.iter().rev().take_while(|frame| frame.tier.is_compiled()).count();
    let starts_unit = |&count: &usize| {
        stack[stack.len() - count..]
            .iter()
            .zip(unit)
            .all(|(written, own)| written.is_in_same_function(own))
    };
    // After a tail call that was inlined, the unit's own frame has the callee in it.
    let has_tail_call =
        || compiled > 0 && unit.iter().any(|it| it.is_in_same_function(&stack[stack.len() - 1]));
    let written =
        (1..=compiled.min(unit.len())).rev().find(starts_unit).or(has_tail_call().then_some(1));
    let Some(written) = written.or(stack.is_empty().then_some(0)) else { return false };
    stack.splice(stack.len() - written.., unit.iter().cloned());
    true
}

#[cfg(test)]
mod tests {
    use super::super::stacks::Tier;
    use super::*;
    use jitd_proto::message::Place;

    /// A letter for each frame, in upper case if it is compiled.
    fn frames(letters: &str) -> Vec<Frame> {
        let frame = |letter: char| Frame {
            function: Place::new(letter.to_ascii_lowercase(), letter.to_ascii_lowercase(), 1)
                .into(),
            line: 1,
            tier: if letter.is_uppercase() { Tier::Compiled } else { Tier::Interpreted },
        };
        letters.chars().map(frame).collect()
    }

    fn spliced(stack: &str, unit: &str) -> Option<String> {
        let mut stack = frames(stack);
        splice(&mut stack, &frames(unit))
            .then(|| stack.iter().map(|it| &*it.function.function).collect())
    }

    #[test]
    fn inlined_frames_are_added_once_whether_or_not_they_were_written() {
        for stack in ["mA", "mAB", "mABC"] {
            assert_eq!(spliced(stack, "ABC").unwrap(), "mabc");
        }
        assert_eq!(spliced("mXA", "AB").unwrap(), "mxab");
        assert_eq!(spliced("mB", "AB").unwrap(), "mab");
        assert_eq!(spliced("", "AB").unwrap(), "ab");
    }

    #[test]
    fn a_unit_that_the_stack_does_not_end_in_is_refused() {
        assert_eq!(spliced("ma", "AB"), None);
        assert_eq!(spliced("mAX", "AB"), None);
    }
}
