//! The decoder on input from later versions, and on damaged input. `JITD_FUZZ_CASES` sets how long
//! the fuzzer runs.

use jitd_proto::message::{Attach, Hello};
use jitd_proto::{DecodeError, Decoder, MAX_NAME, MAX_PAYLOAD, Message, clipped};

const STREAMS: [&[u8]; 4] = [
    include_bytes!("v1/store.bin"),
    include_bytes!("v1/agent.bin"),
    include_bytes!("v1/client.bin"),
    include_bytes!("v1/daemon.bin"),
];

fn frame(tag: u16, payload: &[u8]) -> Vec<u8> {
    [&tag.to_le_bytes()[..], &(payload.len() as u32).to_le_bytes(), payload].concat()
}

fn decode(bytes: &[u8], piece: usize) -> (Vec<Message>, Option<DecodeError>) {
    let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
    for piece in bytes.chunks(piece) {
        decoder.feed(piece);
        while let Some(next) = decoder.next_message().transpose() {
            match next {
                Ok(message) => messages.push(message),
                Err(error) => return (messages, Some(error)),
            }
        }
    }
    (messages, None)
}

#[test]
fn unknown_tags_and_appended_fields_are_passed_over() {
    let stream =
        [frame(999, b"from the future"), frame(2, &[1, 0xAA, 0xBB]), frame(23, &[])].concat();
    assert_eq!(decode(&stream, 1), (vec![Message::Welcome(1), Message::Done(())], None));
}

#[test]
fn the_newest_common_version_is_chosen() {
    let common = |oldest, newest| Hello { oldest, newest }.common_version();
    assert_eq!(
        [common(1, 9), common(0, 1), common(900, 999), common(0, 0)],
        [Some(Hello::OURS.newest), Some(1), None, None]
    );
}

#[test]
fn a_message_that_is_too_large_is_refused_at_its_header() {
    let header = &frame(999, &[0; MAX_PAYLOAD + 1])[..6];
    assert_eq!(decode(header, 6).1, Some(DecodeError::TooLarge(MAX_PAYLOAD + 1)));
}

#[test]
fn a_long_name_is_refused_unless_it_was_clipped() {
    let long = "é".repeat(MAX_NAME) + "/end.lua";
    let outcome = |service| {
        let mut bytes = Vec::new();
        Message::Attach(Attach { instance: 1, service, vm: String::new(), history: Vec::new() })
            .encode_to(&mut bytes);
        decode(&bytes, 64).1
    };
    assert_eq!(outcome(long.clone()), Some(DecodeError::LongName(long.len())));
    assert_eq!(outcome(clipped(&long)), None);
    assert!(clipped(&long).ends_with("é/end.lua"));
}

#[test]
fn damaged_streams_never_panic_and_read_alike_in_any_pieces() {
    let cases = std::env::var("JITD_FUZZ_CASES").map_or(100_000, |cases| cases.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let (mut refused, mut accepted) = (0, 0);
    for _ in 0..cases {
        let mut bytes = STREAMS[random.usize(..STREAMS.len())].to_vec();
        for _ in 0..random.usize(1..5) {
            let (at, other) = (random.usize(..bytes.len()), STREAMS[random.usize(..STREAMS.len())]);
            match random.u8(..5) {
                0 => bytes[at] = random.u8(..),
                1 => bytes[at] ^= 1 << random.u8(..8),
                2 => bytes.truncate(at + 1),
                3 => bytes[at..].iter_mut().take(random.usize(..12)).for_each(|byte| *byte = 0xFF),
                _ => _ = bytes.splice(at..at, other[random.usize(..other.len())..].iter().copied()),
            }
        }
        let (messages, error) = decode(&bytes, bytes.len());
        assert_eq!(
            decode(&bytes, random.usize(1..40)),
            (messages.clone(), error.clone()),
            "{bytes:?}"
        );
        let mut again = Vec::new();
        messages.iter().for_each(|message| message.encode_to(&mut again));
        assert_eq!(decode(&again, 4096), (messages, None), "{bytes:?}");
        *if error.is_some() { &mut refused } else { &mut accepted } += 1;
    }
    assert!(
        refused > cases / 10 && accepted > cases / 10,
        "{refused} refused, {accepted} accepted"
    );
}
