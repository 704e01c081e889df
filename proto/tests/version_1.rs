//! The bytes of version 1, which every later build must read and write alike. Never edit `v1/`.

use jitd_proto::counters::{Counter, Gauge, Snapshot, Timing};
use jitd_proto::message::*;
use jitd_proto::page::{Page, PageView};
use jitd_proto::{Decoder, Message};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use std::os::fd::OwnedFd;
use std::time::Duration;

const PAGE: &[u8] = include_bytes!("v1/page.bin");
const HELLO: Message = Message::Hello(Hello { oldest: 1, newest: 1 });

fn reports() -> [Message; 2] {
    let place = Place::new("aire", "formes/é.lua", 300);
    let function = FunctionReport {
        place: place.clone(),
        compiles: 3,
        compile_failures: 1,
        deopts: 70_000,
        invalidations: 2,
        code_bytes: 4096,
    };
    let site =
        Site { place, reason: "type".into(), expected: "integer".into(), seen: "float".into() };
    [Message::Function(function), Message::Site(SiteReport { site, count: 70_000, history: 5 })]
}

fn assert_stream(bytes: &[u8], messages: &[Message]) {
    let (mut decoder, mut written) = (Decoder::default(), Vec::new());
    decoder.feed(bytes);
    assert_eq!(
        std::iter::from_fn(|| decoder.next_message().unwrap()).collect::<Vec<_>>(),
        messages
    );
    messages.iter().for_each(|message| message.encode_to(&mut written));
    assert_eq!(written, bytes);
}

#[test]
fn an_agents_messages_keep_their_bytes() {
    let attach = Attach {
        instance: u64::MAX - 1,
        service: "shop".into(),
        vm: "lua".into(),
        history: vec![7, 0, 129],
    };
    assert_stream(
        include_bytes!("v1/agent.bin"),
        &[[HELLO, Message::Attach(attach)], reports()].concat(),
    );
}

#[test]
fn a_clients_messages_keep_their_bytes() {
    let list = List { pid: Some(4242), with_exited: true, functions: 10, sites: u32::MAX };
    let set = Set { pid: 4242, switches: Switches(Switches::OFF.0 | Switches::LOG.0) };
    assert_stream(
        include_bytes!("v1/client.bin"),
        &[HELLO, Message::List(list), Message::Set(set)],
    );
}

#[test]
fn a_daemons_messages_keep_their_bytes() {
    let (user, service, vm) = ("www".into(), "shop".into(), "lua".into());
    let process = ProcessReport {
        pid: 4242,
        instance: 9,
        user,
        service,
        vm,
        is_connected: true,
        slots: vec![7, 0, 129],
    };
    let start =
        [Message::Welcome(1), Message::Switch(Switches::PERF_MAP), Message::Process(process)];
    let end = [Message::Done(()), Message::Refused("no".into())];
    assert_stream(include_bytes!("v1/daemon.bin"), &[&start[..], &reports(), &end].concat());
}

#[test]
fn the_stores_messages_keep_their_bytes() {
    let request =
        |action| Message::Store(StoreRequest { action, user: None, service: Some("shop".into()) });
    let stored = StoredService {
        user: "www".into(),
        service: "shop".into(),
        functions: 2,
        bytes: 300,
        updated_at: 1 << 30,
    };
    let others = [
        Message::Recall(()),
        Message::Profiles(vec![1, 200]),
        Message::Recalled(true),
        Message::Stored(stored),
    ];
    let actions = [StoreAction::List, StoreAction::Export, StoreAction::Import, StoreAction::Clear];
    assert_stream(include_bytes!("v1/store.bin"), &[actions.map(request), others].concat());
}

fn memfd(bytes: &[u8], seals: SealFlags) -> OwnedFd {
    let file = memfd_create("page", MemfdFlags::ALLOW_SEALING).unwrap();
    rustix::io::write(&file, bytes).unwrap();
    fcntl_add_seals(&file, seals).unwrap();
    file
}

fn read_page(bytes: &[u8]) -> Snapshot {
    PageView::open(memfd(bytes, SealFlags::SHRINK)).unwrap().read()
}

/// Each slot of the fixture holds 1000 plus its index.
#[test]
fn the_pages_slots_keep_their_meaning() {
    use Counter::*;
    let page = read_page(PAGE);
    let counters = [
        Compiles,
        CompileFailures,
        CallEntries,
        OsrEntries,
        Invalidations,
        Patches,
        Evictions,
        DroppedEvents,
        WarmFunctions,
        WarmCompiles,
    ];
    assert_eq!(
        counters.map(|counter| page.counter(counter)),
        std::array::from_fn(|index| 1000 + index as u64)
    );
    let gauges = [Gauge::QueueLength, Gauge::CodeBytes, Gauge::CodeLimit, Gauge::Switches];
    assert_eq!(gauges.map(|gauge| page.gauge(gauge)), [1024, 1025, 1026, 1027]);
    let reasons = "type target shape bounds range arity override unreached invalidated interrupt stack collect memory watched forced";
    assert!(page.deopts_by_reason().take(15).eq(reasons.split(' ').zip(1032..)));
    assert_eq!(page.deopts(), (1032..1064).sum());
    let timings = [
        Timing::QueueWait,
        Timing::Patch,
        Timing::Build,
        Timing::Optimize,
        Timing::Allocate,
        Timing::Emit,
        Timing::Install,
    ];
    for (timing, first) in timings.into_iter().zip((1064..).step_by(16)) {
        assert!(page.buckets(timing).iter().copied().eq(first..first + 12));
        assert_eq!(page.total_time(timing), Duration::from_nanos(first + 12));
    }
    let buckets = [10, 11, 1_000_000, 1_000_001]
        .map(|micros| Timing::QueueWait.bucket_slot(Duration::from_micros(micros)));
    assert_eq!(buckets, [64, 65, 74, 75]);
}

#[test]
fn a_later_page_reads_as_far_as_it_is_known() {
    let mut later = PAGE.to_vec();
    later[8] = 2;
    later[4000..].fill(0xFF);
    assert_eq!(read_page(&later), read_page(PAGE));
}

#[test]
fn a_page_that_could_fault_or_is_no_page_is_refused() {
    let refusal =
        |bytes: &[u8], seals| PageView::open(memfd(bytes, seals)).err().unwrap().to_string();
    assert!(refusal(PAGE, SealFlags::GROW).contains("sealed against shrinking"));
    assert!(refusal(&PAGE[..100], SealFlags::SHRINK).contains("4096 bytes"));
    assert!(refusal(&[0; 4096], SealFlags::SHRINK).contains("header"));
}

#[test]
fn only_the_agent_can_write_its_page() {
    let (page, file) = Page::shared().unwrap();
    let view = PageView::open(&file).unwrap();
    page.slot(Counter::Compiles as usize).store(3, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(rustix::io::pwrite(&file, &[9], 16), Err(rustix::io::Errno::PERM));
    assert_eq!(view.read().counter(Counter::Compiles), 3);
}
