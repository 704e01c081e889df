//! What a symbol stands for. Its name says so, which makes a unit's text a whole test.
//!
//! | Name | Address |
//! |---|---|
//! | `memory+N` | `N` bytes into the world's memory |
//! | `routine(PARAMS) FLAGS` | a [`Routine`], like `routine(ifg) logged reads=0..64` |
//! | a number | that number |
//! | any other | zero; the symbol serves as a key |

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

#[derive(Clone, Debug)]
pub enum Binding {
    Number(u64),
    Memory(u64),
    Routine(Routine),
}

impl Binding {
    pub fn named(name: &str) -> Binding {
        let offset = name.strip_prefix("memory+").and_then(|offset| offset.parse().ok());
        (offset.map(Binding::Memory))
            .or_else(|| Routine::named(name).map(Binding::Routine))
            .unwrap_or_else(|| Binding::Number(name.parse::<i64>().unwrap_or(0) as u64))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    Int,
    Float,
    Guest,
}

const LETTERS: [char; 3] = ['i', 'f', 'g'];
const PARAMS: [Param; 3] = [Param::Int, Param::Float, Param::Guest];

/// A host function. It goes through its arguments and the memory that it reads, multiplying its
/// result by 101 and adding each. Then it fills the memory that it writes from that result.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    pub params: Vec<Param>,
    pub reads: Vec<Range<usize>>,
    pub writes: Vec<Range<usize>>,
    /// Each call is observed, so it must declare a write or an effect.
    pub logged: bool,
    /// Invalidates the assumption that the unit depends on.
    pub invalidates: bool,
    /// Stands in for another unit, and so keeps no register but the context.
    pub compiled: bool,
}

impl Routine {
    fn named(name: &str) -> Option<Routine> {
        let (params, flags) = name.strip_prefix("routine(")?.split_once(')')?;
        let param = |letter| Some(PARAMS[LETTERS.iter().position(|&known| known == letter)?]);
        let params = params.chars().map(param).collect::<Option<_>>()?;
        let mut routine = Routine { params, ..Routine::default() };
        let range = |text: &str| {
            let (start, end) = text.split_once("..")?;
            Some(usize::from(start.parse::<u16>().ok()?)..end.parse().ok()?)
        };
        for flag in flags.split_whitespace() {
            match flag.split_once('=').unwrap_or((flag, "")) {
                ("reads", text) => routine.reads.push(range(text)?),
                ("writes", text) => routine.writes.push(range(text)?),
                ("logged", "") => routine.logged = true,
                ("invalidates", "") => routine.invalidates = true,
                ("compiled", "") => routine.compiled = true,
                _ => return None,
            }
        }
        Some(routine)
    }
}

impl Display for Routine {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let letters: String = self.params.iter().map(|&param| LETTERS[param as usize]).collect();
        write!(f, "routine({letters})")?;
        self.reads.iter().try_for_each(|range| write!(f, " reads={range:?}"))?;
        self.writes.iter().try_for_each(|range| write!(f, " writes={range:?}"))?;
        [(self.logged, " logged"), (self.invalidates, " invalidates"), (self.compiled, " compiled")]
            .iter()
            .filter(|(is_set, _)| *is_set)
            .try_for_each(|(_, flag)| f.write_str(flag))
    }
}
