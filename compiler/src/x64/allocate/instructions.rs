//! Gives the operands of one instruction their registers.
//!
//! An instruction reads all its inputs before it writes a result, so a result may take the register
//! of an input that is not needed afterwards. All moves go before the instruction. None of them
//! changes the flags.

use super::assignment::{Register, Registers};
use super::next_uses::{DEAD, Hint, NEVER, SELDOM, clobbered_by, further};
use super::{Allocator, spill_slot};
use crate::x64::mir::Instruction;
use regalloc2::{Operand, OperandConstraint, OperandKind, VReg};

/// The registers that an instruction has claimed so far.
#[derive(Clone, Copy, Default)]
struct Claims {
    /// The fixed registers of its inputs, and those of its results together with what it clobbers.
    fixed_inputs: Registers,
    fixed_outputs: Registers,
    /// Those that hold its inputs.
    inputs: Registers,
}

impl Claims {
    fn fixed(self) -> Registers {
        self.fixed_inputs | self.fixed_outputs
    }

    fn all(self) -> Registers {
        self.fixed() | self.inputs
    }
}

impl Allocator<'_> {
    pub(super) fn visit_instruction(&mut self, instruction: &Instruction) {
        let range = instruction.operands.range();
        let operands = range.clone().zip(self.program.operands[range.clone()].iter().copied());
        let uses = operands.clone().filter(|(_, operand)| operand.kind() == OperandKind::Use);
        let mut claims = Claims { fixed_outputs: clobbered_by(instruction), ..Claims::default() };
        for (_, operand) in operands.clone() {
            match (operand.kind(), operand.constraint()) {
                (OperandKind::Use, OperandConstraint::FixedReg(it)) => {
                    claims.fixed_inputs |= Register::of(it).into()
                }
                (OperandKind::Def, OperandConstraint::FixedReg(it)) => {
                    claims.fixed_outputs |= Register::of(it).into()
                }
                (OperandKind::Use, OperandConstraint::Reg) => {
                    claims.inputs |= self.register_of(operand.vreg()).into()
                }
                _ => {}
            }
        }
        // No instruction has both uses that may be anywhere and uses that need a register. So a load
        // never evicts a value whose place has been noted.
        for (index, operand) in uses.clone() {
            if operand.constraint() == OperandConstraint::Reg {
                self.load(operand.vreg(), &mut claims);
            }
            self.places[index] = self.place_of(operand.vreg());
            self.next_use[operand.vreg().vreg()] = self.uses.after_operand[index];
        }
        if claims.fixed() != Registers::NONE {
            self.place_fixed_inputs(uses.clone(), &mut claims);
        }
        let mut dying = Registers::NONE;
        for (index, operand) in uses {
            if self.uses.after_operand[index] == DEAD {
                dying |= self.register_of(operand.vreg()).into();
            }
        }
        let mut results = Registers::NONE;
        for (index, operand) in operands.filter(|(_, operand)| operand.kind() == OperandKind::Def) {
            let value = operand.vreg();
            self.next_use[value.vreg()] = self.uses.after_operand[index];
            let register = match operand.constraint() {
                OperandConstraint::FixedReg(register) => Register::of(register),
                OperandConstraint::Reuse(input) => {
                    self.overwritable_input(range.start + input, value, claims)
                }
                _ => {
                    self.now.release(dying);
                    self.take_register(value, claims.fixed() | results)
                }
            };
            self.assign(register, value, false);
            self.places[index] = register.allocation();
            results |= register.into();
            dying = if self.next_use[value.vreg()] == DEAD {
                dying | register.into()
            } else {
                dying - register.into()
            };
        }
        self.now.release(dying);
    }

    /// Ensures that the value is in a register that no fixed input will overwrite.
    fn load(&mut self, value: VReg, claims: &mut Claims) {
        let old = self.register_of(value);
        if old.is_some_and(|old| !claims.fixed_inputs.contains(old)) {
            return;
        }
        let new = self.take_register(value, claims.fixed_inputs | claims.inputs);
        match old {
            Some(old) => self.relocate(old, new),
            None => {
                self.add_move(spill_slot(value), new.allocation());
                self.assign(new, value, true);
            }
        }
        claims.inputs |= new.into();
    }

    /// Saves the live values in the registers that the instruction names, and then fills those.
    fn place_fixed_inputs(
        &mut self,
        uses: impl Iterator<Item = (usize, Operand)>,
        claims: &mut Claims,
    ) {
        let mut unchanged = Registers::NONE;
        for (index, operand) in uses {
            let OperandConstraint::FixedReg(register) = operand.constraint() else { continue };
            let (value, to) = (operand.vreg(), Register::of(register));
            let from = self.register_of(value);
            self.pending_moves.push((self.place_of(value), to.allocation(), value.class()));
            self.places[index] = to.allocation();
            claims.inputs |= from.into();
            unchanged |= from.filter(|&from| from == to).into();
        }
        let mut endangered =
            ((claims.fixed_inputs - unchanged) | claims.fixed_outputs) & self.now.occupied();
        // The value that is needed first has the first choice of the registers that are left.
        while let Some(register) = endangered.iter().min_by_key(|&it| self.next_use_in(it)) {
            endangered = endangered - register.into();
            self.rescue(register, claims.all());
        }
        self.flush_moves();
    }

    /// Frees a register, and keeps its value in another if that is worth it.
    fn rescue(&mut self, register: Register, excluded: Registers) {
        let (value, next_use) = (self.now.value_in(register), self.next_use_in(register));
        if next_use == DEAD {
            return self.now.release(register.into());
        }
        let allowed = Registers::for_value(value) - excluded;
        // A move pays only if it saves both a store and a load.
        let is_worth_moving = self.is_needed_soon(value) && !self.now.is_spilled(register);
        let is_cheap_to_evict =
            |&it: &Register| self.now.is_spilled(it) && self.next_use_in(it) > next_use;
        let refuge = (allowed - self.now.occupied())
            .first()
            .or_else(|| allowed.iter().find(is_cheap_to_evict));
        match refuge.filter(|_| is_worth_moving) {
            Some(refuge) => self.relocate(register, refuge),
            None => self.evict(register),
        }
    }

    /// The register of a two-address instruction's input, which `result` takes over. If the input
    /// is still needed, it gets a copy first.
    fn overwritable_input(&mut self, index: usize, result: VReg, claims: Claims) -> Register {
        let input = self.program.operands[index].vreg();
        let old = self.register_of(input).expect("the input has been loaded");
        let next_use = self.next_use[input.vreg()];
        if next_use == DEAD {
            return old;
        }
        let others = Registers::for_value(input) - claims.all();
        let is_last_needed = others
            .iter()
            .all(|it| self.now.occupied().contains(it) && self.next_use_in(it) <= next_use);
        if is_last_needed || self.now.is_spilled(old) && !self.is_needed_soon(input) {
            self.evict(old);
            return old;
        }
        if self.hinted_register(result) == Some(old) {
            let new = self.take_register(input, claims.all());
            self.relocate(old, new);
            return old;
        }
        let new = self.take_register(result, claims.all());
        self.add_move(old.allocation(), new.allocation());
        self.places[index] = new.allocation();
        new
    }

    fn next_use_in(&self, register: Register) -> u32 {
        self.next_use[self.now.value_in(register).vreg()]
    }

    /// Whether a path that is as hot as this one needs the value in a register.
    fn is_needed_soon(&self, value: VReg) -> bool {
        self.next_use[value.vreg()]
            < further(self.uses.position_of(self.current), SELDOM).min(NEVER)
    }

    pub(super) fn hinted_register(&self, value: VReg) -> Option<Register> {
        match self.uses.hints[value.vreg()] {
            Hint::None => None,
            Hint::In(register) => Some(register),
            Hint::Like(param) => self.last_register[param.vreg()],
        }
    }

    /// The best of the registers `free` for the value.
    pub(super) fn choose(&self, value: VReg, free: Registers) -> Option<Register> {
        let (hint, preserved) = (self.hinted_register(value), free & Registers::PRESERVED);
        let hinted = free & hint.into();
        if self.uses.crosses_call[value.vreg()] && preserved != Registers::NONE {
            return (hinted & preserved).first().or(preserved.first());
        }
        // The arguments' registers are left to the values that are hinted there.
        let volatile = free - preserved;
        hinted
            .first()
            .or((volatile - Registers::ARGUMENTS).first())
            .or(volatile.first())
            .or(preserved.first())
    }

    /// A free register for the value. If there is none, it evicts the value that is needed last.
    fn take_register(&mut self, value: VReg, excluded: Registers) -> Register {
        if let Some(free) = self.choose(value, self.now.free_for(value) - excluded) {
            return free;
        }
        let candidates = (Registers::for_value(value) - excluded).iter();
        let victim = candidates.max_by_key(|&it| (self.next_use_in(it), self.now.is_spilled(it)));
        let victim = victim.expect("no instruction needs all the registers of a class");
        self.evict(victim);
        victim
    }

    fn evict(&mut self, register: Register) {
        if !self.now.is_spilled(register) {
            self.add_move(register.allocation(), spill_slot(self.now.value_in(register)));
        }
        self.now.release(register.into());
    }

    fn relocate(&mut self, from: Register, to: Register) {
        self.add_move(from.allocation(), to.allocation());
        self.assign(to, self.now.value_in(from), self.now.is_spilled(from));
        self.now.release(from.into());
    }
}
