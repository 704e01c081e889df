//! Checks what a unit declares about memory: no byte is in two classes or under two keys, and an
//! immutable byte never changes once it has been seen.

use super::Undefined;
use crate::world::memory::{CLOCK, SIZE};
use jitd_compiler::ir::{AliasClass, Mutability, Schema, Symbol};
use std::ops::Range;

#[derive(Clone, Copy)]
struct Claim {
    /// A bit for each class that the byte can still be in.
    classes: u32,
    key: Option<Symbol>,
    is_seen: bool,
}

pub(super) struct Aliasing {
    claims: Vec<Claim>,
    immutable: u32,
}

fn bits(classes: impl IntoIterator<Item = AliasClass>) -> u32 {
    classes.into_iter().fold(0, |bits, class| bits | 1 << class.0)
}

impl Aliasing {
    pub fn new(schema: &Schema) -> Aliasing {
        let those = |wanted| {
            let all = (0..schema.classes.len() as u8).map(AliasClass);
            bits(all.filter(|&class| schema.mutability(class) == wanted))
        };
        let free = Claim { classes: u32::MAX, key: None, is_seen: false };
        let mut claims = vec![free; SIZE];
        claims[CLOCK..CLOCK + 8].fill(Claim { classes: those(Mutability::Volatile), ..free });
        Aliasing { claims, immutable: those(Mutability::Immutable) }
    }

    pub fn has_seen(&self, bytes: Range<usize>) -> bool {
        self.claims.get(bytes).is_some_and(|claims| claims.iter().any(|claim| claim.is_seen))
    }

    /// Notes an access that is said to stay within `classes`.
    pub fn touch(
        &mut self,
        bytes: Range<usize>,
        classes: impl IntoIterator<Item = AliasClass>,
        key: Option<Symbol>,
        writes: bool,
    ) -> Result<(), Undefined> {
        let classes = bits(classes);
        for claim in self.claims.get_mut(bytes).ok_or(Undefined::BadAddress)? {
            claim.classes &= classes;
            claim.key = claim.key.or(key);
            if claim.classes == 0 || key.is_some() && key != claim.key {
                return Err(Undefined::Overlap);
            }
            if writes && claim.is_seen {
                claim.classes &= !self.immutable;
            }
            if claim.classes == 0 {
                return Err(Undefined::ImmutableChanged);
            }
            claim.is_seen = true;
        }
        Ok(())
    }
}
