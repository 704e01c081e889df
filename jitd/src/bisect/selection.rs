//! Which units a run compiles and which passes it skips. It prints as options for `JITD`.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

#[derive(Clone, Default)]
pub struct Selection {
    pub only: Option<RangeInclusive<u64>>,
    pub skipped: Vec<&'static str>,
}

impl Selection {
    pub fn of(units: RangeInclusive<u64>) -> Selection {
        Selection { only: Some(units), skipped: Vec::new() }
    }

    pub fn without(&self, pass: &'static str) -> Selection {
        Selection { only: self.only.clone(), skipped: [&self.skipped[..], &[pass]].concat() }
    }
}

impl Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sync")?;
        match self.only.clone().map(RangeInclusive::into_inner) {
            Some((first, last)) if first == last => write!(f, ",only={first}")?,
            Some((first, last)) => write!(f, ",only={first}..{last}")?,
            None => {}
        }
        self.skipped.iter().try_for_each(|pass| write!(f, ",no={pass}"))
    }
}
