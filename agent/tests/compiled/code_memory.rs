//! How code is mapped.

use crate::rig::*;
use jitd_agent::Assumption;

fn assert_executable_but_never_writable(address: usize) {
    let mut protection_of_code = None;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    for line in maps.lines() {
        let fields: Vec<&str> = line.split([' ', '-']).take(2).collect();
        let [start, end] = [0, 1].map(|index| usize::from_str_radix(fields[index], 16).unwrap());
        let protection = &line.split(' ').nth(1).unwrap()[..3];
        assert!(!protection.ends_with("wx"), "{line}");
        if (start..end).contains(&address) {
            protection_of_code = Some(protection);
        }
    }
    assert_eq!(protection_of_code, Some("r-x"));
}

#[test]
fn no_mapping_is_writable_and_executable() {
    let (rig, assumption) = (Rig::new(EAGER), Assumption::new(0, 0));
    let entry = rig.compile(assuming(assumption, 1));
    assert_eq!(rig.run(entry, &mut []), 1);
    assert_executable_but_never_writable(entry.address());
    rig.agent.invalidate(assumption, String::new);
    assert_eq!(rig.run(entry, &mut []), EXITED);
    assert_executable_but_never_writable(entry.address());
}
