//! Deoptimization: decodes an exit's table into frames of values, and learns from the failure.
//!
//! An exit can be the answer to a lack of memory. So what it needs is allocated at install, and what
//! it can do without is allocated fallibly. Only an event for the log or an observer is not.

use crate::base::counters::SiteId;
use crate::base::fallible_text::try_clipped;
use crate::base::x64::trampolines::MachineState;
use crate::code::installed::{InstalledCode, describe_kinds};
use crate::ir::{Kind, Pc, Reason, Slot};
use crate::profile::handles::Handles;
use crate::telemetry::link::Link;
use crate::tiering::policy::Loss;
use crate::vm::Compiled;
use crate::{Agent, Event, Function, ObjectMaker, Vm};
use jitd_compiler::build::MAX_OBJECTS;
use jitd_compiler::ir::ValueModel;
use jitd_compiler::output::{self, Location, Recipe};
use jitd_proto::counters::Counter;
use jitd_proto::message::{Place, Site};
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::sync::atomic::Ordering;

/// A guest value, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuestValue {
    /// What sort of value it is.
    pub kind: Kind,
    /// An integer, the bits of a float, or an address.
    pub payload: u64,
}

/// The host's answer to an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The unit returns this to whoever entered it.
    Leave(u64),
    /// The code goes on. Only [`Exit::resume`] makes this.
    #[non_exhaustive]
    Resume,
}

/// Compiled code that has stopped at a guard, a patchpoint or a pause.
pub struct Exit<'a> {
    compiled: &'a Compiled,
    installed: &'a InstalledCode,
    table: &'a output::Exit,
    functions: &'a [Function],
    model: &'a ValueModel,
    machine: &'a MachineState,
    handles: &'a RefCell<Handles>,
    moves_before: u64,
    /// The address of each object that was virtual.
    objects: [Cell<u64>; MAX_OBJECTS],
}

/// One guest frame of an [`Exit`].
pub struct ExitFrame<'a> {
    /// What it runs.
    pub function: &'a Function,
    /// Where the innermost frame resumes; for another, the call that it waits on.
    pub pc: Pc,
    /// The frame's slot 0, counted from the outermost frame's.
    pub base: Slot,
    /// See [`set_note`](crate::build::Builder::set_note).
    pub note: u32,
    exit: &'a Exit<'a>,
    slots: &'a [(Slot, Recipe)],
}

impl ExitFrame<'_> {
    /// The live slots that memory does not already have.
    pub fn slots(&self) -> impl Iterator<Item = (Slot, GuestValue)> {
        let places = self.slots.iter().filter(|(slot, _)| *slot < Slot::TALLY);
        places.map(|(slot, recipe)| (*slot, self.exit.follow(recipe)))
    }
}

impl Exit<'_> {
    /// Why the code has stopped.
    pub fn reason(&self) -> Reason {
        self.table.reason
    }

    /// The context that the code was entered with.
    pub fn context(&self) -> usize {
        self.machine.context()
    }

    /// The unit's own frame, and then each inlined one.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = ExitFrame<'_>> {
        self.table.frames.iter().map(|frame| ExitFrame {
            function: &self.functions[frame.site.function.as_u32() as usize],
            pc: frame.site.pc,
            base: frame.base,
            note: frame.note,
            exit: self,
            slots: &frame.slots,
        })
    }

    /// Where references are counted: one for each count that the code leaves to the host, those of
    /// the objects that the exit has made among them. The values in the frames come with none.
    pub fn counts(&self) -> impl Iterator<Item = GuestValue> {
        let slots = self.table.frames.last().into_iter().flat_map(|frame| &frame.slots);
        let owned = slots.filter(|(slot, _)| *slot >= Slot::FIRST_COUNT);
        let made = (0..self.table.objects.len()).map(|it| self.follow(&Recipe::Object(it as u8)));
        owned.map(|(_, recipe)| self.follow(recipe)).chain(made)
    }

    /// The unit's [tally](crate::build::Builder::start_tally), as it was before the instruction at which
    /// the guest resumes.
    pub fn tally(&self) -> i64 {
        let mut slots = self.table.frames.last().into_iter().flat_map(|frame| &frame.slots);
        let recipe = slots.find(|(slot, _)| *slot == Slot::TALLY).map(|(_, recipe)| recipe);
        recipe.map_or(0, |recipe| self.follow(recipe).payload as i64)
    }

    /// The instruction whose speculation failed. It precedes the resumed one if its result did.
    pub fn blame(&self) -> (&Function, Pc) {
        (&self.functions[self.table.blame.function.as_u32() as usize], self.table.blame.pc)
    }

    /// The kind that failed a kind guard.
    pub fn guilty_kind(&self) -> Option<Kind> {
        self.model.kind_of_tag(self.read(self.table.guilty?.1))
    }

    /// The answer that lets the code go on, if this is a pause in code whose assumptions still hold and
    /// whose objects have not moved. Ask after the pause's work.
    pub fn resume(&self) -> Option<Outcome> {
        let can_resume = self.table.is_pause
            && self.handles.borrow().moves == self.moves_before
            && !self.compiled.body.lifecycle.is_invalid();
        can_resume.then_some(Outcome::Resume)
    }

    fn read(&self, location: Location) -> u64 {
        self.machine.read(location, &self.installed.metadata.bindings)
    }

    fn follow(&self, recipe: &Recipe) -> GuestValue {
        let (kind, payload) = match recipe {
            Recipe::Boxed(kind, payload) => (*kind, self.read(*payload)),
            &Recipe::Sum(kind, base, addend) => {
                (kind, self.read(base).wrapping_add_signed(addend.into()))
            }
            &Recipe::Object(index) => (
                self.table.objects[usize::from(index)].kind,
                self.objects[usize::from(index)].get(),
            ),
            Recipe::Packed(places) => {
                let words = places.map(|place| self.read(place));
                self.model.decode(&words).unwrap_or_else(|| {
                    let (function, pc) = (self.blame().0.describe_entry(0), self.blame().1);
                    panic!(
                        "at pc {pc} of {function}, a live slot holds {:#x}, whose tag the schema lacks. \
                         Is it uninitialized, or has a collection missed it?",
                        words[0]
                    )
                })
            }
        };
        GuestValue { kind, payload }
    }

    /// In two rounds, since objects can refer to each other.
    fn make_objects(&self, maker: &dyn ObjectMaker) {
        let shape = |object: &output::Object| self.read(Location::Symbol(object.shape)) as usize;
        let objects = || self.table.objects.iter().zip(&self.objects);
        for (object, address) in objects() {
            let field = |index: usize| self.follow(&object.fields[index]);
            address.set(maker.allocate(self, shape(object), &field));
        }
        for (object, address) in objects() {
            let field = |index: usize| self.follow(&object.fields[index]);
            maker.fill(self, shape(object), address.get(), &field);
        }
    }

    /// For a kind guard: what passes it, and what came.
    fn expected_and_seen(&self) -> Option<(impl Display, &str)> {
        let (expected, seen) = (self.table.guilty?.0, self.guilty_kind()?);
        Some((describe_kinds(self.model, expected), &self.model.info(seen).name))
    }

    fn event(&self) -> Event {
        let (function, pc) = self.blame();
        let info = function.info();
        let place = Place::new(info.name.clone(), info.file.clone(), info.line_of(pc));
        let kinds =
            self.expected_and_seen().map(|(expected, seen)| (expected.to_string(), seen.into()));
        Event::Deopt { place, reason: self.reason(), kinds }
    }

    fn site(&self) -> Option<Site> {
        let (function, pc) = self.blame();
        let (expected, seen) = match self.expected_and_seen() {
            Some((expected, seen)) => (try_clipped(expected)?, try_clipped(seen)?),
            None => Default::default(),
        };
        let (place, reason) = (function.place(Some(pc))?, try_clipped(self.reason())?);
        Some(Site { place, reason, expected, seen })
    }
}

