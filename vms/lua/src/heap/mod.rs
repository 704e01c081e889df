//! Safe handles to Lua's objects.
//!
//! A handle is made from a live object inside a hook, and is used only until the hook returns or
//! lets the collector run. That is what makes its accessors sound.

pub mod thread;

use crate::abi::{self, Event, TValue};
use crate::bytecode::{Instruction, register};
use crate::schema::*;
use jitd_agent::ir::{Kind, Pc, Slot};
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::NonNull;

macro_rules! handles {
    ($($name:ident($raw:ident)),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(NonNull<abi::$raw>);

        impl $name {
            fn wrap(pointer: *mut abi::$raw) -> Option<$name> {
                NonNull::new(pointer).map($name)
            }

            fn raw(&self) -> &abi::$raw {
                // SAFETY: the object is alive, as the module's rule says.
                unsafe { self.0.as_ref() }
            }
        }

        impl From<$name> for Object {
            fn from(handle: $name) -> Object {
                Object(handle.0.cast())
            }
        }
    )*};
}

handles!(Table(Table), Str(TString), Closure(LClosure), Proto(Proto), Upvalue(UpVal));

/// # Safety
///
/// If `count` is positive, `first` points to so many items, which outlive the result.
unsafe fn items<'a, T>(first: *const T, count: i32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count > 0 { unsafe { std::slice::from_raw_parts(first, count as usize) } } else { &[] }
}

/// Any collectable object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Object(NonNull<abi::Header>);

impl Object {
    /// # Safety
    ///
    /// An object that has not been freed is at `address`.
    pub unsafe fn at(address: usize) -> Option<Object> {
        NonNull::new(address as *mut abi::Header).map(Object)
    }

