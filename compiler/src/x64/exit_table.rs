//! The table from which the agent deoptimizes: for each exit, the guest's frames and where their
//! values are.
//!
//! A unit has a guard for every hundred bytes of code or so, and the table lives as long as the
//! code. So it is stored as a few flat arrays of small records, in which equal parts are shared.
//! [`Exit`], [`Frame`] and [`Object`] are views of those, and reading them allocates nothing.

use super::abi::Location;
use super::span::Span;
use crate::ir::{Kind, KindSet, Reason, Site, Slot, Symbol};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

/// How an exit reconstructs a guest value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Recipe {
    /// From its kind and the location of its payload.
    Boxed(Kind, Location),
    /// Like `Boxed`, but the payload is the integer there plus a constant, with wrap-around.
    Sum(Kind, Location, i32),
    /// From the first and the last word of its encoding.
    Packed([Location; 2]),
    /// It is the virtual object with this index in the exit.
    Object(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct RecipeId(u32);
entity_impl!(RecipeId, "recipe");

/// What a kind guard tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TagTest {
    pub passing: KindSet,
    /// Of the tag that did not pass.
    pub location: Location,
    /// If there is one, the location has an address instead, and the tag is the byte so far from that.
    pub offset: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TagTestId(u32);
entity_impl!(TagTestId, "test");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ExitRecord {
    pub reason: Reason,
    pub blame: Site,
    pub is_pause: bool,
    pub guilty: PackedOption<TagTestId>,
    pub frames: Span,
    pub objects: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FrameRecord {
    pub site: Site,
    pub base: Slot,
    pub note: u32,
    pub slots: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ObjectRecord {
    pub kind: Kind,
    pub shape: Symbol,
    pub fields: Span,
}

/// The exits of one unit, by the index that an exit's stub pushes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExitTable {
    pub(super) exits: Vec<ExitRecord>,
    pub(super) tag_tests: PrimaryMap<TagTestId, TagTest>,
    pub(super) frames: Vec<FrameRecord>,
    pub(super) objects: Vec<ObjectRecord>,
    /// The slots of frames, and the fields of objects.
    pub(super) values: Vec<(Slot, RecipeId)>,
    pub(super) recipes: PrimaryMap<RecipeId, Recipe>,
}

/// All that is needed to deoptimize at one guard.
#[derive(Clone, Copy)]
pub struct Exit<'a> {
    pub reason: Reason,
    /// The instruction that the guard came from. It can differ from the one at which the guest
    /// resumes.
    pub blame: Site,
    /// Whether the host may let the compiled code continue.
    pub is_pause: bool,
    /// For a kind guard.
    pub guilty: Option<TagTest>,
    frames: &'a [FrameRecord],
    objects: &'a [ObjectRecord],
    table: &'a ExitTable,
}

/// A guest frame to rebuild.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub site: Site,
    pub base: Slot,
    pub note: u32,
    slots: Span,
    table: &'a ExitTable,
}

/// A virtual object, which the host must allocate at the exit.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub kind: Kind,
    pub shape: Symbol,
    fields: Span,
    table: &'a ExitTable,
}

impl ExitTable {
    #[inline]
    pub fn exit(&self, index: usize) -> Exit<'_> {
        let ExitRecord { reason, blame, is_pause, guilty, frames, objects } = self.exits[index];
        Exit {
            reason,
            blame,
            is_pause,
            guilty: guilty.map(|test| self.tag_tests[test]),
            frames: &self.frames[frames.range()],
            objects: &self.objects[objects.range()],
            table: self,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Exit<'_>> {
        (0..self.exits.len()).map(|index| self.exit(index))
    }

    /// The bytes of memory that it takes.
    pub fn size(&self) -> usize {
        size_of_val(&self.exits[..])
            + size_of_val(self.tag_tests.as_values_slice())
            + size_of_val(&self.frames[..])
            + size_of_val(&self.objects[..])
            + size_of_val(&self.values[..])
            + size_of_val(self.recipes.as_values_slice())
    }

    fn values(&self, span: Span) -> impl ExactSizeIterator<Item = (Slot, &Recipe)> {
        self.values[span.range()].iter().map(|&(slot, recipe)| (slot, &self.recipes[recipe]))
    }
}

impl<'a> Exit<'a> {
    /// Outermost first.
    pub fn frames(self) -> impl DoubleEndedIterator<Item = Frame<'a>> {
        let table = self.table;
        self.frames.iter().map(move |&FrameRecord { site, base, note, slots }| Frame {
            site,
            base,
            note,
            slots,
            table,
        })
    }

    /// The virtual object that a [`Recipe::Object`] names.
    pub fn object(self, index: usize) -> Object<'a> {
        let ObjectRecord { kind, shape, fields } = self.objects[index];
        Object { kind, shape, fields, table: self.table }
    }

    pub fn objects(self) -> impl ExactSizeIterator<Item = Object<'a>> {
        (0..self.objects.len()).map(move |index| self.object(index))
    }
}

impl<'a> Frame<'a> {
    /// The slots that are not up to date in memory.
    pub fn slots(self) -> impl ExactSizeIterator<Item = (Slot, &'a Recipe)> {
        self.table.values(self.slots)
    }
}

impl<'a> Object<'a> {
    pub fn field(self, index: usize) -> &'a Recipe {
        &self.table.recipes[self.table.values[self.fields.range()][index].1]
    }

    pub fn fields(self) -> impl Iterator<Item = &'a Recipe> {
        self.table.values(self.fields).map(|(_, recipe)| recipe)
    }
}
