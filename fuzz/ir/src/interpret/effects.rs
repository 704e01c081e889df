//! The ops that reach the world: loads, stores and calls.

use super::{Datum, Interpreter, Undefined};
use crate::world::encoding::{encode, word_count};
use crate::world::memory::{SIZE, cells, value_size};
use crate::world::{Arguments, Binding, Content, Param, ROUTINE_COUNT, Routine, memory};
use jitd_agent::GuestValue;
use jitd_compiler::ir::*;

impl Interpreter<'_> {
    /// Checks an access, and returns its offset in memory and its size.
    fn reach(
        &mut self,
        address: u64,
        access: Access,
        is_guest: bool,
        op: Op,
    ) -> Result<(usize, usize), Undefined> {
        let size = match access.width {
            _ if is_guest => value_size(self.model),
            Width::U8 => 1,
            Width::U16 => 2,
            Width::U32 => 4,
            _ => 8,
        };
        let address = address.wrapping_add_signed(access.offset.into());
        let offset = address.wrapping_sub(self.placement.memory).min(SIZE as u64) as usize;
        if op == Op::Initialize && self.aliasing.has_seen(offset..offset + size) {
            return Err(Undefined::NotNew);
        }
        self.aliasing.touch(offset..offset + size, [access.class], access.key, op != Op::Load)?;
        Ok((offset, size))
    }

    pub(super) fn load(&mut self, address: u64, at: Access, ty: Type) -> Result<Datum, Undefined> {
        let (offset, size) = self.reach(address, at, ty.is_guest(), Op::Load)?;
        let memory = &self.world.memory;
        Ok(match ty {
            Type::Guest(_) => {
                Datum::Guest(memory.read_value(self.model, offset).ok_or(Undefined::BadValue)?)
            }
            Type::Float => Datum::Float(memory.read(offset, size)),
            _ => Datum::Int(memory.read(offset, size)),
        })
    }

    pub(super) fn store(
        &mut self,
        op: Op,
        address: u64,
        at: Access,
        new: Datum,
    ) -> Result<(), Undefined> {
        let (offset, size) = self.reach(address, at, matches!(new, Datum::Guest(_)), op)?;
        match new {
            Datum::Guest(value) => {
                self.world.memory.write_value(self.model, offset, self.with_any_payload(value));
            }
            Datum::Int(word) | Datum::Float(word) => self.world.memory.write(offset, size, word),
            _ => return Err(Undefined::Op(op)),
        }
        Ok(())
    }

    /// The payload of a pair whose kind has none may be anything.
    fn with_any_payload(&self, value: GuestValue) -> GuestValue {
        match (self.model.encoding, self.model.info(value.kind).repr) {
            (Encoding::Pair, Repr::Unit) => GuestValue { payload: self.placement.junk, ..value },
            _ => value,
        }
    }

    /// Puts the arguments where System V has them, if they fill just the routine's registers.
    fn registers(&self, routine: &Routine, args: &[Datum]) -> Option<Arguments> {
        let (mut ints, mut floats) = (Vec::new(), Vec::new());
        for &arg in args {
            match arg {
                Datum::Int(word) => ints.push(word),
                Datum::Float(bits) => floats.push(bits),
                Datum::Guest(value) => {
                    let words = encode(self.model, self.with_any_payload(value));
                    ints.extend(&words[..word_count(self.model)]);
                }
                _ => return None,
            }
        }
        let count = |wanted| routine.params.iter().filter(|&&param| param == wanted).count();
        let int_count = count(Param::Int) + count(Param::Guest) * word_count(self.model);
        let mut registers = Arguments::default();
        registers.ints.get_mut(..ints.len())?.copy_from_slice(&ints);
        registers.floats.get_mut(..floats.len())?.copy_from_slice(&floats);
        ((ints.len(), floats.len()) == (int_count, count(Param::Float))).then_some(registers)
    }

    pub(super) fn call(
        &mut self,
        callee: Callee,
        target: u64,
        args: &[Datum],
    ) -> Result<Datum, Undefined> {
        let bindings = self.world.bindings.clone();
        let index = self.addresses.iter().take(ROUTINE_COUNT).position(|&it| it == target);
        let Some((index, Binding::Routine(routine))) = index.map(|it| (it, &bindings[it])) else {
            return Err(Undefined::BadAddress);
        };
        let registers = self.registers(routine, args).ok_or(Undefined::WrongCallee)?;
        let is_pure = callee.writes == ClassSet::NONE && callee.effects.is_empty();
        if routine.logged && is_pure
            || routine.invalidates && !callee.effects.contains(Effects::INVALIDATE)
            || routine.compiled && callee.convention != Convention::Compiled
        {
            return Err(Undefined::WrongCallee);
        }
        for (ranges, classes, writes) in
            [(&routine.reads, callee.reads, false), (&routine.writes, callee.writes, true)]
        {
            for offset in ranges.iter().cloned().flat_map(cells) {
                let size = if offset < memory::FIRST_SLOT { 8 } else { value_size(self.model) };
                self.aliasing.touch(offset..offset + size, classes.iter(), None, writes)?;
                if self.world.memory.content(self.model, offset) == Content::Garbled {
                    return Err(Undefined::BadValue);
                }
            }
        }
        let [int, float] = self.world.call(Symbol::from_u32(index as u32), routine, &registers);
        Ok(match callee.result {
            Type::Int => Datum::Int(int),
            Type::Float => Datum::Float(float),
            _ => Datum::Nothing,
        })
    }
}
