//! Chooses the assignment at the start of a block, and makes each edge into the block agree with it.
//!
//! The target of a branch has no other predecessor, and inherits its assignment. A merge takes that
//! of a hot predecessor, so that the cold ones get the moves. A loop's header gives the registers to
//! what the loop uses, and has the rest spilled before the loop if it could be evicted inside.

use super::assignment::{Assignment, Register, Registers};
use super::next_uses::{CALL, DEAD, SELDOM, further};
use super::{Allocator, spill_slot};
use regalloc2::{Inst, VReg};
use smallvec::SmallVec;

/// A value that is live at the start of a loop.
struct Candidate {
    value: VReg,
    distance: u32,
    is_param: bool,
    /// Where it is, or its argument is, before the loop.
    register: Option<Register>,
}

impl Allocator<'_> {
    pub(super) fn enter_from_branch(&mut self, from: usize, block: usize) {
        self.mark_live_in(block);
        self.inherit(from, block);
    }

    pub(super) fn enter_from_jumps(&mut self, block: usize) {
        let blocks = &self.program.blocks;
        let forward =
            blocks[block].predecessors.iter().map(|it| it.index()).filter(|&it| it < block);
        let has_hot = forward.clone().any(|from| !blocks[from].cold);
        let hot = forward.clone().filter(|&from| !(has_hot && blocks[from].cold));
        // The model is the predecessor whose assignment the block starts from.
        let fullest = hot.clone().max_by_key(|&from| self.at_end[from].occupied().len());
        let model = fullest.expect("a block is reached from above");
        self.mark_live_in(block);
        if blocks[block].is_header {
            self.assign_for_loop(model, block);
            self.at_header[block] = Some(Box::new(self.now));
        } else {
            self.inherit(model, block);
            for other in hot.filter(|&from| from != model) {
                self.compromise_with(other, block);
            }
            self.assign_params(model, block);
        }
        let wanted = self.now;
        for from in forward {
            self.add_edge_moves(from, block, &wanted);
        }
    }

    pub(super) fn leave_by_jump(&mut self, block: usize) {
        let (data, blocks) = (&self.program.blocks[block], &self.program.blocks);
        let target = data.successors[0].index();
        if let Some(&wanted) = self.at_header[target].as_deref() {
            self.mark_live_in(target);
            return self.add_edge_moves(block, target, &wanted);
        }
        // The arguments of the other jumps are hinted to where these are.
        for (&arg, param) in data.jump_args.iter().zip(&blocks[target].params) {
            if self.last_register[param.vreg()].is_none() {
                self.last_register[param.vreg()] = self.register_of(arg);
            }
        }
    }

    fn mark_live_in(&mut self, block: usize) {
        let start = self.uses.start_of(self.program, block);
        for &(value, distance) in self.uses.live_in(block) {
            self.live_at[value.vreg()] = block as u32;
            self.next_use[value.vreg()] = further(distance, start);
        }
        for param in &self.program.blocks[block].params {
            self.next_use[param.vreg()] = further(self.uses.param_distance[param.vreg()], start);
        }
    }

    fn is_live_in(&self, value: VReg, block: usize) -> bool {
        self.live_at[value.vreg()] == block as u32
    }

    /// Takes the assignment at the end of `from`, without the values that `block` does not need.
    fn inherit(&mut self, from: usize, block: usize) {
        self.now = self.at_end[from];
        for register in self.now.occupied().iter() {
            let value = self.now.value_in(register);
            if self.is_live_in(value, block) {
                self.last_register[value.vreg()] = Some(register);
            } else {
                self.now.release(register.into());
            }
        }
    }

    fn register_at_end(&self, block: usize, value: VReg) -> Option<Register> {
        self.at_end[block].find(value, self.last_register[value.vreg()])
    }

    fn is_needed_before_a_call(&self, value: VReg, block: usize) -> bool {
        self.next_use[value.vreg()] < further(self.uses.start_of(self.program, block), CALL)
    }

    /// Keeps needless moves off another hot edge. A value counts as spilled only if that edge has
    /// spilled it too. One that the edge has only on the stack stays there, unless it is needed soon.
    fn compromise_with(&mut self, other: usize, block: usize) {
        for register in self.now.occupied().iter() {
            let value = self.now.value_in(register);
            match self.register_at_end(other, value) {
                Some(theirs) if !self.at_end[other].is_spilled(theirs) => {
                    self.now.set(register, value, false)
                }
                None if !self.is_needed_before_a_call(value, block) => {
                    self.now.release(register.into())
                }
                _ => {}
            }
        }
    }

    /// Each parameter stays where `model` has its argument, if it can.
    fn assign_params(&mut self, model: usize, block: usize) {
        let (args, params) =
            (&self.program.blocks[model].jump_args, &self.program.blocks[block].params);
        let mut homeless = SmallVec::<[VReg; 8]>::new();
        for (&arg, &param) in args.iter().zip(params) {
            match self.register_at_end(model, arg) {
                _ if self.next_use[param.vreg()] == DEAD => {}
                Some(register) if !self.now.occupied().contains(register) => {
                    self.assign(register, param, false)
                }
                _ => homeless.push(param),
            }
        }
        for param in homeless {
            if let Some(register) = self.choose(param, self.now.free_for(param)) {
                self.assign(register, param, false);
            }
        }
    }

    fn loop_candidates(&self, model: usize, header: usize) -> Vec<Candidate> {
        let blocks = &self.program.blocks;
        let params =
            blocks[header].params.iter().zip(&blocks[model].jump_args).map(|(&value, &arg)| {
                let distance = self.uses.param_distance[value.vreg()];
                Candidate {
                    value,
                    distance,
                    is_param: true,
                    register: self.register_at_end(model, arg),
                }
            });
        let others = self.uses.live_in(header).iter().map(|&(value, distance)| Candidate {
            value,
            distance,
            is_param: false,
            register: self.register_at_end(model, value),
        });
        let mut candidates: Vec<_> =
            params.filter(|it| it.distance != DEAD).chain(others).collect();
        candidates.sort_by_key(|it| it.distance);
        candidates
    }

    /// First drops the values that the loop does not use, as far as its calls and its pressure
    /// require. Then gives registers to the rest, nearest use first.
    fn assign_for_loop(&mut self, model: usize, header: usize) {
        let (demand, mut candidates) =
            (self.uses.demands[header], self.loop_candidates(model, header));
        let mut pressure = demand.pressure;
        let is_crowded = |pressure: [u32; 2], value: VReg| {
            pressure[value.class() as usize] >= Registers::for_value(value).len()
        };
        let is_idle = |it: &Candidate| it.distance >= SELDOM && !it.is_param;
        candidates.retain(|it| {
            let stays =
                !is_idle(it) || it.register.is_some_and(|it| !demand.clobbered.contains(it));
            pressure[it.value.class() as usize] -= u32::from(!stays);
            stays
        });
        // Those with the furthest use go first.
        candidates.reverse();
        candidates.retain(|it| {
            let stays = !is_idle(it) || !is_crowded(pressure, it.value);
            pressure[it.value.class() as usize] -= u32::from(!stays);
            stays
        });
        candidates.reverse();

        // A register that calls clobber is of use only before the first call.
        let allowed = |it: &Candidate| {
            let all = Registers::for_value(it.value);
            if it.distance < CALL { all } else { all - demand.clobbered }
        };
        self.now = Assignment::default();
        // A value that must move avoids the registers where later candidates already are.
        let mut spoken_for =
            candidates.iter().fold(Registers::NONE, |all, it| all | it.register.into());
        for it in &candidates {
            let free = allowed(it) - self.now.occupied();
            // An invariant, or a parameter that is live across a call, prefers a callee-saved register.
            let lasting = free - demand.clobbered;
            let must_last = !it.is_param || self.uses.crosses_call[it.value.vreg()];
            let best = if must_last && lasting != Registers::NONE { lasting } else { free };
            let register = (best & it.register.into())
                .first()
                .or_else(|| self.choose(it.value, best - spoken_for))
                .or(best.first());
            spoken_for = spoken_for - it.register.into();
            let Some(register) = register else { continue };
            let was_spilled = it.register.is_none_or(|old| self.at_end[model].is_spilled(old));
            let may_be_evicted =
                demand.clobbered.contains(register) || is_crowded(pressure, it.value);
            self.assign(register, it.value, !it.is_param && (was_spilled || may_be_evicted));
        }
    }

    /// Adds the moves before the jump that ends `from`.
    fn add_edge_moves(&mut self, from: usize, block: usize, wanted: &Assignment) {
        let (jump, params) = (&self.program.blocks[from], &self.program.blocks[block].params);
        let have = self.at_end[from];
        let place_of = |register: Option<Register>, value| {
            register.map_or(spill_slot(value), Register::allocation)
        };
        for register in have.occupied().iter().filter(|&it| !have.is_spilled(it)) {
            let value = have.value_in(register);
            if self.is_live_in(value, block)
                && wanted.find(value, Some(register)).is_none_or(|it| wanted.is_spilled(it))
            {
                self.pending_moves.push((register.allocation(), spill_slot(value), value.class()));
            }
        }
        for register in wanted.occupied().iter() {
            let value = wanted.value_in(register);
            if self.is_live_in(value, block) && !have.holds(register, value) {
                let source = place_of(have.find(value, Some(register)), value);
                self.pending_moves.push((source, register.allocation(), value.class()));
            }
        }
        for (&arg, &param) in jump.jump_args.iter().zip(params) {
            if self.uses.param_distance[param.vreg()] != DEAD {
                let target = place_of(wanted.find(param, self.last_register[param.vreg()]), param);
                self.pending_moves.push((
                    place_of(self.register_at_end(from, arg), arg),
                    target,
                    arg.class(),
                ));
            }
        }
        self.current = Inst::new(jump.instructions.end - 1);
        self.flush_moves();
    }
}
