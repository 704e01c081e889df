//! Programs leave the heap sound and print what the interpreter prints, however it is collected.

use crate::run::{JIT_FIXTURES, Run};

const EAGER: &str = "sync,threshold=2";

/// A value of `JITD_COLLECT`, and one of `JITD`.
type Stress = (&'static str, &'static str);

const STRESSES: [Stress; 4] = [
    ("generational", EAGER),
    ("incremental,emergency", "sync,threshold=12,invalidate-every=50"),
    ("incremental", EAGER),
    ("generational,emergency", "sync,threshold=2,deopt-every=101"),
];

const ABOUT_THE_USUAL_PACE: &str = "finalized_objects_do_not_pile_up";

fn check_each_case(program: &str, stresses: &[Stress], check_more: impl Fn(&str, &Run)) {
    let listing = Run::new("generational", "off", &[program]).succeeded();
    for case in listing.stdout.lines().filter(|&case| case != ABOUT_THE_USUAL_PACE) {
        let interpreted = Run::new("incremental", "off", &[program, case]).succeeded();
        for &(collect, options) in stresses {
            let run = Run::new(collect, options, &[program, case]).succeeded();
            run.check(run.stdout == interpreted.stdout, "the interpreter prints something else");
            run.assert_ran_compiled_code();
            check_more(options, &run);
        }
    }
}

#[test]
fn each_store_has_its_barrier() {
    check_each_case("barriers.lua", &STRESSES, |options, run| {
        // A store that exits would test the interpreter's barrier instead.
        let (_, last_round) = run.log.rsplit_once("mark\n").expect("the program calls `mark`");
        let exits = last_round.lines().filter(|line| line.starts_with("jitd: deopt "));
        let failures = exits.filter(|line| !line.ends_with(": collect")).count();
        run.check(options != EAGER || failures == 0, "the store left compiled code");
    });
}

#[test]
fn the_collector_finds_what_compiled_code_holds() {
    check_each_case("liveness.lua", &STRESSES, |_, _| {});
}

macro_rules! semantics {
    ($($topic:ident: $stresses:expr,)*) => {$(
        #[test]
        fn $topic() {
            let program = format!("{JIT_FIXTURES}/semantics/{}.lua", stringify!($topic));
            check_each_case(&program, $stresses, |_, _| {});
        }
    )*};
}

// These are slower, and less about the heap.
semantics! {
    calls: &STRESSES[..2],
    collector: &STRESSES[..2],
    control: &STRESSES[..2],
    metamethods: &STRESSES[..2],
    objects: &STRESSES,
    errors: &STRESSES[..2],
    watches: &STRESSES[..2],
    library: &STRESSES[..2],
    numbers: &STRESSES[..1],
}
