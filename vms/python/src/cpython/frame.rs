//! The interpreter's frames, and the thread that they are on.

use super::handles::{Class, Code, Dict, Frame, Object, PyFunction};
use super::memory::{fields, read, write};
use super::runtime;
use crate::abi::{self, ABSENT, BORROWED, INT_MARK, WORD};

#[derive(Clone, Copy)]
pub struct Thread(usize);

/// # Safety
///
/// `bits` is a stack reference that is in use.
unsafe fn object_of(bits: usize) -> Option<Object> {
    // SAFETY: the caller's promise.
    (bits & INT_MARK != INT_MARK).then(|| unsafe { Object::at(bits & !BORROWED) })?
}

impl Object {
    pub fn code_of_generator(self) -> Option<Code> {
        let frame =
            self.0.checked_add(abi::GENERATOR_FRAME).filter(|_| self.class() == Class::generator());
        frame.map(|it| Frame(it).code())
    }
}

impl Frame {
    pub fn address(self) -> usize {
        self.0.get()
    }

    /// The offset of a local, or past those, of a place on the stack.
    pub const fn place(index: u32) -> usize {
        abi::FRAME_LOCALS + WORD * index as usize
    }

    fields! {
        previous: Option<Frame> = FRAME_PREVIOUS;
        pub frame_object: Option<Object> = FRAME_OBJECT;
        namespace: Option<Object> = FRAME_NAMESPACE;
        globals: Object = FRAME_GLOBALS;
        builtins: Object = FRAME_BUILTINS;
        position: usize = FRAME_INSTRUCTION;
        stack_pointer: usize = FRAME_STACK_POINTER;
    }

    fn reference(self, offset: usize) -> Option<Object> {
        // SAFETY: the callers name stack references that are in use.
        unsafe { object_of(read(self.address(), offset)) }
    }

    pub fn code(self) -> Code {
        self.reference(abi::FRAME_CODE).and_then(Object::as_code).expect("a guest frame has code")
    }

    /// The offset of the instruction that it is at.
    pub fn offset(self) -> u32 {
        (self.position().wrapping_sub(self.code().address_of_unit(0)) / 2) as u32
    }

    pub fn caller(self) -> Option<Frame> {
        runtime::jitd_guest_frame(self.previous())
    }

    pub fn namespaces(self) -> Option<[Dict; 2]> {
        Some([self.globals().as_dict()?, self.builtins().as_dict()?])
    }

    pub fn has_globals_for_locals(self) -> bool {
        self.namespace() == Some(self.globals())
    }

    /// None for a borrowed reference.
    fn owned(self, offset: usize) -> Option<Object> {
        // SAFETY: the callers name stack references that are in use.
        unsafe { Object::at(read(self.address(), offset)) }
    }

    pub fn owned_local(self, index: u32) -> Option<Object> {
        (index < self.code().locals()).then(|| self.owned(Frame::place(index)))?
    }

    pub fn owned_on_stack(self, below: u32) -> Option<Object> {
        self.owned(self.stack_offset(below)?)
    }

    /// What the interpreter has so many places below the top of the stack.
    pub fn peek(self, below: u32) -> Option<Object> {
        self.reference(self.stack_offset(below)?)
    }

    fn stack_offset(self, below: u32) -> Option<usize> {
        let offset =
            (self.stack_pointer() - self.address()).checked_sub(WORD * (1 + below as usize))?;
        (offset >= Frame::place(self.code().locals())).then_some(offset)
    }
}

/// These complete the frames that compiled code has left half written.
impl Frame {
    fn set(self, offset: usize, word: usize) {
        // SAFETY: the callers name words within the frame.
        unsafe { write(self.address(), offset, word) }
    }

