//! What the host gets when a guard fails: frames, and the objects that were virtual.

use super::{Datum, Interpreter, Undefined};
use crate::world::observation::{ExitRecord, FrameRecord, ObjectRecord};
use crate::world::{field_count, object_address};
use jitd_agent::GuestValue;
use jitd_compiler::ir::*;

impl Interpreter<'_> {
    /// Hands a guard's frames to the host, and returns whether the code goes on.
    pub(super) fn exit(&mut self, guard: &Node, guilty: Option<Kind>) -> Result<bool, Undefined> {
        match guard.imm {
            Imm::Exit(Reason::ForcedInvalidation, _) => Err(Undefined::AgentsReason),
            Imm::Exit(reason, _) => self.leave(guard, reason, guilty),
            _ => Err(Undefined::Op(guard.op)),
        }
    }

    pub(super) fn leave(
        &mut self,
        guard: &Node,
        reason: Reason,
        guilty: Option<Kind>,
    ) -> Result<bool, Undefined> {
        let described = self.graph.state(guard.args[0]).map_or(&[][..], |state| state.objects);
        let mut frames = Vec::new();
        for StateParts { layout, slots, .. } in self.graph.state_chain(guard.args[0]) {
            let FrameLayout { site, base, note, .. } = *layout;
            let slots = layout.slots.iter().copied().zip(self.rebuilt(slots, described)?).collect();
            frames.insert(0, FrameRecord { site, base, note, slots });
        }
        let objects = described.iter().map(|&object| self.object(object, described));
        let objects = objects.collect::<Result<_, _>>()?;
        let can_resume = guard.op == Op::Pause && !self.world.is_invalidated;
        let record = ExitRecord { reason, blame: guard.site, guilty, frames, objects };
        Ok(self.world.exit(record, can_resume))
    }

    fn object(&self, object: Value, described: &[Value]) -> Result<ObjectRecord, Undefined> {
        let Node { imm: Imm::Symbol(token), args, .. } = &self.graph[object] else {
            return Err(Undefined::Op(Op::Object));
        };
        let shape = self.addresses[token.as_u32() as usize];
        let fields = self.rebuilt(&args[1..], described)?;
        let fits = fields.len() == field_count(shape);
        fits.then_some(ObjectRecord { shape, fields }).ok_or(Undefined::WrongShape)
    }

    fn rebuilt(&self, values: &[Value], described: &[Value]) -> Result<Vec<GuestValue>, Undefined> {
        let rebuild = |&value: &Value| {
            let index = described.iter().position(|&object| self.graph[object].args[0] == value);
            match (self.get(value)?, index.zip(self.graph[value].ty.kinds().single())) {
                (Datum::Guest(value), _) => Ok(value),
                (_, Some((index, kind))) => Ok(GuestValue { kind, payload: object_address(index) }),
                _ => Err(Undefined::Op(Op::State)),
            }
        };
        values.iter().map(rebuild).collect()
    }
}
