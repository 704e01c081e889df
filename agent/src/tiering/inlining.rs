//! The one inlining budget.
//!
//! **Problem.** Inlining removes a call, and lets guards and allocations be optimized across it. But it costs the
//! VM's thread time to translate, and makes units large.
//!
//! **Approach.** Calls are decided one by one, as the translation reaches them. Each may be inlined while the unit
//! is smaller than a budget, which is larger the more often the call runs and the smaller its callee is. So the
//! calls that gain most still find room after the others have stopped.
//!
//! The host decides first whether it *can* inline a call. This decides only whether that pays.

use crate::compile::request::Request;
use crate::profile::function::Function;

const MAX_DEPTH: usize = 6;
/// A recursive function is in one chain of frames at most so often.
const MAX_COPIES: usize = 2;

// Sizes of callees, in operations that have run.
/// Up to this size, a callee takes hardly more code than its call would.
const TINY_CALLEE: f32 = 12.0;
/// A callee that is larger gets a smaller part of the bonus.
const SMALL_CALLEE: f32 = 15.0;
/// A call costs a larger callee little.
const LARGEST_CALLEE: f32 = 60.0;

/// A call that runs less often than this, for each run of the unit's hottest code, is inlined only if it is tiny.
const LEAST_FREQUENCY: f32 = 0.1;

// Sizes of the unit so far, in IR nodes.
const BASE_BUDGET: f32 = 700.0;
const BONUS: f32 = 1_800.0;
/// Unrolling a recursion removes only some of its calls, so it leaves most of the room to others.
const RECURSION_BUDGET: f32 = 500.0;

/// A callee costs the translation time even if it yields no node. So the whole lengths of all that a unit inlines
/// are limited too, in operations, and each frame counts as a few more.
const MAX_INLINED_LENGTH: f32 = 2_000.0;
const LENGTH_OF_A_FRAME: f32 = 8.0;

/// Whether to inline a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inlining {
    /// Translate the callee in place of the call.
    Inline,
    /// The callee is too large for any caller, which a user may be able to change.
    CalleeTooLarge,
    /// The call is rare or recursive, the callee has no profile, the unit is full, or the like.
    NotWorthwhile,
}

impl Function {
    /// Whether it is small enough for any caller to inline, as far as it has run.
    pub fn is_small_enough_to_inline(&self) -> bool {
        self.operations() <= LARGEST_CALLEE
    }

    /// Like [`Self::operations`], with those that have not run.
    fn length(&self) -> f32 {
        self.profile().len() as f32 / self.instructions_per_operation()
    }

    /// Its size, in a measure that is about the same for every instruction set.
    fn operations(&self) -> f32 {
        self.reached_instructions() as f32 / self.instructions_per_operation()
    }
}

impl Request<'_> {
    /// Whether it pays to inline a call of `callee` at the current instruction.
    pub fn should_inline(&self, callee: &Function) -> Inlining {
        if callee.length() > MAX_INLINED_LENGTH {
            return Inlining::CalleeTooLarge;
        }
        if !self.has_time_for(callee) {
            return Inlining::NotWorthwhile;
        }
        let (size, frequency) = (callee.operations(), self.frequency().min(1.0));
        let copies = self.frames.iter().filter(|frame| frame.spec.function.is(callee)).count();
        let is_wanted = self.may_inline()
            && callee.is_enabled()
            && size > 0.0
            && copies < MAX_COPIES
            && (size <= TINY_CALLEE || frequency >= LEAST_FREQUENCY);
        if is_wanted && size > LARGEST_CALLEE && copies == 0 {
            return Inlining::CalleeTooLarge;
        }
        let budget = if copies > 0 {
            RECURSION_BUDGET
        } else if size <= TINY_CALLEE {
            BASE_BUDGET + BONUS
        } else {
            BASE_BUDGET + BONUS * frequency * (SMALL_CALLEE / size).min(1.0)
        };
        let has_room = size <= LARGEST_CALLEE
            && self.frames.len() < MAX_DEPTH
            && (self.size() as f32) < budget;
        if is_wanted && has_room { Inlining::Inline } else { Inlining::NotWorthwhile }
    }

    /// Whether it pays to inline only a short way through `callee`, such as the base case of a recursion, before
    /// a real call for the other cases.
    pub fn should_inline_part(&self, callee: &Function) -> Inlining {
        let pays = self.may_inline()
            && callee.is_enabled()
            && self.has_time_for(callee)
            && self.frequency() >= LEAST_FREQUENCY
            && self.frames.len() < MAX_DEPTH
            && (self.size() as f32) < BASE_BUDGET + BONUS;
        if pays { Inlining::Inline } else { Inlining::NotWorthwhile }
    }

    /// Whether the lengths of all that the unit inlines, which its translation's time depends on, leave room.
    fn has_time_for(&self, callee: &Function) -> bool {
        let (frames, operations) = self.inlined;
        frames as f32 * LENGTH_OF_A_FRAME + operations + callee.length() <= MAX_INLINED_LENGTH
    }
}
