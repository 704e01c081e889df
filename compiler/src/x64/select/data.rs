//! Selects arithmetic and conversions.

use super::{Address, In, Selector, fixed, imm};
use crate::Error;
use crate::ir::Width::{U32, U64};
use crate::ir::{Imm, Node, Op, Type, Value, Width};
use crate::x64::cpu::CpuFeatures;
use crate::x64::mir::{Arg, Literal};
use crate::x64::registers::{RAX, RCX, RDX};
use iced_x86::{Code, Register};
use regalloc2::{Operand, VReg};

const SIGN_BIT: u64 = 1 << 63;
/// Modes of `roundsd`, with the precision exception suppressed.
const ROUND_DOWN: i64 = 9;
const ROUND_UP: i64 = 10;

/// The AVX or BMI2 form of an instruction, which does not overwrite an operand, if the CPU has it.
fn with_three_operands(code: Code, cpu: CpuFeatures) -> Option<Code> {
    let (is_there, code) = match code {
        Code::Addsd_xmm_xmmm64 => (cpu.avx, Code::VEX_Vaddsd_xmm_xmm_xmmm64),
        Code::Subsd_xmm_xmmm64 => (cpu.avx, Code::VEX_Vsubsd_xmm_xmm_xmmm64),
        Code::Mulsd_xmm_xmmm64 => (cpu.avx, Code::VEX_Vmulsd_xmm_xmm_xmmm64),
        Code::Divsd_xmm_xmmm64 => (cpu.avx, Code::VEX_Vdivsd_xmm_xmm_xmmm64),
        Code::Sqrtsd_xmm_xmmm64 => (cpu.avx, Code::VEX_Vsqrtsd_xmm_xmm_xmmm64),
        Code::Roundsd_xmm_xmmm64_imm8 => (cpu.avx, Code::VEX_Vroundsd_xmm_xmm_xmmm64_imm8),
        Code::Xorps_xmm_xmmm128 => (cpu.avx, Code::VEX_Vxorps_xmm_xmm_xmmm128),
        Code::Andps_xmm_xmmm128 => (cpu.avx, Code::VEX_Vandps_xmm_xmm_xmmm128),
        Code::Shl_rm64_CL => (cpu.bmi2, Code::VEX_Shlx_r64_rm64_r64),
        Code::Shr_rm64_CL => (cpu.bmi2, Code::VEX_Shrx_r64_rm64_r64),
        Code::Sar_rm64_CL => (cpu.bmi2, Code::VEX_Sarx_r64_rm64_r64),
        _ => return None,
    };
    is_there.then_some(code)
}

