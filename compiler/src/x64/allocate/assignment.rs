//! What each register holds at some point of the program.

use crate::x64::registers;
use regalloc2::{Allocation, PReg, RegClass, VReg};
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// The general registers by their hardware numbers, and then the SSE registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register(u8);

const PER_CLASS: u8 = 16;

impl Register {
    pub const fn of(register: PReg) -> Register {
        let first = if matches!(register.class(), RegClass::Int) { 0 } else { PER_CLASS };
        Register(first + register.hw_enc() as u8)
    }

    pub fn allocation(self) -> Allocation {
        let class = if self.0 < PER_CLASS { RegClass::Int } else { RegClass::Float };
        Allocation::reg(PReg::new(usize::from(self.0 % PER_CLASS), class))
    }

    fn index(self) -> usize {
        usize::from(self.0 % (2 * PER_CLASS))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Registers(u32);

impl Registers {
    pub const NONE: Registers = Registers(0);
    /// The general registers that a C call keeps.
    pub const PRESERVED: Registers = Registers::of(&registers::PRESERVED);
    pub const ARGUMENTS: Registers = Registers::of(&registers::INT_ARGUMENTS);
    const INTS: Registers = Registers(Registers::of(&registers::VOLATILE).0 | Self::PRESERVED.0);
    const FLOATS: Registers = Registers(((1 << registers::FLOAT_COUNT) - 1) << PER_CLASS);
    pub const ALL: Registers = Registers(Self::INTS.0 | Self::FLOATS.0);

    const fn of(list: &[PReg]) -> Registers {
        match list {
            [] => Registers::NONE,
            [first, rest @ ..] => Registers(1 << Register::of(*first).0 | Registers::of(rest).0),
        }
    }

    /// Those that can hold the value.
    pub fn for_value(value: VReg) -> Registers {
        if value.class() == RegClass::Int { Registers::INTS } else { Registers::FLOATS }
    }

    pub fn contains(self, register: Register) -> bool {
        self & register.into() != Registers::NONE
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn first(self) -> Option<Register> {
        (self.0 != 0).then(|| Register(self.0.trailing_zeros() as u8))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

impl From<Register> for Registers {
    fn from(register: Register) -> Registers {
        Registers(1 << register.index())
    }
}

impl From<Option<Register>> for Registers {
    fn from(register: Option<Register>) -> Registers {
        register.map_or(Registers::NONE, Registers::from)
    }
}

impl BitOr for Registers {
    type Output = Registers;
    fn bitor(self, other: Registers) -> Registers {
        Registers(self.0 | other.0)
    }
}

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Registers) {
        self.0 |= other.0;
    }
}

impl BitAnd for Registers {
    type Output = Registers;
    fn bitand(self, other: Registers) -> Registers {
        Registers(self.0 & other.0)
    }
}

impl Sub for Registers {
    type Output = Registers;
    fn sub(self, other: Registers) -> Registers {
        Registers(self.0 & !other.0)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Assignment {
    /// Only those of the occupied registers mean anything.
    values: [VReg; 2 * PER_CLASS as usize],
    occupied: Registers,
    /// The registers whose value is in its spill slot as well.
    spilled: Registers,
}

impl Default for Assignment {
    fn default() -> Assignment {
        Assignment {
            values: [VReg::invalid(); _],
            occupied: Registers::NONE,
            spilled: Registers::NONE,
        }
    }
}

impl Assignment {
    pub fn occupied(&self) -> Registers {
        self.occupied
    }

    pub fn free_for(&self, value: VReg) -> Registers {
        Registers::for_value(value) - self.occupied
    }

    pub fn value_in(&self, register: Register) -> VReg {
        self.values[register.index()]
    }

    pub fn holds(&self, register: Register, value: VReg) -> bool {
        self.occupied.contains(register) && self.value_in(register) == value
    }

    pub fn is_spilled(&self, register: Register) -> bool {
        self.spilled.contains(register)
    }

    /// The register that holds the value. It is likely to be `guess`, which is `None` only for a
    /// value that has never been in a register.
    pub fn find(&self, value: VReg, guess: Option<Register>) -> Option<Register> {
        match guess? {
            guess if self.holds(guess, value) => Some(guess),
            _ => self.occupied.iter().find(|&register| self.value_in(register) == value),
        }
    }

    pub fn set(&mut self, register: Register, value: VReg, is_spilled: bool) {
        self.values[register.index()] = value;
        self.occupied |= register.into();
        self.spilled = if is_spilled {
            self.spilled | register.into()
        } else {
            self.spilled - register.into()
        };
    }

    pub fn release(&mut self, registers: Registers) {
        self.occupied = self.occupied - registers;
    }
}
