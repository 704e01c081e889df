//! Moving from one bytecode instruction to the next, and into and around loops.

use super::Builder;
use crate::build::escape::{LoopObjects, Mismatch};
use crate::build::loop_header::{LoopHeader, LoopVariables};
use crate::build::moving_gc;
use crate::build::peeling::Peeling;
use crate::build::tally::Tally;
use crate::build::walk::Arrival;
use crate::ir::*;

/// The instruction to translate next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Its index. One instruction can come up more than once, because loops are peeled and can be
    /// entered in the middle.
    pub pc: Pc,
    /// Whether it is the first instruction under a loop's header. Every iteration passes here, so
    /// this is the place to poll for interrupts.
    pub starts_loop: bool,
}

impl Builder {
    /// Moves to the next instruction of the current frame that some path reaches, or returns `None`
    /// if there is none left. On the first call, the current path goes to the frame's starting pc.
    pub fn next_instruction(&mut self) -> Option<Position> {
        self.emitter.check_size();
        if let Some(edge) = self.suspend(&[]) {
            self.walks.last_mut()?.add_forward_edge(edge.site.pc, edge);
        }
        while !self.emitter.has_failed() {
            let Arrival { pc, edges, is_by_back_edge } = self.walk().next_arrival()?;
            self.frames.set_pc(pc);
            self.emitter.set_site(Site { pc, ..self.site() });
            if self.merge(edges).is_none() {
                continue;
            }
            self.path.states.start_instruction();
            if !self.walk().admit(pc) {
                self.exit(Reason::Size);
                continue;
            }
            self.limit_dirty_slots();
            let is_needed = self.path.objects.any_changes_in_first_iteration();
            let peeling =
                Peeling::new(self.options.longest_peeled_loop, self.options.skipped, is_needed);
            let nodes = self.size();
            let starts_loop = is_by_back_edge || self.walk().opens_on_arrival(pc, peeling, nodes);
            if starts_loop {
                self.open_loop();
            }
            return Some(Position { pc, starts_loop });
        }
        None
    }

    /// Ends the current instruction, and with it the current path, with an edge to the one at `pc`.
    pub fn continue_at(&mut self, pc: Pc) {
        if !self.is_reachable() || !self.check_pc("continue_at", pc) {
            return;
        }
        self.resume_at(pc);
        if let Some(header) = self.walk().header_at(pc).cloned() {
            self.jump_back(&header);
        } else if let Some(edge) = self.suspend(&[]) {
            match pc <= edge.site.pc {
                true => self.walk().add_back_edge(pc, edge),
                false => self.walk().add_forward_edge(pc, edge),
            }
        }
    }

    /// Declares the current instruction complete, so that guards are possible again after its
    /// stores and calls. They resume at `pc`, but a failure is still attributed to this
    /// instruction.
    pub fn resume_at(&mut self, pc: Pc) {
        if !self.check_pc("resume_at", pc) {
            return;
        }
        self.prune_slots(pc);
        self.path.complete_instruction(&self.frames, &self.counted, pc);
        if self.path.needs_patchpoint {
            self.patchpoint();
        }
    }

    /// Jumps to a new header block for the loop that starts at the current instruction.
    fn open_loop(&mut self) {
        let frame = self.frame().clone();
        let Some(body) = frame.flow.loop_at(frame.pc) else {
            return self
                .misuse("continue_at", "the flow has no back edge to here; add it as a successor");
        };
        self.materialize_before_loop();
        let mut variables = LoopVariables::new(&frame, body, &self.path);
        if body.calls {
            // One write before the loop is cheaper than one before a call in each iteration.
            self.write_back_where(|index| !variables.carries(index));
        }
        variables.add_movable_references(self.emitter.unit(), &self.path);

        let mut args = vec![self.frame_base()];
        args.extend(variables.slots().iter().map(|&index| self.get_unshared(index)));
        args.extend(self.field_arguments(variables.objects()));
        variables.find_invariant_references(self.emitter.graph(), &self.counted, &self.path);
        self.complete_loop_arguments(&variables, &mut args);
        let block = self.emitter.new_block(false);
        self.jump(block, &args);

        // The slots of a frame with the host's own storage are known to keep to the frame's kinds.
        let kinds =
            if self.frames.current_has_storage() { frame.slot_kinds } else { self.any_kind() };
        let Builder { emitter, counted, path, .. } = self;
        let header = LoopHeader::enter(emitter, counted, path, block, variables, kinds);
        self.walk().open_loop(frame.pc, body.end, header);
        if self.options.patch_loops {
            self.patchpoint();
        }
    }

    /// Ends the current path with a back edge.
    fn jump_back(&mut self, header: &LoopHeader) {
        let variables = header.variables();
        let mut args = vec![self.frame_base()];
        for &index in variables.slots() {
            let value = self.get_unshared(index);
            args.push(self.materialize(value));
        }
        self.write_back_where(|index| header.expects_in_memory(index));
        args.extend(self.field_arguments(variables.objects()));
        self.complete_loop_arguments(variables, &mut args);
        self.jump(header.block(), &args);
    }

    /// Has the path own the references that the header expects, and adds the tally to `args`.
    fn complete_loop_arguments(&mut self, variables: &LoopVariables, args: &mut Vec<Value>) {
        let after_frame_base = &args[1..];
        self.own_exactly(variables.invariant_references().iter().chain(after_frame_base).copied());
        args.extend(self.path.tally.map(Tally::current));
    }

    /// Materializes the objects that are not expected to stay virtual through a loop. With a moving
    /// collector none can, since its fields would go stale.
    fn materialize_before_loop(&mut self) {
        let objects_move = moving_gc::objects_move(self.emitter.unit());
        for name in self.path.objects.names().collect::<Vec<_>>() {
            if let Some(object) = self.path.objects.get(name)
                && (objects_move || !self.allocations.may_enter_loop(object))
            {
                self.materialize(name);
            }
        }
    }

    /// The arguments for the fields of a header's virtual objects. If one of those has escaped, the
    /// path ends; the walk goes on, so that a second attempt at the unit knows of every such
    /// object.
    fn field_arguments(&mut self, at_header: &LoopObjects) -> Vec<Value> {
        while self.is_reachable() {
            match at_header.arguments(&self.emitter, &self.path.slots, &self.path.objects) {
                Ok(args) => return args,
                Err(Mismatch::MustMaterialize(name)) => {
                    self.materialize(name);
                }
                Err(Mismatch::Escaped(site)) => {
                    self.allocations.note_escape_in_loop(site);
                    self.emitter.leave_block();
                }
            }
        }
        Vec::new()
    }
}
