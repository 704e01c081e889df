//! The note of a frame state: what a side exit must know of a Lua frame besides its pc and slots.

use jitd_agent::ir::Slot;

/// Where an open list of values ends, between the instruction that leaves it, such as a call with
/// multiple results, and the one that takes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Top {
    #[default]
    Unused,
    /// The end is only known at run time, and is in `L->top`.
    Dynamic,
    At(Slot),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Note {
    /// The `nresults` of an inlined frame.
    pub results: i32,
    pub is_tail_called: bool,
    /// The function has made a tail call, so its callee has taken over its frame.
    pub has_tail_called: bool,
    /// The instruction has run in part, so hooks must not see it when it starts again.
    pub is_partly_run: bool,
    /// The function is a metamethod, so its return must finish its caller's instruction.
    pub is_metamethod: bool,
    /// For an inlined vararg function, how far its frame lies above the slot at which it was called. The
    /// extra arguments lie just below the frame.
    pub vararg_shift: u32,
    /// For the function of an inlined `pcall`, how far below the slot at which it was called that one's frame
    /// starts.
    pub pcall_distance: u32,
    pub top: Top,
}

impl Note {
    pub const MAX_VARARG_SHIFT: u32 = 31;

    pub fn of_tail_callee(self) -> Note {
        let (has_tail_called, vararg_shift, top) = Default::default();
        Note { is_tail_called: true, has_tail_called, vararg_shift, top, ..self }
    }

    pub fn extra_argument_count(self, parameter_count: u32) -> u32 {
        self.vararg_shift.saturating_sub(1 + parameter_count)
    }
}

impl From<Note> for u32 {
    fn from(note: Note) -> u32 {
        let top = match note.top {
            Top::Unused => 0,
            Top::Dynamic => 1,
            Top::At(slot) => 2 + slot.0,
        };
        (note.results + 1) as u32
            | u32::from(note.is_tail_called) << 9
            | u32::from(note.has_tail_called) << 10
            | u32::from(note.is_partly_run) << 11
            | u32::from(note.is_metamethod) << 12
            | note.vararg_shift << 13
            | note.pcall_distance << 18
            | top << 21
    }
}

impl From<u32> for Note {
    fn from(bits: u32) -> Note {
        let top = match bits >> 21 {
            0 => Top::Unused,
            1 => Top::Dynamic,
            slot => Top::At(Slot(slot - 2)),
        };
        Note {
            results: (bits & 0x1FF) as i32 - 1,
            is_tail_called: bits >> 9 & 1 != 0,
            has_tail_called: bits >> 10 & 1 != 0,
            is_partly_run: bits >> 11 & 1 != 0,
            is_metamethod: bits >> 12 & 1 != 0,
            vararg_shift: bits >> 13 & Note::MAX_VARARG_SHIFT,
            pcall_distance: bits >> 18 & 7,
            top,
        }
    }
}
