//! Guest values: boxing, unboxing and choosing kinds.

use super::Generator;
use crate::world::encoding::{fitted, pointer_mask, spare_int_bits};
use jitd_compiler::ir::*;

impl Generator {
    /// Picks one of `kinds`, which is not empty.
    pub(super) fn kind_among(&mut self, kinds: KindSet) -> Kind {
        if kinds.contains(self.declared.usual_kind) && !self.one_in(4) {
            return self.declared.usual_kind;
        }
        self.any(&kinds.iter().collect::<Vec<_>>())
    }

    /// One kind, or any set that is not empty.
    pub(super) fn some_kinds(&mut self) -> KindSet {
        let all = self.model().all();
        let (first, is_alone) = (self.kind_among(all), self.rng.bool());
        all.iter().filter(|&kind| kind == first || !is_alone && self.rng.bool()).collect()
    }

    pub(super) fn guest(&mut self) -> Value {
        self.guest_within(self.model().all())
    }

    pub(super) fn guest_within(&mut self, kinds: KindSet) -> Value {
        let value = match self.recall(|scope| &scope.guests) {
            Some(known) if self.ty(known).kinds().is_within(kinds) && !self.one_in(4) => {
                return known;
            }
            _ if kinds == self.model().all() && self.rng.bool() => self.load_of(Type::Guest(kinds)),
            _ => {
                let kind = self.kind_among(kinds);
                self.boxed(kind)
            }
        };
        self.offer(value);
        value
    }

    pub(super) fn new_box(&mut self) {
        let kind = self.kind_among(self.model().all());
        let value = self.boxed(kind);
        self.offer(value);
    }

    fn boxed(&mut self, kind: Kind) -> Value {
        let payload = self.payload(kind);
        self.add(Op::Box, Type::Guest(kind.into()), Imm::Kind(kind), payload.as_slice())
    }

    /// A payload that fits the encoding.
    fn payload(&mut self, kind: Kind) -> Option<Value> {
        let repr = self.model().info(kind).repr;
        if repr == Repr::Unit {
            return None;
        }
        if self.one_in(5) {
            let bits = self.bits(repr == Repr::Float);
            let bits = fitted(self.model(), kind, bits).payload;
            return Some(match repr {
                Repr::Float => self.unit.graph.float(f64::from_bits(bits)),
                _ if self.one_in(4) => self.symbol((bits as i64).to_string()),
                _ => self.unit.graph.int(bits as i64),
            });
        }
        let any = self.value(repr.unboxed());
        Some(match repr {
            // If only states need the box, the exits do the addition.
            Repr::Int if self.model().encoding == Encoding::Pair && self.one_in(3) => {
                let addend = self.bits(false) as i64;
                self.with_int(Op::Iadd, any, addend)
            }
            _ if self.model().encoding == Encoding::Pair => any,
            Repr::Float => {
                let operands =
                    [self.plain(Op::Feq, &[any, any]), any, self.unit.graph.float(-f64::NAN)];
                self.add(Op::Select, Type::Float, Imm::None, &operands)
            }
            Repr::Pointer => self.with_int(Op::Iand, any, pointer_mask(self.model()) as i64),
            _ => self.with_int(Op::Sar, any, spare_int_bits(self.model()).into()),
        })
    }

    pub(super) fn unbox(&mut self) {
        let value = self.guest();
        self.offer_payload(value);
    }

    /// Unboxes the value, if its type allows.
    pub(super) fn offer_payload(&mut self, value: Value) {
        if let Some(ty @ (Type::Int | Type::Float)) =
            self.model().payload_type(self.ty(value).kinds())
        {
            let payload = self.add(Op::Unbox, ty, Imm::None, &[value]);
            self.offer(payload);
        }
    }

    /// States what a branch has proved.
    pub(super) fn narrow(&mut self, value: Value, kinds: KindSet) {
        let ty = Type::Guest(self.ty(value).kinds() & kinds);
        let narrowed = self.add(Op::Narrow, ty, Imm::Kinds(kinds), &[value]);
        self.offer(narrowed);
        self.offer_payload(narrowed);
    }
}
