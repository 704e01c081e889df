//! Loads and stores. They crowd into a few bytes, which they reach by many forms of address.

use super::Generator;
use super::declarations::{AREA_SIZE, FIXED, HEAP, OTHER, SHARED, area, spare_cell};
use crate::world::memory::SLOT_SIZE;
use jitd_compiler::ir::*;

/// Eight bytes among the words of a class, or one of its slots.
#[derive(Clone, Copy)]
pub(super) struct Place {
    address: Value,
    access: Access,
    is_slot: bool,
    /// Where in memory it is, unless an index moves it on.
    target: i64,
}

fn access(class: AliasClass, key: Option<Symbol>, width: Width, offset: i32) -> Access {
    let access = Access::new(class, width, 0).plus(offset);
    key.map_or(access, |key| access.keyed(key))
}

impl Generator {
    fn place(&mut self, is_slot: bool) -> Place {
        let known = self.recall(|scope| &scope.places).filter(|place| place.is_slot == is_slot);
        if let Some(place) = known.filter(|_| !self.one_in(3)) {
            return place;
        }
        let class = self.any(&[HEAP, HEAP, HEAP, OTHER, FIXED, SHARED, AliasClass::FRAME]);
        let (mut bytes, half) = (area(class, is_slot), self.rng.usize(..2));
        let key = self.rng.bool().then_some(self.declared.keys[half]);
        if key.is_some() || !self.one_in(4) {
            let start = bytes.start + half * AREA_SIZE / 2;
            bytes = start..start + AREA_SIZE / 2;
        }
        let (size, stride) = match is_slot {
            true => (SLOT_SIZE, SLOT_SIZE),
            false => (8, self.any(&[1, 2, 4, 8, 8, 8, 8, 8])),
        };
        // An index of 0 or 1 may be added.
        let is_indexed = self.one_in(3);
        let last = (bytes.len() - size) / stride - usize::from(is_indexed);
        let target = (bytes.start + stride * self.rng.usize(..=last)) as i64;
        let (mut address, at) = self.base(target);
        if is_indexed {
            address = self.indexed(address, stride);
        }
        let access = access(class, key, Width::U64, (target - at) as i32);
        let place = Place { address, access, is_slot, target };
        self.scope.places.push(place);
        place
    }

    /// An address from which a 32-bit offset reaches `target`, and where in memory it points.
    fn base(&mut self, target: i64) -> (Value, i64) {
        let (mut address, mut at) = match self.rng.u8(..4) {
            0 => (self.symbol("memory+256".into()), 256),
            _ => (self.plain(Op::Context, &[]), 0),
        };
        if self.one_in(4) {
            let farthest = [target - i64::from(i32::MIN), target + 8 - i64::from(i32::MAX)];
            let near = self.rng.i64(-200..1200);
            let moved = self.any(&[target, near, near, farthest[0], farthest[1]]);
            (address, at) = (self.with_int(Op::Iadd, address, moved - at), moved);
        }
        match self.rng.u8(..12) {
            0 => (self.plain(Op::Pin, &[address]), at),
            1 => {
                let condition = self.likely();
                (self.guard_value(condition, address), at)
            }
            _ => (address, at),
        }
    }

    fn indexed(&mut self, address: Value, stride: usize) -> Value {
        let any = self.int();
        let index = self.with_int(Op::Iand, any, 1);
        let scaled = match self.rng.bool() {
            true => self.with_int(Op::Imul, index, stride as i64),
            false => self.with_int(Op::Shl, index, stride.trailing_zeros().into()),
        };
        let mut operands = [address, scaled];
        self.rng.shuffle(&mut operands);
        self.plain(Op::Iadd, &operands)
    }

    fn access(&mut self, place: Place, ty: Type) -> Access {
        let narrow = self.any(&[Width::U8, Width::U16, Width::U32]);
        let width = if ty == Type::Int && self.one_in(3) { narrow } else { Width::U64 };
        let Access { class, key, offset, .. } = place.access;
        access(class, key.filter(|_| !self.one_in(8)), width, offset)
    }

    /// The result is not offered, so it can have just one use.
    pub(super) fn load_of(&mut self, ty: Type) -> Value {
        let place = self.place(ty.is_guest());
        self.load_from(place, ty)
    }

    fn load_from(&mut self, place: Place, mut ty: Type) -> Value {
        if ty.is_guest() && place.access.class == FIXED {
            ty = Type::Guest(self.declared.fixed_kinds);
        }
        let access = self.access(place, ty);
        self.add(Op::Load, ty, Imm::Access(access), &[place.address])
    }

    fn storable_type(&mut self) -> Type {
        self.any(&[Type::Int, Type::Int, Type::Float, Type::Guest(self.model().all())])
    }

    pub(super) fn load(&mut self) {
        let ty = self.storable_type();
        let loaded = self.load_of(ty);
        self.offer(loaded);
    }

    pub(super) fn store(&mut self) {
        let ty = self.storable_type();
        let (value, place) = (self.value(ty), self.place(ty.is_guest()));
        self.store_to(place, value);
    }

    /// Stores the value somewhere, so that a wrong one is seen.
    pub(super) fn show(&mut self, value: Value) {
        let place = self.place(false);
        self.store_to(place, value);
    }

