//! Reads an exit's table against the registers and the stack of the code that has stopped there.

use crate::base::x64::trampolines::MachineState;
use crate::code::installed::{InstalledCode, describe_kinds};
use crate::code::units::UnitRecord;
use crate::ir::{Kind, Pc, Reason, Slot};
use crate::profile::function::Function;
use crate::profile::handles::WeakHandles;
use crate::profile::site::GuestValue;
use jitd_compiler::build::MAX_OBJECTS;
use jitd_compiler::ir::ValueModel;
use jitd_compiler::output::{self, Location, Recipe};
use std::cell::{Cell, Ref};
use std::fmt::Display;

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
    pub(crate) unit: &'a UnitRecord,
    pub(crate) code: &'a InstalledCode,
    pub(super) table: output::Exit<'a>,
    functions: Ref<'a, Vec<Function>>,
    model: &'a ValueModel,
    machine: &'a MachineState,
    handles: &'a WeakHandles,
    /// How often objects had moved when the code stopped.
    collections: u64,
    /// It is read at once, since the host may move or write the memory that has it.
    guilty_tag: Option<u64>,
    /// The address of each object that was virtual.
    pub(super) objects: [Cell<u64>; MAX_OBJECTS],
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
    table: output::Frame<'a>,
}

impl ExitFrame<'_> {
    /// The live slots that memory does not already have.
    pub fn slots(&self) -> impl Iterator<Item = (Slot, GuestValue)> {
        let places = self.table.slots().filter(|(slot, _)| *slot < Slot::TARGETS[0]);
        places.map(|(slot, recipe)| (slot, self.exit.value(recipe)))
    }
}

impl<'a> Exit<'a> {
    pub(crate) fn new(
        unit: &'a UnitRecord,
        machine: &'a MachineState,
        handles: &'a WeakHandles,
    ) -> Exit<'a> {
        let code = unit.compilation.lifecycle.code().expect("only installed code runs");
        let table = code.exits.exit(machine.exit_index());
        Exit {
            unit,
            code,
            table,
            guilty_tag: table.guilty.map(|test| machine.read_tag(test, &code.metadata.bindings)),
            functions: unit.functions.borrow(),
            model: &code.metadata.schema.values,
            machine,
            handles,
            collections: handles.collections(),
            objects: Default::default(),
        }
    }
}

impl Exit<'_> {
    /// Which of its unit's exits this is.
    pub(crate) fn index(&self) -> usize {
        self.machine.exit_index()
    }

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
        self.table.frames().map(|frame| ExitFrame {
            function: &self.functions[frame.site.function.as_u32() as usize],
            pc: frame.site.pc,
            base: frame.base,
            note: frame.note,
            exit: self,
            table: frame,
        })
    }

    /// For a host that counts references: each reference that the code owned, and that the host must now
    /// release. The objects that the exit has made are among them. The values in the frames are borrowed.
    pub fn counts(&self) -> impl Iterator<Item = GuestValue> {
        let owned = self.innermost_slots().filter(|(slot, _)| *slot >= Slot::FIRST_COUNT);
        let made = (0..self.table.objects().len()).map(|it| self.value(&Recipe::Object(it as u8)));
        owned.map(|(_, recipe)| self.value(recipe)).chain(made)
    }

    /// The unit's [tally](crate::build::Builder::start_tally), as it was before the instruction at which
    /// the guest resumes.
    pub fn tally(&self) -> i64 {
        self.pseudo_slot(Slot::TALLY).unwrap_or(0) as i64
    }

    /// For a failed [`require_target`](crate::build::Builder::require_target): the address that it expects, and the
    /// one that came. A guard that has been hoisted out of a loop does not know them.
    pub fn targets(&self) -> Option<[usize; 2]> {
        let [expected, seen] = Slot::TARGETS.map(|slot| self.pseudo_slot(slot));
        Some([expected? as usize, seen? as usize])
    }

    /// The instruction whose speculation failed. It precedes the resumed one if its result did.
    pub fn blame(&self) -> (&Function, Pc) {
        (&self.functions[self.table.blame.function.as_u32() as usize], self.table.blame.pc)
    }

    /// The kind that failed a kind guard.
    pub fn guilty_kind(&self) -> Option<Kind> {
        self.model.kind_of_tag(self.guilty_tag?)
    }

    /// The answer that lets the code go on, if this is a pause in code whose assumptions still hold and
    /// whose objects have not moved. Ask after the pause's work.
    pub fn resume(&self) -> Option<Outcome> {
        let can_resume = self.table.is_pause
            && self.handles.collections() == self.collections
            && !self.unit.compilation.lifecycle.is_invalid();
        can_resume.then_some(Outcome::Resume)
    }

    fn pseudo_slot(&self, wanted: Slot) -> Option<u64> {
        let (_, recipe) = self.innermost_slots().find(|(slot, _)| *slot == wanted)?;
        Some(self.value(recipe).payload)
    }

    /// These include the pseudo-slots for the targets, the tally and the owned references.
    fn innermost_slots(&self) -> impl Iterator<Item = (Slot, &Recipe)> {
        self.table.frames().next_back().into_iter().flat_map(output::Frame::slots)
    }

    pub(super) fn read(&self, location: Location) -> u64 {
        self.machine.read(location, &self.code.metadata.bindings)
    }

    pub(super) fn value(&self, recipe: &Recipe) -> GuestValue {
        let (kind, payload) = match recipe {
            Recipe::Boxed(kind, payload) => (*kind, self.read(*payload)),
            &Recipe::Sum(kind, base, addend) => {
                (kind, self.read(base).wrapping_add_signed(addend.into()))
            }
            &Recipe::Object(index) => {
                (self.table.object(usize::from(index)).kind, self.objects[usize::from(index)].get())
            }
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

    /// For a kind guard: what passes it, and what came.
    pub(crate) fn expected_and_seen(&self) -> Option<(impl Display, &str)> {
        let (expected, seen) = (self.table.guilty?.passing, self.guilty_kind()?);
        Some((describe_kinds(self.model, expected), &self.model.info(seen).name))
    }
}
