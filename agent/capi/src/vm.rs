//! Making a VM: its values, its memory and its callbacks.

use crate::agent::JitdAgent;
use crate::boundary::*;
use crate::exit::{JitdExit, JitdFields};
use crate::terms::*;
use jitd_agent::ir::{Encoding, KindInfo, KindSet, Schema};
use jitd_agent::{Entry, Exit, Function, GuestValue, Host, ObjectMaker, Outcome, Vm};
use std::ffi::c_void;

/// The JIT of one interpreter. One thread uses it and its functions at a time.
pub struct JitdVm(pub Vm);

/// How a value lies in memory.
#[derive(strum::FromRepr)]
#[repr(C)]
pub enum JitdEncoding {
    /// Sixteen bytes: an 8-byte payload, then a tag byte. The rest is never touched.
    JITD_PAIR,
    /// One word. A float is itself; any other kind has a tag above 0xFFF8 in the top 16 bits.
    JITD_NAN_BOXED,
    /// One word with a tag in its low bits. Integers are shifted; pointers are aligned.
    JITD_LOW_BITS,
    /// One word, NaN-boxed in the VM's own way. JitdVmSpec has the mask and the tags.
    JITD_NAN_MASKED,
}

/// One kind of guest value.
#[repr(C)]
pub struct JitdKind {
    pub name: JitdText,
    /// A JitdRepr.
    pub repr: u32,
    /// Unused for JITD_NAN_MASKED.
    pub tag: u16,
}

/// A part of memory. Accesses in different classes never overlap.
#[repr(C)]
pub struct JitdAliasClass {
    pub name: JitdText,
    /// A JitdMutability.
    pub mutability: u32,
}

/// All that a host declares once. Each callback may be NULL, and gets `data` first.
#[repr(C)]
pub struct JitdVmSpec {
    pub size: usize,
    /// A JitdEncoding, and for JITD_LOW_BITS how many there are.
    pub encoding: u32,
    pub tag_bits: u8,
    /// Up to 32, numbered from 0. A bare integer or float is boxed as the first kind that holds one.
    pub kinds: *const JitdKind,
    pub kind_count: usize,
    /// Up to 31, numbered from 1.
    pub classes: *const JitdAliasClass,
    pub class_count: usize,
    /// The set of kinds whose objects a call that can collect may move.
    pub moving_kinds: u32,
    pub data: *mut c_void,
    /// Rebuilds the interpreter's frames, and sets what the unit returns. Returning true lets the code go
    /// on instead, if jitd_exit_can_resume. Without this, jitd_vm_run hands the frames back.
    pub exit: Option<extern "C" fn(data: *mut c_void, exit: &JitdExit, result: &mut u64) -> bool>,
    /// Allocates an object that is still virtual at an exit, without failing or collecting.
    pub allocate_object: Option<
        extern "C" fn(data: *mut c_void, exit: &JitdExit, shape: usize, fields: &JitdFields) -> u64,
    >,
    /// Gives such an object its fields, once all are allocated.
    pub fill_object: Option<
        extern "C" fn(
            data: *mut c_void,
            exit: &JitdExit,
            shape: usize,
            object: u64,
            fields: &JitdFields,
        ),
    >,
    /// Calls to the function can go straight to `entry` from now on, or with zero no longer.
    pub call_entry_changed: Option<extern "C" fn(data: *mut c_void, token: usize, entry: usize)>,
    /// The function's profile and marks have been added to, from saved ones.
    pub profile_inherited: Option<extern "C" fn(data: *mut c_void, token: usize)>,
    /// For JITD_NAN_MASKED: the bits of a payload, which are the lowest 32 to 51.
    pub payload_mask: u64,
    /// Likewise: for each kind, its whole word with a payload of zero. Kinds without a payload may differ under the
    /// mask alone. That of the floats is zero.
    pub tags: *const u64,
    /// The name of a class or a callee that a failed jitd_require_target has expected or met, or NULL. It is copied at once.
    pub name_target: Option<extern "C" fn(data: *mut c_void, address: usize) -> JitdText>,
}

impl Host for JitdVmSpec {
    fn exit(&self, vm: &Vm, exit: &Exit) -> Outcome {
        let (Some(callback), mut result) = (self.exit, 0) else { return ().exit(vm, exit) };
        let resumes = callback(self.data, &JitdExit(exit), &mut result);
        exit.resume().filter(|_| resumes).unwrap_or(Outcome::Leave(result))
    }

