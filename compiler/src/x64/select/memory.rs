//! Selects loads and stores.

use super::{In, Selector, imm};
use crate::ir::Width::{U8, U32, U64};
use crate::ir::{Access, Op, Traits, Type, Value, Width};
use iced_x86::Code;
use regalloc2::VReg;

impl Selector<'_> {
    pub(super) fn load(&mut self, result: VReg, ty: Type, address: Value, access: Access) {
        let (code, width) = match access.width {
            _ if ty == Type::Float => (Code::Movsd_xmm_xmmm64, U64),
            U8 => (Code::Movzx_r32_rm8, U32),
            Width::U16 => (Code::Movzx_r32_rm16, U32),
            U32 => (Code::Mov_r32_rm32, U32),
            U64 => (Code::Mov_r64_rm64, U64),
        };
        let place = self.address(address, access.offset);
        self.plain(code, &[In::Def(result, width), place]);
    }

    pub(super) fn store(&mut self, address: Value, access: Access, mut value: Value) {
        if self.update_in_place(address, access, value) {
            return;
        }
        if self.graph[value].op == Op::BitsOf && access.width == U64 {
            value = self.graph[value].args[0];
        }
        let (from_register, immediate) = match access.width {
            _ if self.graph[value].ty == Type::Float => (Code::Movsd_xmmm64_xmm, Code::INVALID),
            U8 => (Code::Mov_rm8_r8, Code::Mov_rm8_imm8),
            Width::U16 => (Code::Mov_rm16_r16, Code::Mov_rm16_imm16),
            U32 => (Code::Mov_rm32_r32, Code::Mov_rm32_imm32),
            U64 => (Code::Mov_rm64_r64, Code::Mov_rm64_imm32),
        };
        let (code, source) = match self.as_imm32(value) {
            Some(number) => (immediate, imm(number.into())),
            None => (from_register, In::Use(self.register(value), access.width)),
        };
        let place = self.address(address, access.offset);
        self.plain(code, &[place, source]);
    }

    /// The count's top bit goes to the carry, which then cancels the change.
    pub(super) fn change_count(&mut self, op: Op, address: Value, access: Access) {
        let count = self.address(address, access.offset);
        self.plain(Code::Bt_rm32_imm8, &[count, imm(31)]);
        let code = if op == Op::CountUp { Code::Sbb_rm32_imm8 } else { Code::Adc_rm32_imm8 };
        self.plain(code, &[count, imm(-1)]);
    }

    /// Selects a load, an operation and a store to the same place as one instruction, such as
    /// `add [rax], 1`. Returns whether the store has that form.
    fn update_in_place(&mut self, address: Value, access: Access, value: Value) -> bool {
        let node = &self.graph[value];
        let (from_register, immediate) = match node.op {
            _ if access.width != U64 || !self.has_one_use(value) => return false,
            Op::Iadd => (Code::Add_rm64_r64, Code::Add_rm64_imm32),
            Op::Isub => (Code::Sub_rm64_r64, Code::Sub_rm64_imm32),
            Op::Iand => (Code::And_rm64_r64, Code::And_rm64_imm32),
            Op::Ior => (Code::Or_rm64_r64, Code::Or_rm64_imm32),
            Op::Ixor => (Code::Xor_rm64_r64, Code::Xor_rm64_imm32),
            _ => return false,
        };
        let is_content =
            |old| self.sinkable_load(old) == Some(access) && self.graph[old].args[0] == address;
        let change = match node.args[..] {
            [old, change] if is_content(old) => change,
            [change, old] if is_content(old) && node.op.is(Traits::COMMUTATIVE) => change,
            _ => return false,
        };
        let (code, change) = match self.as_imm32(change) {
            Some(number) => (immediate, imm(number.into())),
            None => (from_register, self.used(change)),
        };
        let place = self.address(address, access.offset);
        self.plain(code, &[place, change]);
        true
    }
}