    /// The back end does this in one instruction, if nothing else needs the numbers.
    pub(super) fn update_in_place(&mut self) {
        let place = self.place(false);
        let mut operands = [self.load_from(place, Type::Int), self.int()];
        self.rng.shuffle(&mut operands);
        let op = self.any(&[Op::Iadd, Op::Isub, Op::Iand, Op::Ior, Op::Ixor]);
        let updated = self.plain(op, &operands);
        self.store_to(place, updated);
    }

    pub(super) fn change_count(&mut self) {
        let Place { address, access: Access { class, key, offset, .. }, .. } = self.place(false);
        if class == AliasClass::FRAME {
            let op = self.any(&[Op::CountUp, Op::CountDown]);
            self.add(
                op,
                Type::Void,
                Imm::Access(access(class, key, Width::U32, offset)),
                &[address],
            );
        }
    }

    fn store_to(&mut self, place: Place, value: Value) {
        let access = self.access(place, self.ty(value));
        if access.class != FIXED {
            self.add(Op::Store, Type::Void, Imm::Access(access), &[place.address, value]);
            self.scope.resumable.take_if(|_| access.class != AliasClass::FRAME);
        }
    }

    /// Loads a place before and after a construct that may write it, and stores the second result.
    /// Chance alone would rarely line up all that a wrongly forwarded load needs.
    pub(super) fn reload(&mut self) {
        let ty = self.storable_type();
        let place = self.place(ty.is_guest());
        if self.rng.bool() {
            let before = self.load_from(place, ty);
            self.offer(before);
        } else {
            let value = self.value(ty);
            self.store_to(place, value);
        }
        let outer = self.watched.replace((place, ty));
        self.any(&[Generator::if_else, Generator::counted_loop, Generator::breakable])(self);
        self.watched = outer;
        self.show_content(place, ty);
    }

    fn show_content(&mut self, place: Place, ty: Type) {
        let (content, elsewhere) = (self.load_from(place, ty), self.place(ty.is_guest()));
        self.store_to(elsewhere, content);
        self.offer(content);
    }

    /// Now and then reads the place that a reload watches, or writes it by another address.
    pub(super) fn disturb_watched(&mut self) {
        let Some((place, ty)) = self.watched else { return };
        match self.rng.u8(..8) {
            0 | 1 => {
                let (value, (address, at)) = (self.value(ty), self.base(place.target));
                let key = self.key_of(place.target as usize).filter(|_| self.rng.bool());
                let Access { class, width, .. } = place.access;
                let access = access(class, key, width, (place.target - at) as i32);
                self.store_to(Place { address, access, ..place }, value);
            }
            2 => self.call(),
            3 => self.show_content(place, ty),
            _ => {}
        }
    }

    /// None for a word that lies across two halves of an area.
    fn key_of(&self, offset: usize) -> Option<Symbol> {
        let half = |offset| offset % AREA_SIZE / (AREA_SIZE / 2);
        (half(offset) == half(offset + 7)).then_some(self.declared.keys[half(offset)])
    }

    /// Gives a new place its first value. In a loop, the place would be new only once.
    pub(super) fn initialize(&mut self) {
        let guest = Type::Guest(self.declared.fixed_kinds);
        let (ty, class) = (self.any(&[Type::Int, Type::Float, guest]), self.any(&[HEAP, FIXED]));
        let cell = spare_cell(self.initialized, ty.is_guest());
        let Some(target) = cell.map(|it| it as i64).filter(|_| self.loops.is_empty()) else {
            return;
        };
        self.initialized += 1;
        let (value, (address, at)) = (self.value(ty), self.base(target));
        let access = Access::new(class, Width::U64, 0).plus((target - at) as i32);
        self.add(Op::Initialize, Type::Void, Imm::Access(access), &[address, value]);
        self.scope.places.push(Place { address, access, is_slot: ty.is_guest(), target });
    }

    /// Loads the words of a slot one by one, and makes a value of them.
    pub(super) fn pack(&mut self) {
        let Place { address, access, .. } = self.place(true);
        let mut words = vec![self.add(Op::Load, Type::Int, Imm::Access(access), &[address])];
        if self.model().encoding == Encoding::Pair {
            let tag = self::access(access.class, access.key, Width::U8, access.offset + 8);
            words.push(self.add(Op::Load, Type::Int, Imm::Access(tag), &[address]));
        }
        let packed = self.add(Op::Pack, Type::Guest(self.model().all()), Imm::None, &words);
        self.offer(packed);
    }

    /// Keeps more values alive than there are registers, across whatever comes between.
    pub(super) fn raise_pressure(&mut self) {
        let (ty, count) = (self.any(&[Type::Int, Type::Float]), self.rng.usize(8..20));
        let (context, op) = (self.plain(Op::Context, &[]), [Op::Isub, Op::Fsub]);
        let load = |index| {
            // Volatile, so that no two are merged.
            let access = Access::new(SHARED, Width::U64, area(SHARED, false).start + index % 8 * 8);
            let value = self.add(Op::Load, ty, Imm::Access(access), &[context]);
            self.offer(value);
            value
        };
        let held: Vec<Value> = (0..count).map(load).collect();
        self.statements(4);
        let (first, op) = (self.value(ty), op[usize::from(ty == Type::Float)]);
        let sum = held.into_iter().fold(first, |sum, value| self.plain(op, &[sum, value]));
        self.offer(sum);
    }
}
