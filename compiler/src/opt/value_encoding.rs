//! Emits the integer operations that take guest values apart and put them together, for
//! `lower_values`.
//!
//! This is the compiled counterpart of `ValueModel::encode` and `decode`, and must agree with them,
//! since an exit decodes with those what the code has encoded with this.
//!
//! Invariant: every guest value that it is given is a `box` or a `pack`.

use super::fold::fold;
use crate::ir::*;
use smallvec::{SmallVec, smallvec};

pub(super) type Words = SmallVec<[Value; 2]>;

pub(super) struct Encoder<'a> {
    pub graph: &'a mut Graph,
    pub model: &'a ValueModel,
    pub block: Block,
    pub site: Site,
}

impl Encoder<'_> {
    pub fn emit(&mut self, node: Node) -> Value {
        let mut node = node.at(self.site);
        fold(self.graph, &mut node).unwrap_or_else(|| self.graph.append(self.block, node))
    }

    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.emit(Node::plain(op, args))
    }

    fn with_int(&mut self, op: Op, left: Value, right: impl Into<i64>) -> Value {
        let right = self.graph.int(right.into());
        self.op(op, &[left, right])
    }

    pub fn word_count(&self) -> usize {
        self.model.encoding.stride() as usize / 8
    }

    /// The value with these words, which is known to have one of `kinds`.
    pub fn assemble(&mut self, words: &[Value], kinds: KindSet) -> Value {
        let Some(kind) = kinds.single() else {
            return self.emit(Node::new(Op::Pack, Type::Guest(kinds), Imm::None, words));
        };
        let payload = self.decode_payload(words[0], self.model.info(kind).repr);
        self.emit(Node::new(Op::Box, Type::Guest(kinds), Imm::Kind(kind), payload.as_slice()))
    }

    pub fn decode_payload(&mut self, word: Value, repr: Repr) -> Option<Value> {
        let spare_bits = u64::BITS - self.model.encoding.payload_bits();
        Some(match (self.model.encoding, repr) {
            (_, Repr::Unit) => return None,
            (_, Repr::Float) => self.op(Op::FromBits, &[word]),
            (Encoding::Pair, _) => word,
            (Encoding::NanBoxed | Encoding::NanMasked(_), _) => {
                let raised = self.with_int(Op::Shl, word, spare_bits);
                self.with_int(if repr == Repr::Int { Op::Sar } else { Op::Shr }, raised, spare_bits)
            }
            (Encoding::LowBits(bits), Repr::Int) => self.with_int(Op::Sar, word, bits),
            (Encoding::LowBits(bits), Repr::Pointer) => self.with_int(Op::Iand, word, -1 << bits),
        })
    }

    /// The words of a guest value's encoding.
    pub fn words(&mut self, value: Value) -> Words {
        let node = &self.graph[value];
        let Imm::Kind(kind) = node.imm else { return Words::from_slice(&node.args) };
        let KindInfo { tag, repr, .. } = *self.model.info(kind);
        let bits = match node.args.first().copied() {
            Some(payload) if repr == Repr::Float => self.op(Op::BitsOf, &[payload]),
            Some(payload) => payload,
            None => self.graph.int(0),
        };
        match (self.model.encoding, repr) {
            (Encoding::Pair, _) => smallvec![bits, self.graph.int(tag as i64)],
            (_, Repr::Float) => smallvec![bits],
            (Encoding::NanBoxed | Encoding::NanMasked(_), _) => {
                let mask = (1i64 << self.model.encoding.payload_bits()) - 1;
                let payload = self.with_int(Op::Iand, bits, mask);
                smallvec![self.with_int(Op::Ior, payload, self.model.nan_of(kind) as i64)]
            }
            (Encoding::LowBits(tag_bits), _) => {
                let shifted =
                    self.with_int(Op::Shl, bits, if repr == Repr::Int { tag_bits } else { 0 });
                smallvec![self.with_int(Op::Ior, shifted, tag as i64)]
            }
        }
    }

    pub fn tag(&mut self, value: Value) -> Value {
        let words = self.words(value);
        match self.model.encoding {
            Encoding::Pair => words[1],
            Encoding::NanBoxed => self.with_int(Op::Shr, words[0], Encoding::NAN_PAYLOAD_BITS),
            Encoding::LowBits(bits) => self.with_int(Op::Iand, words[0], (1 << bits) - 1),
            Encoding::NanMasked(_) => words[0],
        }
    }

    /// The condition that a value with `tag`, which has one of the `possible` kinds, has a `wanted`
    /// one. It tests for the other kinds if that is cheaper.
    pub fn test_tag(&mut self, tag: Value, possible: KindSet, wanted: KindSet) -> Value {
        let (yes, no) = (possible & wanted, possible - wanted);
        if yes.is_empty() || no.is_empty() {
            return self.graph.bool(no.is_empty());
        }
        if let Encoding::NanMasked(payload_mask) = self.model.encoding {
            return self.test_word(tag, payload_mask, yes, no);
        }
        if yes.single().is_none() && no.single().is_some()
            || self.mask_for(yes, no).is_none() && self.mask_for(no, yes).is_some()
        {
            let other = self.test_members(tag, no, yes);
            return self.op(Op::Not, &[other]);
        }
        self.test_members(tag, yes, no)
    }

    /// Tests for each kind of the smaller set. A kind without a payload has one word, and any other a range of them.
    fn test_word(&mut self, word: Value, payload_mask: u64, yes: KindSet, no: KindSet) -> Value {
        let tests_others = no.iter().count() < yes.iter().count();
        let (shift, mut any) = (payload_mask.count_ones(), self.graph.bool(false));
        for kind in if tests_others { no } else { yes }.iter() {
            let KindInfo { tag, repr, .. } = *self.model.info(kind);
            let this = if repr == Repr::Unit {
                self.with_int(Op::Ieq, word, tag as i64)
            } else if repr == Repr::Float {
                let FloatRange { mask, bound } = self.model.float_range(payload_mask);
                let top = self.with_int(Op::Shr, word, shift);
                let top = self.with_int(Op::Iand, top, (mask >> shift) as i64);
                self.with_int(Op::Ilt, top, (bound >> shift) as i64)
            } else {
                let top = self.with_int(Op::Shr, word, shift);
                self.with_int(Op::Ieq, top, (tag >> shift) as i64)
            };
            any = self.op(Op::Or, &[any, this]);
        }
        if tests_others { self.op(Op::Not, &[any]) } else { any }
    }

    /// A NaN-boxed float has a range of tags; any other kind has one.
    fn has_many_tags(&self, kind: Kind) -> bool {
        self.model.encoding == Encoding::NanBoxed && self.model.info(kind).repr == Repr::Float
    }

    /// A mask and the bits under it that all of `yes` have, and none of `no`.
    fn mask_for(&self, yes: KindSet, no: KindSet) -> Option<(u16, u16)> {
        let tag = |kind| self.model.info(kind).tag as u16;
        let first = tag(yes.iter().next()?);
        let differing =
            |kinds: KindSet| kinds.iter().fold(0, |bits, kind| bits | (tag(kind) ^ first));
        let mask = differing(no) & !differing(yes);
        let separates = no.iter().all(|kind| tag(kind) & mask != first & mask);
        (separates && !(yes | no).iter().any(|kind| self.has_many_tags(kind)))
            .then_some((mask, first & mask))
    }

    fn test_members(&mut self, tag: Value, yes: KindSet, no: KindSet) -> Value {
        if let Some((mask, bits)) = self.mask_for(yes, no).filter(|_| yes.single().is_none()) {
            let masked = self.with_int(Op::Iand, tag, mask);
            return self.with_int(Op::Ieq, masked, bits);
        }
        yes.iter().fold(self.graph.bool(false), |any, kind| {
            let this = match self.has_many_tags(kind) {
                true => self.with_int(Op::Ile, tag, Encoding::NAN_TAG),
                false => self.with_int(Op::Ieq, tag, self.model.info(kind).tag as i64),
            };
            self.op(Op::Or, &[any, this])
        })
    }
}