    fn name_target(&self, address: usize) -> Option<String> {
        let name = self.name_target?(self.data, address);
        name.bytes().is_some().then(|| name.read())
    }

    fn object_maker(&self) -> Option<&dyn ObjectMaker> {
        self.allocate_object.map(|_| self as _)
    }

    fn call_entry_changed(&self, function: &Function, entry: Option<Entry>) {
        let entry = entry.map_or(0, Entry::address);
        if let Some(callback) = self.call_entry_changed {
            callback(self.data, function.token(), entry);
        }
    }

    fn profile_inherited(&self, _: &Vm, function: &Function) {
        if let Some(callback) = self.profile_inherited {
            callback(self.data, function.token());
        }
    }
}

impl ObjectMaker for JitdVmSpec {
    fn allocate(&self, exit: &Exit, shape: usize, field: &dyn Fn(usize) -> GuestValue) -> u64 {
        self.allocate_object
            .map_or(0, |it| it(self.data, &JitdExit(exit), shape, &JitdFields(field)))
    }

    fn fill(&self, exit: &Exit, shape: usize, object: u64, field: &dyn Fn(usize) -> GuestValue) {
        if let Some(fill) = self.fill_object {
            fill(self.data, &JitdExit(exit), shape, object, &JitdFields(field));
        }
    }
}

fn schema(spec: &JitdVmSpec, kinds: &[JitdKind], classes: &[JitdAliasClass]) -> Result<Schema> {
    let encoding = match JitdEncoding::from_repr(spec.encoding as usize) {
        Some(JitdEncoding::JITD_PAIR) => Encoding::Pair,
        Some(JitdEncoding::JITD_NAN_BOXED) => Encoding::NanBoxed,
        Some(JitdEncoding::JITD_LOW_BITS) => Encoding::LowBits(spec.tag_bits),
        Some(JitdEncoding::JITD_NAN_MASKED) => Encoding::NanMasked(spec.payload_mask),
        None => {
            return Err(format!("{} is no JitdEncoding; pass one of its members", spec.encoding));
        }
    };
    let tags = match encoding {
        // SAFETY: C passes a tag for each kind.
        Encoding::NanMasked(_) => unsafe { array(spec.tags, kinds.len()) }
            .map_err(|_| "JITD_NAN_MASKED needs `tags`, with a word for each kind")?
            .to_vec(),
        _ => kinds.iter().map(|kind| kind.tag.into()).collect(),
    };
    let mut schema = Schema::new(encoding, &[], &[]).moving(KindSet(spec.moving_kinds));
    for (JitdKind { name, repr, .. }, tag) in kinds.iter().zip(tags) {
        let mut kind = KindInfo::new("", tag, JitdRepr::read(*repr)?);
        kind.name = name.read().into();
        schema.values.kinds.push(kind);
    }
    for JitdAliasClass { name, mutability } in classes {
        schema.classes.push((name.read(), JitdMutability::read(*mutability)?));
    }
    jitd_compiler::verify_schema(&schema).map(|()| schema).map_err(|error| error.to_string())
}

/// Fails if the kinds cannot be told apart in the encoding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_vm_new(
    agent: Option<&JitdAgent>,
    spec: *const JitdVmSpec,
) -> Option<Box<JitdVm>> {
    guard(|| {
        // SAFETY: C passes such a struct, with arrays of those lengths.
        let (schema, spec) = unsafe {
            let spec = read_sized(spec)?;
            (
                schema(
                    &spec,
                    array(spec.kinds, spec.kind_count)?,
                    array(spec.classes, spec.class_count)?,
                )?,
                spec,
            )
        };
        Ok(Some(JitdVm(Vm::new(&given(agent, "agent")?.0, schema, spec)).into()))
    })
}

/// Frees its code, of which no frame may be left on any stack, and cancels its compiles.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_free(vm: Option<Box<JitdVm>>) {
    free(vm);
}

/// Takes a value of one word apart.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_decode(vm: Option<&JitdVm>, word: u64) -> JitdGuestValue {
    with(vm, |vm| vm.0.decode(word).into())
}

/// Puts such a value together.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_encode(vm: Option<&JitdVm>, value: JitdGuestValue) -> u64 {
    guard(|| {
        Ok(given(vm, "handle")?
            .0
            .encode(GuestValue { kind: kind(value.kind)?, payload: value.payload }))
    })
}

/// For a host whose frames of compiled code may be copied off their stack. No code is freed from then on.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_note_hidden_stacks(vm: Option<&JitdVm>) {
    with(vm, |vm| vm.0.note_hidden_stacks());
}
