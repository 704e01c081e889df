//! What the policy answers to the reports of a host: watches, inlining, recording and the cost model.

use crate::rig::*;
use jitd_agent::build::{Flow, FrameSpec, Step};
use jitd_agent::ir::{Pc, Reason};
use jitd_agent::*;
use std::cell::Cell;
use std::rc::Rc;

fn function_of(instructions: u32) -> Function {
    Function::new(FunctionInfo::new(0, "callee", 0..instructions))
}

fn run_all(function: &Function) {
    function.profile().iter().for_each(SiteProfile::record_run);
}

/// Drives the rig's function at `pc` for so many calls, as an interpreter with a countdown would.
fn drive(
    rig: &Rig,
    pc: Pc,
    calls: u32,
    sampled: Option<&dyn Sampled>,
    build: impl Fn(&mut Request),
) -> Vec<Decision> {
    let (mut decisions, mut countdown) = (Vec::new(), 0);
    for _ in 0..calls {
        if countdown > 0 {
            countdown -= 1;
            continue;
        }
        let decision = rig.vm.drive(&rig.function, pc, sampled, |b| {
            let flow = Rc::new(Flow::new(&[1, 2, 3, 4].map(|next| Step::new().going_to([next]))));
            b.push_frame(FrameSpec::new(&rig.function, &flow));
            b.next_instruction();
            build(b);
            b.pop_frame();
        });
        if let Decision::Interpret(ticks) | Decision::StopCounting(ticks) = decision {
            countdown = ticks;
        }
        decisions.push(decision);
    }
    decisions
}

#[test]
fn the_costlier_the_fallback_the_longer_a_watch_is_kept() {
    let invalidations = [Fallback::Load, Fallback::Lookup, Fallback::GeneralCase].map(|fallback| {
        let (rig, watchpoint, assumption) =
            (Rig::new(EAGER), Watchpoint::default(), Assumption::new(8, 0));
        for _ in 0..20 {
            let decisions = drive(&rig, 0, 4, None, |b| {
                b.watch(&watchpoint, assumption, fallback);
                return_int(b, 0);
            });
            assert!(matches!(decisions.last(), Some(Decision::Enter(_))), "{decisions:?}");
            rig.vm.fire(&watchpoint, assumption, String::new);
        }
        assert!(!watchpoint.is_armed());
        rig.agent.stats().invalidations
    });
    assert_eq!(invalidations, [1, 3, 6]);
}

#[test]
fn inlining_goes_by_the_size_of_what_has_run() {
    let rig = Rig::new(EAGER);
    let stack_code = Function::new(FunctionInfo::new(0, "callee", 0..100).for_stack_machine());
    let [small, large, never_run, mostly_cold, disabled] = [20, 100, 20, 1000, 20].map(function_of);
    [&rig.function, &small, &large, &stack_code, &disabled].into_iter().for_each(run_all);
    mostly_cold.profile()[..20].iter().for_each(SiteProfile::record_run);
    rig.vm.set_enabled(&disabled, false);
    let answers = Cell::new(None);
    drive(&rig, 0, 3, None, |b| {
        let callees = [&small, &mostly_cold, &stack_code, &large, &never_run, &disabled];
        answers.set(Some(callees.map(|callee| b.should_inline(callee))));
        return_int(b, 0);
    });
    use Inlining::*;
    assert_eq!(
        answers.get(),
        Some([Inline, Inline, Inline, CalleeTooLarge, NotWorthwhile, NotWorthwhile])
    );
}

#[test]
fn a_rare_call_is_inlined_only_if_its_callee_is_tiny() {
    let (rig, [tiny, small]) = (Rig::new(EAGER), [3, 30].map(function_of));
    [&rig.function, &tiny, &small].into_iter().for_each(run_all);
    (0..1000).for_each(|_| rig.function.profile()[2].record_run());
    let answers = Cell::new(None);
    drive(&rig, 0, 3, None, |b| {
        answers.set(Some([b.should_inline(&tiny), b.should_inline(&small)]));
        return_int(b, 0);
    });
    assert_eq!(answers.get(), Some([Inlining::Inline, Inlining::NotWorthwhile]));
}

#[test]
fn callees_that_yield_no_code_still_use_up_the_budget() {
    let (rig, empty, inlined) = (Rig::new(EAGER), function_of(1), Cell::new(0));
    [&rig.function, &empty].into_iter().for_each(run_all);
    let flow = Rc::new(Flow::new(&[Step::new()]));
    drive(&rig, 0, 3, None, |b| {
        let result = b.int(0);
        while inlined.get() < 10_000 && b.should_inline(&empty) == Inlining::Inline {
            b.translate(FrameSpec::new(&empty, &flow), |b, _| b.return_value(result));
            inlined.update(|count| count + 1);
        }
        b.ret(result);
    });
    assert!((100..500).contains(&inlined.get()), "{inlined:?}");
    assert_eq!(rig.agent.stats().compiles, 1);
}