    /// # Safety
    ///
    /// The frame has room for that code.
    pub unsafe fn write_header(self, code: Code, function: PyFunction, previous: Frame) {
        self.set(abi::FRAME_CODE, code.address() | BORROWED);
        self.set(abi::FRAME_FUNCTION, function.address() | BORROWED);
        self.set(abi::FRAME_PREVIOUS, previous.address());
        self.set(abi::FRAME_GLOBALS, function.globals().map_or(0, Object::address));
        self.set(abi::FRAME_BUILTINS, function.builtins().map_or(0, Object::address));
        for offset in [abi::FRAME_NAMESPACE, abi::FRAME_OBJECT, abi::FRAME_RETURN_OFFSET] {
            self.set(offset, 0);
        }
    }

    /// Stores a value of compiled code as a borrowed reference. Zero, a failed call's result, becomes NULL.
    ///
    /// # Safety
    ///
    /// The frame has that place, and an object is alive.
    pub unsafe fn borrow_at(self, index: u32, value: usize) {
        self.set(Frame::place(index), if value == 0 { ABSENT } else { value | BORROWED });
    }

    /// Makes a borrowed reference an owned one.
    ///
    /// # Safety
    ///
    /// The offset is that of a stack reference in use.
    pub unsafe fn own_at(self, offset: usize) {
        // SAFETY: the caller's promise.
        let bits: usize = unsafe { read(self.address(), offset) };
        if let Some(object) =
            self.reference(offset).filter(|it| bits & BORROWED != 0 && !it.is_immortal())
        {
            self.set(offset, object.leak().address());
        }
    }

    /// # Safety
    ///
    /// The places below `top` are in use.
    pub unsafe fn set_top(self, top: u32) {
        self.set(abi::FRAME_STACK_POINTER, self.address() + Frame::place(top));
    }

    /// # Safety
    ///
    /// The stack fits the instruction at `offset`.
    pub unsafe fn set_position(self, offset: u32, return_offset: u16) {
        self.set(abi::FRAME_INSTRUCTION, self.code().address_of_unit(offset));
        // SAFETY: the field has this width.
        unsafe { write(self.address(), abi::FRAME_RETURN_OFFSET, return_offset) }
    }
}

impl Thread {
    /// The one that holds the GIL.
    pub fn current() -> Thread {
        // SAFETY: the GIL is held.
        Thread(unsafe { pyo3::ffi::PyThreadState_Get() } as usize)
    }

    fn address(self) -> usize {
        self.0
    }

    fields! {
        innermost: Option<Frame> = THREAD_FRAME;
        pub exception: Option<Object> = THREAD_EXCEPTION;
        recursion_left: i32 = THREAD_RECURSION;
        next_frame: Frame = THREAD_DATA_TOP;
        data_top: usize = THREAD_DATA_TOP;
        data_limit: usize = THREAD_DATA_LIMIT;
    }

    /// Makes a unit's own frame the current one. Those that it has published to samplers lie in the free part
    /// of the data stack.
    pub fn unlink_inlined_frames(self) {
        let is_inlined =
            |frame: &Frame| (self.data_top()..self.data_limit()).contains(&frame.address());
        while let Some(frame) = self.innermost().filter(is_inlined) {
            // SAFETY: it is the field's type, and a published frame has its header.
            unsafe { write(self.0, abi::THREAD_FRAME, frame.previous()) };
        }
    }

    /// The innermost frame that has begun to run guest code.
    pub fn frame(self) -> Option<Frame> {
        runtime::jitd_guest_frame(self.innermost())
    }

    /// Innermost first.
    pub fn frames(self) -> impl Iterator<Item = Frame> {
        std::iter::successors(self.frame(), |frame| frame.caller())
    }

    /// Makes the next words of the data stack the current frame, as they are.
    ///
    /// # Safety
    ///
    /// There is room, and the frame is complete before the interpreter sees it.
    pub unsafe fn push_frame(self, code: Code) -> Frame {
        let frame = self.next_frame();
        let end = frame.address() + WORD * code.frame_size() as usize;
        // SAFETY: these are the fields' types.
        unsafe {
            write(self.0, abi::THREAD_DATA_TOP, end);
            write(self.0, abi::THREAD_FRAME, frame);
            write(self.0, abi::THREAD_RECURSION, self.recursion_left() - 1);
        }
        frame
    }
}
