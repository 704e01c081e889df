//! The `except` clauses of a handler, as far as they can run without looking at the exception.
//!
//! Such a clause has no `as`, and until its `POP_EXCEPT` it only moves constants and locals. That covers
//! `pass`, `continue`, `return None` and `value = default`, among others.

use super::control_flow::Bytecode;
use super::exception_table::Handler;
use super::instruction::Instruction;
use super::opcode::Opcode::*;

pub struct Clause {
    /// The `LOAD_GLOBAL` for each class that it catches. A bare `except` has none.
    pub classes: Vec<Instruction>,
    /// None if it may look at the exception.
    pub body: Option<Body>,
}

pub struct Body {
    /// The locals that it assigns, in order, each with the instruction that loads its value.
    pub stores: Vec<(Instruction, u32)>,
    /// What loads the value that it leaves on the stack, as for a `return`.
    pub result: Option<Instruction>,
    /// Its `POP_EXCEPT`.
    pub last: Instruction,
}

fn is_load(i: &Instruction) -> bool {
    matches!(
        i.op,
        LOAD_CONST | LOAD_SMALL_INT | LOAD_COMMON_CONSTANT | LOAD_FAST | LOAD_FAST_BORROW
    )
}

impl Bytecode {
    /// The instructions from this offset on, in the order of the code.
    pub fn starting_at(&self, offset: u32) -> impl Iterator<Item = Instruction> {
        let at = |offset: u32| Some(self.at(self.pc_at(offset)?));
        std::iter::successors(at(offset), move |i| at(i.end))
            .filter(|i| !matches!(i.op, NOP | NOT_TAKEN))
    }

    /// The clauses in order, up to the first whose classes are not plain names.
    pub fn clauses(&self, handler: Handler) -> Vec<Clause> {
        let first = self.starting_at(handler.target).next().filter(|i| i.op == PUSH_EXC_INFO);
        let (mut next, mut clauses) =
            (first.filter(|_| !handler.pushes_lasti).map(|i| i.end), Vec::new());
        while let Some((clause, otherwise)) = next.and_then(|offset| self.clause_at(offset)) {
            clauses.push(clause);
            next = otherwise;
        }
        clauses
    }

    /// Also gives where an exception goes that it does not catch.
    fn clause_at(&self, offset: u32) -> Option<(Clause, Option<u32>)> {
        let mut rest = self.starting_at(offset).peekable();
        let is_class = |i: &Instruction| i.op == LOAD_GLOBAL && i.pushed == 1;
        let classes = Vec::from_iter(std::iter::from_fn(|| rest.next_if(is_class)));
        if classes.is_empty() {
            return Some((Clause { classes, body: Some(self.body_at(offset)?) }, None));
        } else if classes.len() > 1 {
            rest.next_if(|i| i.op == BUILD_TUPLE && i.arg as usize == classes.len())?;
        }
        rest.next_if(|i| i.op == CHECK_EXC_MATCH)?;
        let branch = rest.next_if(|i| i.op == POP_JUMP_IF_FALSE)?;
        Some((Clause { classes, body: self.body_at(branch.end) }, Some(branch.jump()?.0)))
    }

    fn body_at(&self, offset: u32) -> Option<Body> {
        let (mut rest, mut stores) = (self.starting_at(offset).peekable(), Vec::new());
        rest.next_if(|i| i.op == POP_TOP)?;
        let mut result = None;
        while result.is_none()
            && let Some(load) = rest.next_if(is_load)
        {
            match rest.next()? {
                i if i.op == STORE_FAST => stores.push((load, i.arg)),
                i if i.op == SWAP && i.arg == 2 => result = Some(load),
                _ => return None,
            }
        }
        Some(Body { stores, result, last: rest.next_if(|i| i.op == POP_EXCEPT)? })
    }

    /// Whether an exception at this instruction goes to a clause that does not look at it, if to any.
    pub fn may_drop_exception(&self, i: &Instruction) -> bool {
        i.handler.is_some_and(|it| self.clauses(it).iter().any(|clause| clause.body.is_some()))
    }
}