    fn raw(&self) -> &abi::Header {
        // SAFETY: the object is alive, as the module's rule says.
        unsafe { self.0.as_ref() }
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn marks(self) -> u8 {
        self.raw().marked
    }

    pub fn mark_known(self) {
        // SAFETY: the object is alive, and the collector leaves this bit alone.
        unsafe { (*self.0.as_ptr()).marked |= abi::KNOWN };
    }

    pub fn as_proto(self) -> Option<Proto> {
        (self.raw().tt == abi::PROTO_TYPE).then(|| Proto(self.0.cast()))
    }

    /// Nil for an object that no value can name.
    pub fn as_value(self) -> Value {
        Value {
            kind: kind_of(self.raw().tt | abi::COLLECTABLE_BIT),
            payload: self.address() as u64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    kind: Kind,
    payload: u64,
}

impl Value {
    pub const NIL: Value = Value { kind: NIL, payload: 0 };

    /// # Safety
    ///
    /// If the value is collectable, its object is alive.
    pub unsafe fn new(TValue { payload, tag }: TValue) -> Value {
        let kind = kind_of(tag);
        Value { kind, payload: if (FALSY | TRUE).contains(kind) { 0 } else { payload } }
    }

    pub fn integer(number: i64) -> Value {
        Value { kind: INTEGER, payload: number as u64 }
    }

    pub fn c_function(address: usize) -> Value {
        Value { kind: C_FUNCTION, payload: address as u64 }
    }

    pub fn kind(self) -> Kind {
        self.kind
    }

    pub fn payload(self) -> u64 {
        self.payload
    }

    fn pointer<T>(self, kind: Kind) -> *mut T {
        if self.kind == kind { self.payload as *mut T } else { std::ptr::null_mut() }
    }

    pub fn as_object(self) -> Option<Object> {
        NonNull::new(self.payload as *mut _).filter(|_| COLLECTABLE.contains(self.kind)).map(Object)
    }

    pub fn as_table(self) -> Option<Table> {
        Table::wrap(self.pointer(TABLE))
    }

    pub fn as_short_string(self) -> Option<Str> {
        Str::wrap(self.pointer(STRING))
    }

    pub fn as_closure(self) -> Option<Closure> {
        Closure::wrap(self.pointer(FUNCTION))
    }
}

impl Str {
    pub fn address(self) -> usize {
        Object::from(self).address()
    }

    pub fn hash(self) -> u32 {
        self.raw().hash
    }

    pub fn bytes(&self) -> &[u8] {
        let length =
            if self.raw().shrlen == 0xFF { self.raw().lnglen } else { self.raw().shrlen.into() };
        // SAFETY: a string's bytes follow its header.
        unsafe {
            std::slice::from_raw_parts((&raw const (*self.0.as_ptr()).contents).cast(), length)
        }
    }

    pub fn to_text(self) -> String {
        String::from_utf8_lossy(self.bytes()).into()
    }
}

impl Table {
    pub fn address(self) -> usize {
        Object::from(self).address()
    }

    pub fn metatable(self) -> Option<Table> {
        Table::wrap(self.raw().metatable)
    }

    pub fn is_watched(self) -> bool {
        self.raw().flags & abi::WATCHED != 0
    }

    pub fn mark_watched(self) {
        // SAFETY: the table is alive, and Lua leaves this bit alone.
        unsafe { (*self.0.as_ptr()).flags |= abi::WATCHED };
    }

    pub fn log_node_count(self) -> u8 {
        self.raw().lsizenode
    }

    fn nodes(&self) -> &[abi::Node] {
        // SAFETY: a table always has this many nodes, if only the shared dummy.
        unsafe { items(self.raw().node, 1 << self.raw().lsizenode) }
    }

    /// The indices of the nodes that a search for `key` may visit.
    pub fn chain(&self, key: Str) -> impl Iterator<Item = usize> {
        let nodes = self.nodes();
        std::iter::successors(Some(key.hash() as usize & (nodes.len() - 1)), |&index| {
            (nodes[index].next != 0).then(|| index.wrapping_add_signed(nodes[index].next as isize))
        })
    }

    /// The index of the node that has `key`, though maybe with no value.
    pub fn find(self, key: Str) -> Option<usize> {
        let has_key =
            |node: &abi::Node| node.key_tag == tag_of(STRING) && node.key == key.address() as u64;
        self.chain(key).find(|&index| has_key(&self.nodes()[index]))
    }

    pub fn node_value(self, index: usize) -> Value {
        let abi::Node { payload, tag, .. } = self.nodes()[index];
        // SAFETY: what a live table holds is alive.
        unsafe { Value::new(TValue { payload, tag }) }
    }

    pub fn field(self, key: Str) -> Value {
        self.find(key).map_or(Value::NIL, |index| self.node_value(index))
    }

    /// The element at `index`, if that is within `alimit`.
    pub fn element(self, index: i64) -> Option<Value> {
        let offset = (index as u64).wrapping_sub(1);
        // SAFETY: the array has at least `alimit` elements, and what it holds is alive.
        (offset < self.raw().alimit.into())
            .then(|| unsafe { Value::new(*self.raw().array.add(offset as usize)) })
    }
}

impl Closure {
    pub fn proto(self) -> Proto {
        Proto::wrap(self.raw().p).expect("a closure that Lua code can see has a prototype")
    }

    pub fn upvalue(self, index: u32) -> Option<Upvalue> {
        // SAFETY: a closure's upvalues follow its header.
        let upvalues = unsafe {
            items((&raw const (*self.0.as_ptr()).upvals).cast(), self.raw().nupvalues.into())
        };
        Upvalue::wrap(*upvalues.get(index as usize)?)
    }
}

impl Upvalue {
    pub fn address(self) -> usize {
        Object::from(self).address()
    }

    pub fn value(self) -> Value {
        // SAFETY: a live upvalue points to a live value.
        unsafe { Value::new(*self.raw().v) }
    }

    /// The stack slot that it points to, unless it is closed.
    pub fn open_slot(self) -> Option<*mut TValue> {
        Some(self.raw().v).filter(|&place| !std::ptr::eq(place, &self.raw().closed))
    }

    pub fn watch(self) -> u8 {
        self.raw().watch
    }

    pub fn set_watch(self, watch: u8) {
        // SAFETY: the upvalue is alive, and this field is the JIT's.
        unsafe { (*self.0.as_ptr()).watch = watch };
    }
}

impl Proto {
    pub fn address(self) -> usize {
        Object::from(self).address()
    }

    pub fn code(&self) -> &[u32] {
        // SAFETY: the prototype owns an array of this size.
        unsafe { items(self.raw().code, self.raw().sizecode) }
    }

    pub fn instruction(self, pc: Pc) -> Instruction {
        Instruction::at(self.code(), pc)
    }

    pub fn constant(self, index: u32) -> Value {
        // SAFETY: the prototype owns an array of this size, and keeps its constants alive.
        unsafe { Value::new(items(self.raw().k, self.raw().sizek)[index as usize]) }
    }

    pub fn constants(self) -> impl Iterator<Item = Value> {
        (0..self.raw().sizek as u32).map(move |index| self.constant(index))
    }

    pub fn child(self, index: u32) -> Proto {
        // SAFETY: the prototype owns an array of this size.
        let children = unsafe { items(self.raw().p, self.raw().sizep) };
        Proto::wrap(children[index as usize]).expect("a loaded prototype is complete")
    }

    pub fn upvalue_sources(&self) -> &[abi::Upvaldesc] {
        // SAFETY: the prototype owns an array of this size.
        unsafe { items(self.raw().upvalues, self.raw().sizeupvalues) }
    }

    pub fn children(self) -> impl Iterator<Item = Proto> {
        (0..self.raw().sizep as u32).map(move |index| self.child(index))
    }

    /// The registers of its parent that a new closure captures.
    pub fn captured_registers(&self) -> impl Iterator<Item = Slot> {
        self.upvalue_sources()
            .iter()
            .filter(|upvalue| upvalue.instack != 0)
            .map(|upvalue| register(upvalue.idx.into()))
    }

    pub fn local_scopes(&self) -> impl Iterator<Item = Range<Pc>> {
        // SAFETY: the prototype owns an array of this size.
        let locals = unsafe { items(self.raw().locvars, self.raw().sizelocvars) };
        locals.iter().map(|local| local.startpc as Pc..local.endpc as Pc)
    }

    /// Whether it was dumped without its debug information.
    pub fn is_stripped(self) -> bool {
        self.raw().sizelineinfo == 0
    }

    pub fn parameter_count(self) -> u32 {
        self.raw().numparams.into()
    }

    pub fn is_vararg(self) -> bool {
        self.raw().is_vararg != 0
    }

    /// The slot after its last register.
    pub fn end_slot(self) -> Slot {
        register(self.raw().maxstacksize.into())
    }

    pub fn first_line(self) -> u32 {
        self.raw().linedefined as u32
    }

    /// Zero if the function was stripped.
    pub fn lines(self) -> Vec<u32> {
        // SAFETY: each pc is within the code.
        let line = |pc| unsafe { abi::luaG_getfuncline(self.0.as_ptr(), pc) }.max(0) as u32;
        (0..self.raw().sizecode).map(line).collect()
    }

    /// A file's whole name, or what Lua's messages call any other chunk.
    pub fn source_name(self) -> String {
        let Some(source) = Str::wrap(self.raw().source) else { return "?".into() };
        if let Some(file) = source.bytes().strip_prefix(b"@") {
            return String::from_utf8_lossy(file).into();
        }
        let mut name = [0; abi::CHUNK_ID_SIZE];
        // SAFETY: the buffer has the size that luaO_chunkid fills, and is terminated by it.
        unsafe {
            abi::luaO_chunkid(name.as_mut_ptr(), source.bytes().as_ptr(), source.bytes().len());
            CStr::from_ptr(name.as_ptr()).to_string_lossy().into()
        }
    }

    /// What reports call the function: as its definition does, or else as its caller did.
    pub fn title(self, name: impl FnOnce() -> Option<String>) -> String {
        let own = Str::wrap(self.raw().jitname).map(|name| name.to_text().to_string());
        let name =
            if self.first_line() == 0 { Some("main chunk".into()) } else { own.or_else(name) };
        name.unwrap_or_else(|| "function".into())
    }

    pub fn has_one_closure(self) -> bool {
        self.raw().nclosures <= 1
    }

    pub fn jit_data(self) -> *mut c_void {
        self.raw().jitdata
    }

    fn update(self, change: impl FnOnce(&mut abi::Proto)) {
        // SAFETY: the prototype is alive, and no reference to it outlives an accessor.
        change(unsafe { &mut *self.0.as_ptr() });
    }

    pub fn set_jit_data(self, data: *mut c_void) {
        self.update(|raw| raw.jitdata = data);
    }

    pub fn set_entry(self, address: usize) {
        self.update(|raw| raw.jitentry = address);
    }

    pub fn set_many_closures(self) {
        self.update(|raw| raw.nclosures = 2);
    }

    /// Has the interpreter keep so many calls and back edges to itself.
    pub fn rest(self, ticks: u32) {
        self.update(|raw| raw.jitcount = ticks.try_into().unwrap_or(i32::MAX));
    }

    /// Has the interpreter report the function's calls and back edges from now on.
    pub fn set_warm(self) {
        self.update(|raw| {
            let (count, later) =
                (std::mem::take(&mut raw.jitcount), std::mem::take(&mut raw.jitlater));
            raw.jitowed = raw.jitowed.max(count.saturating_add(later));
        });
    }

    /// How far from warm the function is, if it has only ticked to look for a saved profile.
    pub fn later_ticks(self) -> u32 {
        self.raw().jitlater as u32
    }

    pub fn rest_of_later(self, most: u32) {
        let ticks = self.later_ticks().min(most);
        self.update(|raw| raw.jitlater -= ticks as i32);
        self.rest(ticks - 1);
    }

    /// How far from warm the function was when it was made so.
    pub fn owed_ticks(self) -> u32 {
        self.raw().jitowed as u32
    }
}

/// What the threads of a Lua state share.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Global(NonNull<abi::GlobalState>);

impl Global {
    /// # Safety
    ///
    /// The state is complete, and outlives the handle.
    pub unsafe fn new(raw: NonNull<abi::GlobalState>) -> Global {
        Global(raw)
    }

    pub fn raw(&self) -> &abi::GlobalState {
        // SAFETY: the state outlives the handle.
        unsafe { self.0.as_ref() }
    }

    /// For the functions that are loaded from now on. None keeps them cold for as long as can be.
    /// Whether code keeps the budget of a count hook. Once it has to, it always does.
    pub fn is_metered(self) -> bool {
        self.raw().jitmeters != 0
    }

    pub fn set_cold_counts(self, count: Option<u32>, later: u32) {
        let count = count.and_then(|count| count.try_into().ok()).unwrap_or(i32::MAX);
        // SAFETY: the state outlives the handle, and these fields are the JIT's.
        unsafe {
            ((*self.0.as_ptr()).jitcold, (*self.0.as_ptr()).jitlater) = (count, later as i32)
        };
    }

    pub fn event_name(self, event: Event) -> Str {
        self.name_of_event(event as usize)
    }

    /// For any of Lua's events, by its number.
    pub fn name_of_event(self, event: usize) -> Str {
        Str::wrap(self.raw().tmname[event]).expect("a complete state has its names")
    }

    pub fn type_name(self, basic_type: u8) -> Str {
        Str::wrap(self.raw().jitnames[usize::from(basic_type)]).expect("a state has its names")
    }

    pub fn name(self, name: abi::Name) -> Str {
        self.type_name(name as u8)
    }

    /// In the order of the bits that cache their absence.
    pub fn cached_events(self) -> Vec<Str> {
        self.raw().tmname[..=Event::Eq as usize].iter().filter_map(|&it| Str::wrap(it)).collect()
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// Whether compiled code can allocate without fail.
    pub fn reserve_memory(self) -> bool {
        // SAFETY: the state is alive, and this neither raises an error nor collects.
        unsafe { abi::luaJ_reserve(self) != 0 }
    }

    pub fn metamethod(self, table: Table, event: Event) -> Value {
        table.metatable().map_or(Value::NIL, |metatable| metatable.field(self.event_name(event)))
    }

    /// The metatable that all values of a type share, and the address that holds it.
    pub fn metatable_of_type(self, lua_type: usize) -> (Option<Table>, usize) {
        let place = &self.raw().mt[lua_type];
        (Table::wrap(*place), std::ptr::from_ref(place) as usize)
    }

    /// Whether the object only waits to be swept. What it refers to may be gone already.
    pub fn is_dead(self, object: Object) -> bool {
        object.marks() & (self.raw().currentwhite ^ abi::WHITE_BITS) & abi::WHITE_BITS != 0
    }
}
