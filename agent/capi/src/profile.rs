//! Profiles: what the interpreter sees at each instruction.

use crate::boundary::*;
use crate::function::JitdFunction;
use crate::terms::kind;
use jitd_agent::ir::Kind;
use jitd_agent::{Distribution, SiteProfile};

/// The profile of one instruction. It lasts as long as its function.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct JitdSite<'a>(pub Option<&'a SiteProfile>);

/// What a site keeps the first four of, with counts.
#[derive(strum::FromRepr)]
#[repr(C)]
pub enum JitdChannel {
    /// Kinds.
    JITD_FIRST_OPERAND,
    JITD_SECOND_OPERAND,
    JITD_RESULT,
    /// Addresses or handles of callees, classes and the like.
    JITD_TARGETS,
    /// Numbers of 32 bits that mean something to the host.
    JITD_FIRST_SHAPE,
    JITD_SECOND_SHAPE,
}

enum Channel<'a> {
    Kinds(&'a Distribution<Kind>),
    Targets(&'a Distribution<usize>),
    Shapes(&'a Distribution<u32>),
}

fn channel_of(site: JitdSite<'_>, channel: u32) -> Result<Channel<'_>> {
    use JitdChannel::*;
    let site = given(site.0, "site")?;
    Ok(
        match JitdChannel::from_repr(channel as usize)
            .ok_or_else(|| format!("{channel} is no JitdChannel"))?
        {
            JITD_FIRST_OPERAND => Channel::Kinds(&site.operands[0]),
            JITD_SECOND_OPERAND => Channel::Kinds(&site.operands[1]),
            JITD_RESULT => Channel::Kinds(&site.result),
            JITD_TARGETS => Channel::Targets(&site.targets),
            JITD_FIRST_SHAPE => Channel::Shapes(&site.shapes[0]),
            JITD_SECOND_SHAPE => Channel::Shapes(&site.shapes[1]),
        },
    )
}

/// What a channel has seen.
#[derive(Default)]
#[repr(C)]
pub struct JitdSeen {
    /// Most frequent first.
    pub items: [u64; 4],
    pub count: u32,
    /// Others are known to come too.
    pub has_others: bool,
}

fn seen_in<T: Copy + PartialEq>(distribution: &Distribution<T>, number: fn(T) -> u64) -> JitdSeen {
    let mut items = [0; 4];
    let count =
        items.iter_mut().zip(distribution.ranked()).map(|(to, it)| *to = number(it)).count();
    JitdSeen { items, count: count as u32, has_others: distribution.has_others() }
}

/// The profile of any instruction, or NULL if there is no such pc.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_site<'a>(
    function: Option<&'a JitdFunction>,
    pc: u32,
) -> JitdSite<'a> {
    with(function, |function| JitdSite(function.0.profile().get(pc as usize)))
}

/// For a host that uses jitd_vm_count: a flag that is set while the function is profiled. It lasts as long
/// as the function. Before each instruction, test it, and call jitd_site_record_run.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_is_profiled(function: Option<&JitdFunction>) -> *const bool {
    with(function, |function| function.0.profiling_flag().as_ptr().cast_const())
}

/// Counts a run of the instruction. One that has never run is left out of the code.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_record_run(site: JitdSite) {
    with(site.0, SiteProfile::record_run);
}

/// How often it has run while it was profiled.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_runs(site: JitdSite) -> u32 {
    with(site.0, SiteProfile::runs)
}

/// Records an item in a JitdChannel.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_record(site: JitdSite, channel: u32, item: u64) {
    guard(|| {
        Ok(match channel_of(site, channel)? {
            Channel::Kinds(kinds) => kinds.record(kind(item.try_into().unwrap_or(u32::MAX))?),
            Channel::Targets(targets) => targets.record(item as usize),
            Channel::Shapes(shapes) => shapes.record(item as u32),
        })
    });
}

/// What has been recorded in a JitdChannel.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_seen(site: JitdSite, channel: u32) -> JitdSeen {
    guard(|| {
        Ok(match channel_of(site, channel)? {
            Channel::Kinds(kinds) => seen_in(kinds, |kind| kind.0.into()),
            Channel::Targets(targets) => seen_in(targets, |target| target as u64),
            Channel::Shapes(shapes) => seen_in(shapes, u64::from),
        })
    })
}

/// Counts the way that a branch went.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_record_branch(site: JitdSite, taken: bool) {
    with(site.0, |site| site.record_branch(taken));
}

/// How often it has gone that way.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_branches(site: JitdSite, taken: bool) -> u32 {
    with(site.0, |site| site.branches(taken))
}

/// Sets bits that mean something to the host.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_record_flags(site: JitdSite, flags: u16) {
    with(site.0, |site| site.record_flags(flags));
}

/// All bits that have been recorded.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_site_flags(site: JitdSite) -> u16 {
    with(site.0, SiteProfile::flags)
}
