//! Saved profiles: the laws of merging, and the reader on damaged input. `JITD_FUZZ_CASES` sets how
//! long the fuzzer runs.

use fastrand::Rng;
use jitd_proto::profile::*;
use xxhash_rust::xxh3::xxh3_64;

/// Its numbers are few, so that two of them overlap.
fn random_profile(rng: &mut Rng) -> Profile {
    let mut profile = Profile {
        key: 8,
        name: rng.u8(..3).to_string(),
        learned_at: rng.u64(..4),
        ..Profile::default()
    };
    for _ in 0..rng.u8(..6) {
        profile.entries.insert(rng.u32(..9));
        profile.escapes.insert(rng.u32(..9));
        profile.marks.insert(rng.u64(..9));
        profile.failures.insert((rng.u32(..3), rng.u8(..3)), rng.u32(..3));
        let mut seen = Seen::default();
        seen.items.extend((0..rng.usize(..=MAX_SEEN)).map(|_| (rng.u64(..9), rng.u16(1..9))));
        seen.distinct = rng.u8(seen.items.len() as u8..=MAX_SEEN as u8 + 1);
        let seen = [([Channel::Result, Channel::Targets][rng.usize(..2)], seen)].into();
        let site = Site {
            runs: rng.u32(..),
            branches: [rng.u32(..9), rng.u32(..9)],
            flags: rng.u16(..),
            seen,
        };
        profile.sites.insert(rng.u32(..3), site);
    }
    profile
}

fn merged(first: &Profile, second: &Profile) -> Profile {
    let mut all = first.clone();
    all.merge(second);
    all
}

fn record_of(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_le_bytes()[..], &xxh3_64(payload).to_le_bytes(), payload].concat()
}

fn decode_all(bytes: &[u8]) -> Vec<Result<Profile, Damage>> {
    records(bytes).map(|record| record?.decode()).collect()
}

#[test]
fn the_order_of_merges_does_not_matter_and_nor_does_repeating_one() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let [a, b, c] = [(); 3].map(|()| random_profile(&mut rng));
        assert_eq!(merged(&a, &b), merged(&b, &a));
        assert_eq!(merged(&merged(&a, &b), &c), merged(&a, &merged(&b, &c)));
        assert_eq!(merged(&merged(&a, &b), &a), merged(&a, &b));
    }
}

#[test]
fn a_merge_keeps_what_either_side_saw() {
    let saw = |item: u64| {
        let seen = [(Channel::Result, Seen { items: [(item, 1)].into(), distinct: 1 })].into();
        let sites = [(0, Site { seen, ..Site::default() })].into();
        Profile {
            sites,
            failures: [((item as u32, 0), 1)].into(),
            learned_at: item,
            ..Profile::default()
        }
    };
    let all = (0..6).map(saw).reduce(|all, next| merged(&all, &next)).unwrap();
    let seen = &all.sites[&0].seen[&Channel::Result];
    assert_eq!((seen.items.len(), seen.distinct, all.failures.len(), all.learned_at), (4, 5, 6, 1));
}

#[test]
fn damage_to_a_payload_costs_that_record_alone() {
    let profile = random_profile(&mut Rng::with_seed(2));
    let record = profile.encode().unwrap();
    for at in 4..record.len() {
        let mut bytes = record.repeat(2);
        bytes[at] ^= 1;
        assert_eq!(decode_all(&bytes), [Err(Damage::Checksum), Ok(profile.clone())]);
    }
    assert_eq!(
        decode_all(&record.repeat(2)[..record.len() + 9]),
        [Ok(profile), Err(Damage::CutShort)]
    );
}

#[test]
fn what_is_too_large_newer_or_foreign_is_refused() {
    let large = Profile { marks: (0..MAX_RECORD as u64).collect(), ..Profile::default() };
    assert_eq!(large.encode(), None);
    assert_eq!(RecordReader::default().feed(&u32::MAX.to_le_bytes()), Err(Damage::TooLarge));
    assert_eq!(
        open_file(&[file_header(), vec![0; MAX_FILE + 1]].concat()),
        Err(FileError::TooLarge)
    );
    assert_eq!(open_file(b"jitdprof\xff\x00"), Err(FileError::Newer(255)));
    assert_eq!(open_file(b"jitdprof"), Err(FileError::Foreign));
}

#[test]
fn damaged_records_never_panic_and_read_alike_in_any_pieces() {
    let cases = std::env::var("JITD_FUZZ_CASES").map_or(20_000, |cases| cases.parse().unwrap());
    let (mut rng, mut refused, mut accepted) = (Rng::with_seed(3), 0, 0);
    for _ in 0..cases {
        let whole = random_profile(&mut rng);
        let mut bytes = whole.encode().unwrap();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..bytes.len());
            match rng.u8(..5) {
                0 => bytes.truncate(at + 1),
                1 => bytes[at..].iter_mut().take(rng.usize(..12)).for_each(|byte| *byte = 0xFF),
                2 => bytes.insert(at, rng.u8(..)),
                _ => bytes[at] ^= 1 << rng.u8(..8),
            }
        }
        // Most get a right checksum, or the decoder would never see them.
        if rng.u8(..4) != 0 {
            bytes = record_of(bytes.get(12..).unwrap_or_default());
        }
        let mut reader = RecordReader::default();
        let pieces: Result<Vec<_>, _> =
            bytes.chunks(rng.usize(1..40)).map(|it| reader.feed(it)).collect();
        assert_eq!(pieces.map(|it| it.concat()), RecordReader::default().feed(&bytes), "{bytes:?}");
        for outcome in decode_all(&bytes) {
            *if outcome.is_ok() { &mut accepted } else { &mut refused } += 1;
            let Ok(profile) = outcome else { continue };
            let all = merged(&whole, &profile);
            assert_eq!(Profile::decode(&all.encode().unwrap()), Ok(all), "{bytes:?}");
        }
    }
    assert!(
        refused > cases / 10 && accepted > cases / 10,
        "{refused} refused, {accepted} accepted"
    );
}