pub(crate) fn handle(compiled: &Compiled, machine: &MachineState) -> Outcome {
    let index = machine.exit_index();
    let vm = Vm(compiled.vm.upgrade().expect("a VM outlives the frames of its code"));
    let installed = compiled.body.lifecycle.code().expect("only installed code runs");
    let (agent, functions) = (vm.agent(), compiled.functions.borrow());
    let (table, model) = (&installed.exits[index], &vm.0.schema.values);
    let (handles, moves_before) = (&vm.0.handles, vm.0.handles.borrow().moves);
    let exit = Exit {
        compiled,
        installed,
        table,
        functions: &functions,
        model,
        machine,
        handles,
        moves_before,
        objects: Default::default(),
    };
    let count = installed.exit_counts[index].load(Ordering::Relaxed).saturating_add(1);
    installed.exit_counts[index].store(count, Ordering::Relaxed);
    match exit.reason() {
        Reason::ForcedInvalidation => {
            // The patchpoint that follows is the one that leaves.
            vm.discard(compiled, Loss::Forced);
            let _no_fork = crate::base::fork::hold_off();
            compiled.body.invalidate(agent.context(), &|| "forced".into());
            return Outcome::Resume;
        }
        Reason::Forced => {
            vm.0.deopt_countdown
                .set(agent.options().deopt_every.map_or(0, |every| every.get().into()))
        }
        Reason::Invalidated => _ = vm.discard(compiled, Loss::Setback),
        reason if reason.is_failed_speculation() => count_failure(&vm, &exit, count),
        _ => {}
    }
    vm.host().object_maker().inspect(|&maker| exit.make_objects(maker));
    let outcome = vm.host().exit(&vm, &exit);
    if outcome != Outcome::Resume {
        // The host may have learned something about each, or may go on to profile it.
        exit.frames()
            .map(|frame| frame.function)
            .chain([exit.blame().0])
            .for_each(|it| vm.note_news(it));
        count_deopt(agent, &exit, index);
        agent.context().publish(|| exit.event());
    }
    outcome
}

fn count_deopt(agent: &Agent, exit: &Exit, index: usize) {
    agent.context().counters.add_deopt(exit.reason());
    let Some(link) = agent.telemetry().link() else { return };
    exit.compiled.body.count(|counts| &counts.deopts, 1);
    match find_site(link, exit, index) {
        Some(site) => link.ledger().count(site),
        None => agent.context().counters.add(Counter::DroppedEvents, 1),
    }
}

fn find_site(link: &Link, exit: &Exit, index: usize) -> Option<SiteId> {
    let (mut sites, key) = (exit.compiled.sites.borrow_mut(), (index, exit.guilty_kind()));
    if let Some(&known) = sites.get(&key) {
        return known;
    }
    sites.try_reserve(1).ok()?;
    *sites.entry(key).or_insert(link.ledger().site(exit.site()?).ok()?)
}

fn count_failure(vm: &Vm, exit: &Exit, failures: u32) {
    let (function, pc) = exit.blame();
    let now = vm.agent().context().now();
    let is_first_visit = exit.reason() == Reason::Unreached
        && function.failures(pc, Reason::Unreached, now).strikes(now) == 0;
    let loss = if is_first_visit { Loss::Discovery } else { Loss::Setback };
    if failures >= vm.exits_to_discard(exit.installed.instructions().len())
        && vm.discard(exit.compiled, loss)
    {
        function.record_failure(pc, exit.reason(), now);
    }
}