#[test]
fn thorough_recording_gives_way_to_light_recording_and_settles() {
    let function = function_of(2);
    assert_eq!(function.start_recording(ProfileCause::Tick), Recording::Thorough);
    let runs: Vec<_> = std::iter::from_fn(|| function.record_run(0, 0)).collect();
    let thorough = runs.iter().take_while(|run| run.is_thorough).count();
    assert!(0 < thorough && thorough < runs.len() && runs[0].is_first && !runs[1].is_first);
    assert_eq!(function.reached_instructions(), 1);

    let rounds = (0..1000).take_while(|_| {
        let recording = function.start_recording(ProfileCause::Tick);
        while function.record_run(0, 0).is_some() {}
        recording == Recording::Thorough
    });
    assert!((1..100).contains(&rounds.count()));
    assert_eq!(function.start_recording(ProfileCause::FailedGuard(1)), Recording::Thorough);
}

#[test]
fn a_profile_that_keeps_widening_settles_later() {
    let rounds_until_settled = |classes: usize| {
        let function = function_of(2);
        let is_recorded = |&round: &usize| {
            let recording = function.start_recording(ProfileCause::Tick);
            while function.record_run(0, 0).is_some() {}
            function.profile()[0].targets.record(8 + round % classes * 8);
            recording == Recording::Thorough
        };
        (0..1000).take_while(is_recorded).count()
    };
    assert!((rounds_until_settled(1) + 1..100).contains(&rounds_until_settled(5)));
}

struct Report {
    costs: CostModel,
    calls_runtime: bool,
    suspends: bool,
}

impl Sampled for Report {
    fn cost_model(&self) -> &CostModel {
        &self.costs
    }

    fn calls_runtime(&self, _: &SiteProfile) -> bool {
        self.calls_runtime
    }

    fn suspends(&self, pc: Pc) -> bool {
        self.suspends && pc == 2
    }

    fn recorded_ticks(&self) -> u32 {
        100
    }

    fn has_profile_of_start(&self) -> bool {
        true
    }
}

/// Drives a function as a host that samples does, and returns the ticks that pass before it is translated.
fn ticks_until_built(rig: &Rig, report: &Report) -> u32 {
    let (mut ticks, was_built) = (0, Cell::new(false));
    while !was_built.get() {
        let build = |b: &mut Request| {
            was_built.set(true);
            return_int(b, 0);
        };
        let screened = rig.vm.screen(&report.costs, true);
        ticks +=
            match screened.unwrap_or_else(|| rig.vm.drive(&rig.function, 0, Some(report), build)) {
                Decision::Interpret(skipped) | Decision::StopCounting(skipped) => 1 + skipped,
                _ => 1,
            };
    }
    ticks
}

#[test]
fn code_that_mostly_calls_the_runtime_is_interpreted_for_longer() {
    let ticks = [false, true].map(|calls_runtime| {
        let rig = Rig::new("threshold=1000");
        (0..100).for_each(|_| run_all(&rig.function));
        ticks_until_built(
            &rig,
            &Report { costs: CostModel::default(), calls_runtime, suspends: false },
        )
    });
    assert!(ticks[0] > 600 && ticks[1] > 5 * ticks[0], "{ticks:?}");
}

#[test]
fn silent_instructions_are_counted_with_the_next() {
    let function = function_of(4);
    function.start_recording(ProfileCause::Tick);
    // The first has reported its own first run.
    for (pc, silent) in [(1, 0), (3, 2), (3, 2)] {
        function.record_run(pc, silent).unwrap();
    }
    assert_eq!(function.profile().iter().map(SiteProfile::runs).collect::<Vec<_>>(), [0, 2, 2, 2]);
    assert_eq!(function.reached_instructions(), 3);
}

#[test]
fn a_loop_that_suspends_in_each_iteration_gets_no_code() {
    let (rig, costs) = (Rig::new("threshold=1000"), CostModel::default());
    run_all(&rig.function);
    let report = Report { costs, calls_runtime: false, suspends: true };
    let decisions = drive(&rig, 1, 2000, Some(&report), |_| panic!("it was translated"));
    assert_eq!(decisions.last(), Some(&Decision::IgnoreLoop));
    assert_eq!(rig.agent.stats().compile_failures, 0);
}

#[test]
fn code_that_does_nothing_but_leave_is_dropped_for_a_long_time() {
    let rig = Rig::new("threshold=200");
    rig.queue(|b| b.exit(Reason::Unsupported));
    wait_until("the code is installed", || matches!(rig.tick(), Tick::Enter(_)));
    let entry = rig.entry();
    wait_until("the code is dropped", || {
        (0..1024).for_each(|_| assert_eq!(rig.run(entry, &mut [0; 128]), EXITED));
        rig.exits.borrow_mut().clear();
        !matches!(rig.tick(), Tick::Enter(_))
    });
    let decisions = drive(&rig, 0, 40_000, None, |_| panic!("it was translated"));
    assert!(decisions.len() < 400, "{} ticks", decisions.len());
}