impl Selector<'_> {
    /// Selects a node that only computes `result`.
    pub(super) fn compute(&mut self, value: Value, result: VReg) -> Result<(), Error> {
        let node = &self.graph[value];
        let (first, last) = (node.args[0], node.args[node.args.len() - 1]);
        match (node.op, node.imm) {
            (Op::Load, Imm::Access(access)) => self.load(result, node.ty, first, access),
            (Op::Iadd, _) => {
                let sum = match self.as_imm32(last) {
                    Some(addend) => self.address(first, addend),
                    None => self.sum(first, last, 0),
                };
                self.plain(Code::Lea_r64_m, &[In::Def(result, U64), sum]);
            }
            (Op::Isub, _) => {
                self.integer(result, first, last, Code::Sub_r64_rm64, Code::Sub_rm64_imm32)
            }
            (Op::Iand, _) => {
                self.integer(result, first, last, Code::And_r64_rm64, Code::And_rm64_imm32)
            }
            (Op::Ior | Op::Or, _) => {
                self.integer(result, first, last, Code::Or_r64_rm64, Code::Or_rm64_imm32)
            }
            (Op::Ixor, _) => {
                self.integer(result, first, last, Code::Xor_r64_rm64, Code::Xor_rm64_imm32)
            }
            (Op::Imul, _) => match self.as_imm32(last) {
                Some(factor @ (3 | 5 | 9)) => {
                    let operand = self.register(first);
                    let (base, index) = (Some(operand), Some((operand, factor as u32 - 1)));
                    let product = In::Memory(Address { base, index, offset: 0 });
                    self.plain(Code::Lea_r64_m, &[In::Def(result, U64), product]);
                }
                Some(factor) => {
                    self.unary(Code::Imul_r64_rm64_imm32, result, first, &[imm(factor.into())])
                }
                None => self.binary(Code::Imul_r64_rm64, result, first, last),
            },
            (Op::SmulHigh, _) => self.multiply_high(Code::Imul_rm64, result, first, last),
            (Op::UmulHigh, _) => self.multiply_high(Code::Mul_rm64, result, first, last),
            (Op::Shl, _) => self.shift(result, first, last, Code::Shl_rm64_CL, Code::Shl_rm64_imm8),
            (Op::Shr, _) => self.shift(result, first, last, Code::Shr_rm64_CL, Code::Shr_rm64_imm8),
            (Op::Sar, _)
                if let Some((narrow, code, width)) = self.as_sign_extension(first, last) =>
            {
                let narrow = self.low_part(narrow, width);
                self.plain(code, &[In::Def(result, U64), narrow]);
            }
            (Op::Sar, _) => self.shift(result, first, last, Code::Sar_rm64_CL, Code::Sar_rm64_imm8),
            (Op::Sdiv | Op::Srem | Op::Udiv, _) => self.divide(node.op, result, first, last),
            (Op::Fadd, _) => self.binary(Code::Addsd_xmm_xmmm64, result, first, last),
            (Op::Fsub, _) => self.binary(Code::Subsd_xmm_xmmm64, result, first, last),
            (Op::Fmul, _) => self.binary(Code::Mulsd_xmm_xmmm64, result, first, last),
            (Op::Fdiv, _) => self.binary(Code::Divsd_xmm_xmmm64, result, first, last),
            (Op::Fneg, _) => self.mask(Code::Xorps_xmm_xmmm128, result, first, SIGN_BIT),
            (Op::Fabs, _) => self.mask(Code::Andps_xmm_xmmm128, result, first, !SIGN_BIT),
            (Op::Fsqrt, _) => self.in_place(Code::Sqrtsd_xmm_xmmm64, result, first, &[In::Again]),
            (Op::Ffloor | Op::Fceil, _) if self.cpu.sse41 => {
                let mode = imm(if node.op == Op::Ffloor { ROUND_DOWN } else { ROUND_UP });
                self.in_place(Code::Roundsd_xmm_xmmm64_imm8, result, first, &[In::Again, mode]);
            }
            (Op::IntToFloat, _) => {
                // The conversion keeps the register's upper half, so clear it to avoid waiting for
                // it.
                let (cleared, number) = (self.temporary(Type::Float), self.source(first));
                self.plain(Code::Xorps_xmm_xmmm128, &[In::Def(cleared, U64), In::Again]);
                self.plain(Code::Cvtsi2sd_xmm_rm64, &[In::Update(cleared, result), number]);
            }
            (Op::FloatToInt, _) => self.unary(Code::Cvttsd2si_r64_xmmm64, result, first, &[]),
            (Op::FromBits, _) => self.unary(Code::Movq_xmm_rm64, result, first, &[]),
            (Op::BitsOf, _) => {
                let number = self.used(first);
                self.plain(Code::Movq_rm64_xmm, &[In::Def(result, U64), number]);
            }
            (Op::SingleBitsOf, _) => {
                let single = self.rounded_to_single(first);
                self.plain(Code::Movd_rm32_xmm, &[In::Def(result, U32), In::Use(single, U64)]);
            }
            (Op::FromSingleBits, _) => {
                let single = self.as_single(first);
                self.plain(Code::Cvtss2sd_xmm_xmmm32, &[In::Update(single, result), In::Again]);
            }
            (Op::Select, _) => self.select_between(result, node.ty, first, node.args[1], last),
            (Op::Not | Op::Ieq | Op::Ilt | Op::Ile | Op::Ult | Op::Feq | Op::Flt | Op::Fle, _) => {
                self.condition_as_value(result, value);
            }
            (op, _) => {
                return Err(Error::Backend(format!("this CPU has no instruction for `{op}`")));
            }
        }
        Ok(())
    }

    /// If an arithmetic shift only undoes a shift left: the value whose low part it extends, the instruction for
    /// that, and the width of the part.
    fn as_sign_extension(&self, shifted: Value, count: Value) -> Option<(Value, Code, Width)> {
        let Node { op: Op::Shl, args, .. } = &self.graph[shifted] else { return None };
        let count = self.graph.as_int(count).filter(|&it| self.graph.as_int(args[1]) == Some(it));
        match count.filter(|_| self.has_one_use(shifted))? {
            56 => Some((args[0], Code::Movsx_r64_rm8, Width::U8)),
            48 => Some((args[0], Code::Movsx_r64_rm16, Width::U16)),
            32 => Some((args[0], Code::Movsxd_r64_rm32, U32)),
            _ => None,
        }
    }

    /// The low part of a value, as a register or a memory operand.
    fn low_part(&mut self, value: Value, width: Width) -> In {
        match self.sinkable_load(value).filter(|it| it.width == width) {
            Some(access) => self.address(self.graph[value].args[0], access.offset),
            None => In::Use(self.register(value), width),
        }
    }

    /// A float register with the nearest single-precision float in its low 32 bits.
    fn rounded_to_single(&mut self, number: Value) -> VReg {
        let (number, single) = (self.register(number), self.temporary(Type::Float));
        self.plain(Code::Cvtsd2ss_xmm_xmmm64, &[In::Update(number, single), In::Again]);
        single
    }

    /// A float register with the low 32 bits of an integer. Bits that have just been rounded stay where they are.
    fn as_single(&mut self, bits: Value) -> VReg {
        if self.graph[bits].op == Op::SingleBitsOf && self.has_one_use(bits) {
            return self.rounded_to_single(self.graph[bits].args[0]);
        }
        let (bits, single) = (self.low_part(bits, U32), self.temporary(Type::Float));
        self.plain(Code::Movd_xmm_rm32, &[In::Def(single, U64), bits]);
        single
    }

    fn unary(&mut self, code: Code, result: VReg, operand: Value, rest: &[In]) {
        let operand = self.source(operand);
        self.plain(code, &[&[In::Def(result, U64), operand], rest].concat());
    }

    /// Selects an instruction that overwrites its first operand, or its three-operand form.
    fn in_place(&mut self, code: Code, result: VReg, operand: Value, rest: &[In]) {
        let operand = self.register(operand);
        let Some(code) = with_three_operands(code, self.cpu) else {
            self.plain(code, &[&[In::Update(operand, result)], rest].concat());
            return;
        };
        let operand = In::Use(operand, U64);
        let rest = rest.iter().map(|&input| if let In::Again = input { operand } else { input });
        self.plain(code, &Vec::from_iter([In::Def(result, U64), operand].into_iter().chain(rest)));
    }

    pub(super) fn binary(&mut self, code: Code, result: VReg, left: Value, right: Value) {
        let right = self.source(right);
        self.in_place(code, result, left, &[right]);
    }

    fn integer(&mut self, result: VReg, left: Value, right: Value, general: Code, immediate: Code) {
        match self.as_imm32(right) {
            Some(number) => self.in_place(immediate, result, left, &[imm(number.into())]),
            None => self.binary(general, result, left, right),
        }
    }

    fn mask(&mut self, code: Code, result: VReg, operand: Value, bits: u64) {
        let mask = self.temporary(Type::Float);
        self.plain(
            Code::Movsd_xmm_xmmm64,
            &[In::Def(mask, U64), In::Ready(Arg::Literal(Literal::Bits(bits)))],
        );
        self.in_place(code, result, operand, &[In::Use(mask, U64)]);
    }

    fn shift(&mut self, result: VReg, operand: Value, count: Value, by_cl: Code, immediate: Code) {
        if let Some(count) = self.graph.as_int(count) {
            return self.in_place(immediate, result, operand, &[imm(count & 63)]);
        }
        if with_three_operands(by_cl, self.cpu).is_some() {
            let count = self.used(count);
            return self.in_place(by_cl, result, operand, &[count]);
        }
        let (operand, count) = (self.register(operand), self.register(count));
        self.plain(by_cl, &[In::Update(operand, result), fixed(Register::CL)]);
        self.add_implied([Operand::reg_fixed_use(count, RCX)]);
    }

    fn multiply_high(&mut self, code: Code, result: VReg, left: Value, right: Value) {
        let (left, right, low) = (self.used(left), self.register(right), self.temporary(Type::Int));
        self.plain(code, &[left]);
        self.add_implied([
            Operand::reg_fixed_use(right, RAX),
            Operand::reg_fixed_def(low, RAX),
            Operand::reg_fixed_def(result, RDX),
        ]);
    }

    fn divide(&mut self, op: Op, result: VReg, dividend: Value, divisor: Value) {
        let (low, divisor) = (self.register(dividend), self.register(divisor));
        let (high, unused) = (self.temporary(Type::Int), self.temporary(Type::Int));
        if op == Op::Udiv {
            self.plain(Code::Mov_r32_imm32, &[In::Def(high, U32), imm(0)]);
        } else {
            self.plain(Code::Cqo, &[]);
            self.add_implied([Operand::reg_fixed_use(low, RAX), Operand::reg_fixed_def(high, RDX)]);
        }
        let (quotient, remainder) =
            if op == Op::Srem { (unused, result) } else { (result, unused) };
        let code = if op == Op::Udiv { Code::Div_rm64 } else { Code::Idiv_rm64 };
        self.plain(code, &[In::Use(divisor, U64)]);
        self.add_implied([
            Operand::reg_fixed_use(low, RAX),
            Operand::reg_fixed_use(high, RDX),
            Operand::reg_fixed_def(quotient, RAX),
            Operand::reg_fixed_def(remainder, RDX),
        ]);
    }
}
