//! The ops that reach the world: loads, stores, calls and exits.

use super::{Datum, Interpreter, Undefined};
use crate::observation::{ExitRecord, FrameRecord};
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
        writes: bool,
    ) -> Result<(usize, usize), Undefined> {
        let size = match access.width {
            _ if is_guest => value_size(self.model),
            Width::U8 => 1,
            Width::U16 => 2,
            Width::U32 => 4,
            Width::U64 => 8,
        };
        let address = address.wrapping_add_signed(access.offset.into());
        let offset = address.wrapping_sub(self.placement.memory).min(SIZE as u64) as usize;
        self.aliasing.touch(offset..offset + size, [access.class], access.key, writes)?;
        Ok((offset, size))
    }

    pub(super) fn load(&mut self, address: u64, at: Access, ty: Type) -> Result<Datum, Undefined> {
        let (offset, size) = self.reach(address, at, ty.is_guest(), false)?;
        let memory = &self.world.memory;
        Ok(match ty {
            Type::Guest(_) => {
                Datum::Guest(memory.read_value(self.model, offset).ok_or(Undefined::BadValue)?)
            }
            Type::Float => Datum::Float(memory.read(offset, size)),
            _ => Datum::Int(memory.read(offset, size)),
        })
    }

    pub(super) fn store(&mut self, address: u64, at: Access, new: Datum) -> Result<(), Undefined> {
        let (offset, size) = self.reach(address, at, matches!(new, Datum::Guest(_)), true)?;
        match new {
            Datum::Guest(value) => {
                self.world.memory.write_value(self.model, offset, self.with_any_payload(value));
            }
            Datum::Int(word) | Datum::Float(word) => self.world.memory.write(offset, size, word),
            _ => return Err(Undefined::Op(Op::Store)),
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

    /// Hands a guard's frames to the host, and returns whether the code goes on.
    pub(super) fn exit(&mut self, guard: &Node, guilty: Option<Kind>) -> Result<bool, Undefined> {
        let reason = match guard.imm {
            Imm::Exit(Reason::ForcedInvalidation, _) => return Err(Undefined::AgentsReason),
            Imm::Exit(reason, _) => reason,
            _ => return Err(Undefined::Op(guard.op)),
        };
        let (graph, mut frames, mut next) = (self.graph, Vec::new(), guard.args.first());
        while let Some(state @ Node { imm: Imm::Frame(frame), .. }) = next.map(|&it| &graph[it]) {
            let FrameLayout { site, base, note, ref slots } = graph.frames[*frame];
            next = state.args.get(slots.len());
            let slots = slots.iter().zip(&state.args).map(|(&slot, &arg)| match self.get(arg)? {
                Datum::Guest(value) => Ok((slot, value)),
                _ => Err(Undefined::Op(Op::State)),
            });
            frames.push(FrameRecord { site, base, note, slots: slots.collect::<Result<_, _>>()? });
        }
        frames.reverse();
        let can_resume = guard.op == Op::Pause && !self.world.is_invalidated;
        Ok(self.world.exit(ExitRecord { reason, blame: guard.site, guilty, frames }, can_resume))
    }
}
