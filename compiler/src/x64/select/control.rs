//! Selects conditions, branches, guards and calls.

use super::{In, Selector, fixed, imm};
use crate::Error;
use crate::ir::Width::{U8, U16, U32, U64};
use crate::ir::{Callee, Convention, Op, Type, Value, Width};
use crate::x64::abi::fits_registers;
use crate::x64::exits::live_values;
use crate::x64::flags::Flags;
use crate::x64::mir::{Action, Arg, Clobbers, Guard, Reg};
use crate::x64::registers::{self, INT_ARGUMENTS, RAX, RDI, xmm};
use crate::x64::span::Span;
use iced_x86::{Code, Register};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};
use smallvec::SmallVec;

impl Selector<'_> {
    /// Sets the flags, and returns those under which `condition` holds. Only moves may follow
    /// before the flags are used.
    fn test(&mut self, condition: Value) -> Flags {
        let node = &self.graph[condition];
        let &[left, right] = node.args.as_slice() else {
            return match node.op {
                Op::Not => self.test(node.args[0]).opposite(),
                _ => self.test_register(condition),
            };
        };
        match node.op {
            Op::Ieq => self.compare(left, right, Flags::Equal, Flags::Equal),
            Op::Ilt => self.compare(left, right, Flags::Less, Flags::Greater),
            Op::Ile => self.compare(left, right, Flags::LessOrEqual, Flags::GreaterOrEqual),
            Op::Ult => self.compare(left, right, Flags::Below, Flags::Above),
            Op::Flt | Op::Fle => {
                // Swapped, because "above" is false for NaN and "below" is not.
                let operands = [self.used(right), self.source(left)];
                self.plain(Code::Ucomisd_xmm_xmmm64, &operands);
                if node.op == Op::Flt { Flags::Above } else { Flags::AboveOrEqual }
            }
            Op::Feq => {
                let (mask, bits) = (self.temporary(Type::Float), self.temporary(Type::Int));
                let operands = [In::Update(self.register(left), mask), self.source(right), imm(0)];
                self.plain(Code::Cmpsd_xmm_xmmm64_imm8, &operands);
                self.plain(Code::Movq_rm64_xmm, &[In::Def(bits, U64), In::Use(mask, U64)]);
                self.plain(Code::Test_rm64_r64, &[In::Use(bits, U64), In::Again]);
                Flags::NotEqual
            }
            _ => self.test_register(condition),
        }
    }

    fn test_register(&mut self, value: Value) -> Flags {
        let value = self.used(value);
        self.plain(Code::Test_rm64_r64, &[value, In::Again]);
        Flags::NotEqual
    }

    /// The operand for comparing `value` with `number`: a folded load at its own width if that
    /// gives the same answer, or else a register.
    fn narrow_source(&mut self, value: Value, number: i32) -> (In, Width) {
        let fits = |width| match width {
            U8 => (0..=0x7F).contains(&number),
            U16 => false,
            U32 => number >= 0,
            U64 => true,
        };
        match self.sinkable_load(value).filter(|access| fits(access.width)) {
            Some(access) => (self.address(self.graph[value].args[0], access.offset), access.width),
            None => (self.used(value), U64),
        }
    }

    /// Compares integers, and returns `flags`, or `swapped` if it had to swap the operands.
    fn compare(&mut self, left: Value, right: Value, flags: Flags, swapped: Flags) -> Flags {
        if self.as_imm32(left).is_some() && self.as_imm32(right).is_none() {
            return self.compare(right, left, swapped, flags);
        }
        let Some(number) = self.as_imm32(right) else {
            let left = if self.graph[left].op == Op::StackPointer {
                fixed(Register::RSP)
            } else {
                self.used(left)
            };
            let right = self.source(right);
            self.plain(Code::Cmp_r64_rm64, &[left, right]);
            return flags;
        };
        let masked = &self.graph[left];
        let mask = (masked.op == Op::Iand && number == 0 && flags == Flags::Equal)
            .then(|| self.as_imm32(masked.args[1]));
        if let Some(mask) = mask.flatten() {
            let (operand, width) = self.narrow_source(masked.args[0], mask);
            let code =
                [Code::Test_rm8_imm8, Code::INVALID, Code::Test_rm32_imm32, Code::Test_rm64_imm32];
            self.plain(code[width as usize], &[operand, imm(mask.into())]);
            return flags;
        }
        // A narrow load extends with zeros, but a narrow signed comparison would not.
        let is_signed = matches!(
            flags,
            Flags::Less | Flags::LessOrEqual | Flags::Greater | Flags::GreaterOrEqual
        );
        let (operand, width) =
            if is_signed && self.sinkable_load(left).is_some_and(|load| load.width != U64) {
                (self.used(left), U64)
            } else {
                self.narrow_source(left, number)
            };
        if let (In::Use(..), 0) = (operand, number) {
            // This is shorter, and sets every flag that a condition reads as the comparison would.
            self.plain(Code::Test_rm64_r64, &[operand, In::Again]);
            return flags;
        }
        let codes = match i8::try_from(number) {
            Ok(_) => [Code::Cmp_rm8_imm8, Code::INVALID, Code::Cmp_rm32_imm8, Code::Cmp_rm64_imm8],
            Err(_) => [Code::INVALID, Code::INVALID, Code::Cmp_rm32_imm32, Code::Cmp_rm64_imm32],
        };
        self.plain(codes[width as usize], &[operand, imm(number.into())]);
        flags
    }

    pub(super) fn condition_as_value(&mut self, result: VReg, condition: Value) {
        let (flags, byte) = (self.test(condition), self.temporary(Type::Int));
        self.plain(flags.set(), &[In::Def(byte, U8)]);
        self.plain(Code::Movzx_r32_rm8, &[In::Def(result, U32), In::Use(byte, U8)]);
    }

    /// Selects a `select` as a `cmov`. Floats go through general registers, since SSE has no such
    /// move.
    pub(super) fn select_between(
        &mut self,
        result: VReg,
        ty: Type,
        condition: Value,
        yes: Value,
        no: Value,
    ) {
        let [yes, no] = [yes, no].map(|arm| {
            let register = self.register(arm);
            if ty != Type::Float {
                return register;
            }
            let bits = self.temporary(Type::Int);
            self.plain(Code::Movq_rm64_xmm, &[In::Def(bits, U64), In::Use(register, U64)]);
            bits
        });
        let chosen = if ty == Type::Float { self.temporary(Type::Int) } else { result };
        let flags = self.test(condition);
        self.plain(flags.conditional_move(), &[In::Update(no, chosen), In::Use(yes, U64)]);
        if ty == Type::Float {
            self.plain(Code::Movq_xmm_rm64, &[In::Def(result, U64), In::Use(chosen, U64)]);
        }
    }

    /// Selects a terminator or a guard.
    pub(super) fn control(&mut self, value: Value) {
        let node = &self.graph[value];
        match node.op {
            Op::Jump => {
                self.jump_args = node.args.iter().map(|&arg| self.register(arg)).collect();
                self.push(Action::Jump, []);
            }
            Op::Branch => {
                let flags = self.test(node.args[0]);
                self.push(Action::Branch(flags), []);
            }
            Op::Return => {
                let result = self.register(node.args[0]);
                self.push(Action::Return, [Operand::reg_fixed_use(result, RAX)]);
            }
            Op::TailCall => {
                let (entry, argument) = (self.register(node.args[0]), self.register(node.args[1]));
                let operands = [Operand::reg_use(entry), Operand::reg_fixed_use(argument, RDI)];
                self.push(Action::TailCall, operands);
            }
            op => {
                let mut operands = SmallVec::new();
                let guard = self.guard(value, &mut operands);
                let action = match op {
                    Op::Exit => Action::Exit(guard),
                    Op::Patchpoint => Action::Patchpoint(guard),
                    Op::Pause => Action::ExitIf(self.test(node.args[1]), guard),
                    _ => Action::ExitIf(self.test(node.args[1]).opposite(), guard),
                };
                self.push(action, operands);
            }
        }
    }

    /// Adds an operand for each value that the guard's exit needs.
    pub(super) fn guard(&mut self, node: Value, operands: &mut SmallVec<[Operand; 16]>) -> Guard {
        let anywhere =
            |live| Operand::new(live, OperandConstraint::Any, OperandKind::Use, OperandPos::Late);
        let (mut live, start) = (std::mem::take(&mut self.live), self.program.live_values.len());
        live_values(self.graph, &self.program.deferred, node, &mut live);
        operands.extend(live.iter().map(|&live| anywhere(self.register(live))));
        self.program.live_values.extend_from_slice(&live);
        self.live = live;
        Guard { node, live: Span::since(start, &self.program.live_values) }
    }

    pub(super) fn call(&mut self, call: Value, callee: Callee) -> Result<(), Error> {
        let (&target, args) = self.graph[call].args.split_first().expect("a call has a target");
        let floats = args.iter().filter(|&&arg| self.graph[arg].ty == Type::Float).count();
        if !fits_registers(callee, args.len() - floats, floats) {
            return Err(Error::Backend(format!(
                "{call} has more arguments than its convention has registers"
            )));
        }
        let result = (callee.result != Type::Void).then(|| self.result(call));
        if callee.convention == Convention::Cold {
            self.cold_call(call, result);
            return Ok(());
        }

        let (mut ints, mut floats) = (INT_ARGUMENTS.into_iter(), (0..).map(xmm));
        let mut operands = SmallVec::<[Operand; 8]>::new();
        for &arg in args {
            let place = if self.graph[arg].ty == Type::Float { floats.next() } else { ints.next() };
            operands.extend(place.map(|place| Operand::reg_fixed_use(self.register(arg), place)));
        }
        if let Some(result) = result {
            let place = if callee.result == Type::Float { xmm(0) } else { RAX };
            operands.push(Operand::reg_fixed_def(result, place));
        }
        let target = self.source(target);
        self.plain(Code::Call_rm64, &[target]);
        self.add_implied(operands).clobbers = Clobbers::ByCall(callee.convention);
        Ok(())
    }

    /// A cold call clobbers nothing, and takes its arguments from wherever they are.
    fn cold_call(&mut self, call: Value, result: Option<VReg>) {
        let mut operands = SmallVec::<[Operand; 8]>::new();
        let mut args = SmallVec::<[Arg; 8]>::new();
        for &arg in &self.graph[call].args {
            args.push(match self.literal(arg) {
                Some(literal) => literal,
                None if self.graph[arg].op == Op::Context => {
                    Arg::Reg(Reg::Fixed(registers::CONTEXT), U64)
                }
                None => {
                    operands.push(Operand::any_use(self.register(arg)));
                    Arg::Reg(Reg::Operand(operands.len() as u8 - 1), U64)
                }
            });
        }
        let place = result.map(|_| Reg::Operand(operands.len() as u8));
        operands.extend(result.map(Operand::reg_def));
        let start = self.program.args.len();
        self.program.args.extend_from_slice(&args);
        self.push(Action::ColdCall(Span::since(start, &self.program.args), place), operands);
    }
}
