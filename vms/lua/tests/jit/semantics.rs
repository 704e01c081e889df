//! Programs that get hot and then change print what the interpreter prints, in every mode.
//!
//! A test runs the case of its name in `semantics/TOPIC.lua`.

use crate::harness::{MODES, run};
use std::collections::BTreeSet;

/// What the log must show after the case has warmed up.
#[derive(Clone, Copy)]
enum Then {
    /// How the JIT copes is its own choice.
    Anything,
    Deopts,
    Invalidates,
    NeverInvalidates,
    /// No more compiles, deopts or invalidations.
    Rests,
    /// Only a few deopts in thousands of iterations.
    SeldomDeopts,
    /// No deopt for lack of stack.
    HasRoom,
}

fn check(topic: &str, case: &str, then: Then) {
    let program = format!("semantics/{topic}.lua");
    // The name in the log of the code that the case is about.
    let source = match topic {
        "numbers" | "library" => " edge:",
        _ if case.starts_with("stripped") => " ?:",
        _ if case.starts_with("recompiles") => " changing:",
        _ => &format!("{topic}.lua"),
    };
    let interpreted = run("off", &[&program, case]);
    for mode in MODES {
        let run = run(mode, &[&program, case]);
        run.assert_prints_as(&interpreted);
        run.assert_compiled(source);
        // Under stress, the code may be gone already when the change comes.
        if mode.contains("-every") {
            continue;
        }
        let logs = |kind| run.events_after_mark(kind).any(|line| line.contains(source));
        match then {
            Then::Anything => {}
            Then::Deopts => run.check(logs("deopt"), "the change caused no deopt"),
            Then::Invalidates => run.check(logs("invalidate"), "the change invalidated nothing"),
            Then::NeverInvalidates => run.check(!logs("invalidate"), "code was invalidated"),
            Then::SeldomDeopts => {
                run.check(run.events_after_mark("deopt").count() < 20, "the code kept leaving")
            }
            Then::HasRoom => run.check(
                !run.events_after_mark("deopt").any(|line| line.ends_with(": stack")),
                "the code left to grow the stack",
            ),
            Then::Rests => run.check(
                !["compile", "deopt", "invalidate"].into_iter().any(logs),
                "recompiles did not converge",
            ),
        }
    }
}

macro_rules! topics {
    ($($topic:ident { $($case:ident: $then:ident,)* })*) => {$(
        mod $topic {
            use super::*;

            $(#[test]
            fn $case() {
                check(stringify!($topic), stringify!($case), Then::$then);
            })*

            #[test]
            fn every_case_has_a_test() {
                let listing = run("off", &[concat!("semantics/", stringify!($topic), ".lua")]);
                let cases: BTreeSet<_> = listing.stdout.lines().collect();
                assert_eq!(cases, BTreeSet::from([$(stringify!($case)),*]));
            }
        }
    )*};
}

topics! {
    fields {
        another_name_takes_the_node: Deopts,
        a_dead_key_is_no_field: Deopts,
        a_name_was_a_key_before_its_code_was_loaded: Deopts,
        the_stamps_run_out: Deopts,
        a_field_is_mostly_in_one_place: Anything,
        a_sole_receiver_gets_a_twin: Deopts,
        a_method_of_a_sole_receiver_is_replaced: Invalidates,
        the_state_of_a_sole_receiver_is_not_watched: NeverInvalidates,
    }
    recursion {
        the_argument_becomes_a_float: Deopts,
        each_test_is_made_as_the_callee_would: Deopts,
        a_leaf_is_nil_or_false: Deopts,
        what_precedes_the_test_happens_once: Deopts,
        the_base_case_tail_calls_a_function_with_a_like_test: Anything,
        the_base_case_raises_an_error: Deopts,
    }
    watches {
        a_global_is_assigned: Invalidates,
        a_global_is_removed: Invalidates,
        a_global_is_rawset: Invalidates,
        a_global_is_assigned_by_a_computed_key: Invalidates,
        a_global_is_assigned_through_newindex: Invalidates,
        a_global_is_assigned_after_a_rehash: Invalidates,
        a_global_is_assigned_by_a_finalizer: Invalidates,
        a_global_is_assigned_by_a_store_that_was_compiled_first: Invalidates,
        an_absent_global_is_defined: Invalidates,
        a_library_function_is_replaced: Invalidates,
        a_library_is_replaced: Invalidates,
        a_library_function_is_replaced_by_c_code: Invalidates,
        ipairs_is_replaced: Invalidates,
        a_method_is_replaced: Invalidates,
        a_subclass_overrides: Invalidates,
        an_instance_overrides: Deopts,
        another_field_lies_in_the_same_node: Deopts,
        an_index_table_becomes_a_function: Invalidates,
        a_class_gets_another_metatable: Invalidates,
        a_class_loses_its_metatable: Invalidates,
        the_debug_library_sets_the_metatable_of_a_class: Invalidates,
        an_instance_gets_another_class: Deopts,
        the_globals_get_a_metatable: Invalidates,
        absent_metamethods_are_added: Invalidates,
        an_operator_is_replaced: Anything,
        a_string_method_is_replaced: Invalidates,
        the_string_metatable_gets_another_index: Invalidates,
        the_string_metatable_is_replaced: Invalidates,
        the_collector_clears_a_weak_method: Invalidates,
        setupvalue_changes_a_closed_upvalue: Invalidates,
        setupvalue_changes_an_upvalue_through_a_sibling: Invalidates,
        upvaluejoin_replaces_an_upvalue: Invalidates,
        a_joined_closure_assigns_an_upvalue: Invalidates,
        setlocal_changes_an_open_upvalue: Deopts,
        setlocal_changes_a_local_of_the_running_loop: Invalidates,
        the_owner_assigns_an_open_upvalue: Deopts,
        a_sibling_assigns_an_upvalue: Deopts,
        a_global_keeps_changing: Invalidates,
    }
    objects {
        temporaries_are_never_allocated: Anything,
        an_object_that_a_loop_carries_is_never_allocated: Anything,
        a_closure_that_is_inlined_is_never_allocated: Deopts,
        an_exit_rebuilds_cycles_and_identity: Deopts,
        an_object_that_escapes_on_one_path_stays_one_object: Anything,
        an_object_that_escapes_inside_a_loop_stays_one_object: Anything,
        closures_that_outlive_their_variable_share_it: Deopts,
        a_closure_that_was_never_made_assigns_a_watched_upvalue: Anything,
        keys_come_in_the_order_that_the_interpreter_gives: Anything,
        parts_inside_a_table_can_grow_and_shrink: Anything,
        a_loop_that_waits_for_a_collection_ends: Anything,
        an_object_with_a_finalizer_is_made: Invalidates,
    }
    metamethods {
        each_metamethod_is_finished_after_an_exit: Deopts,
        a_replaced_metamethod_is_called: Invalidates,
        numbers_get_a_metamethod_of_their_own: Invalidates,
        an_error_names_the_metamethod: Anything,
        a_metamethod_yields: Anything,
        the_tail_call_of_a_metamethod_breaks_an_assumption: Invalidates,
    }
    collector {
        finalized_objects_do_not_pile_up: Anything,
        code_does_not_pin_a_callee_or_its_upvalues: Anything,
        code_does_not_pin_a_receiver_or_its_class: Anything,
        code_does_not_pin_its_chunk_or_environment: Anything,
        a_named_local_lives_to_the_end_of_its_scope: Anything,
        stripped_bytecode_keeps_its_locals_alive: Anything,
        whatever_is_elided_paces_the_collector: Anything,
        a_string_that_exists_already_lets_the_collector_see_a_table_grow: Anything,
        finalizers_run_when_incremental: Anything,
        finalizers_run_when_generational: Anything,
        a_loop_sees_a_finalizer_set_its_flag_when_incremental: Anything,
        a_loop_sees_a_finalizer_set_its_flag_when_generational: Anything,
        a_loop_sees_a_weak_entry_go_when_incremental: Anything,
        a_loop_sees_a_weak_entry_go_when_generational: Anything,
        ephemerons_keep_only_reachable_values_when_incremental: Anything,
        ephemerons_keep_only_reachable_values_when_generational: Anything,
        young_values_survive_in_old_objects_when_incremental: Anything,
        young_values_survive_in_old_objects_when_generational: Anything,
    }
    errors {
        a_type_error_names_its_variable_in_an_inlined_frame: Deopts,
        a_traceback_shows_tail_calls: Deopts,
        error_levels_count_inlined_frames: Deopts,
        inlined_builtins_raise_their_own_errors: Deopts,
        errors_are_caught_in_a_hot_loop: Anything,
        the_debug_library_sees_inlined_frames: Anything,
        a_line_hook_set_in_a_hot_loop_sees_every_line: Deopts,
        a_call_hook_set_in_a_hot_loop_sees_inlined_calls: Deopts,
        a_count_hook_set_in_a_hot_loop_counts_alike: Deopts,
        a_hook_set_under_a_tail_call_does_not_see_its_return: Deopts,
        a_hook_set_by_an_iterator_does_not_see_the_test_of_its_loop: Deopts,
        a_hook_set_by_a_closing_method_does_not_see_the_return_again: Deopts,
        a_count_hook_stops_a_loop_that_was_compiled: Anything,
        stripped_bytecode_compiles_and_reports_errors: Deopts,
    }
    calls {
        a_builtin_with_an_effect_runs_once: Deopts,
        a_call_site_meets_ever_more_kinds_of_callee: Deopts,
        closures_of_one_function_keep_their_own_upvalues: Deopts,
        a_method_site_meets_more_classes_and_layouts: Deopts,
        result_counts_change: Deopts,
        argument_counts_change: Deopts,
        inlined_vararg_frames_are_rebuilt: Deopts,
        deep_recursion_changes_type_at_the_bottom: Deopts,
        tail_calls_use_no_stack: Anything,
        a_stack_overflow_can_be_caught: Anything,
        a_stack_overflow_through_metamethods_can_be_caught: Anything,
        one_function_runs_in_several_environments: Invalidates,
        a_chunk_gets_another_environment: Deopts,
        recompiles_converge_when_types_and_callees_keep_changing: Rests,
    }
    control {
        a_loop_at_the_first_instruction_is_no_call_to_a_hook: Deopts,
        new_coroutines_have_room_for_compiled_calls: HasRoom,
        a_yield_crosses_inlined_frames_and_pcall: Deopts,
        a_yield_crosses_each_kind_of_metamethod: Deopts,
        a_yield_crosses_an_iterator: Deopts,
        a_resumed_coroutine_goes_on_in_compiled_code: Deopts,
        a_global_changes_while_a_compiled_loop_is_suspended: Invalidates,
        variables_close_in_order_on_every_way_out: Deopts,
        a_value_that_cannot_be_closed_is_an_error: Anything,
        goto_makes_a_loop_with_two_entries: Deopts,
        each_iteration_captures_its_own_variable: Anything,
        a_running_loop_is_entered_at_depth: Deopts,
        a_table_changes_shape_under_a_loop: Deopts,
    }
    coroutines {
        every_waiting_frame_goes_on_in_compiled_code: SeldomDeopts,
        a_resumed_frame_gets_another_type: Deopts,
        the_debug_library_sees_and_changes_suspended_frames: Invalidates,
        a_hook_is_set_on_a_suspended_coroutine: Anything,
        code_is_invalidated_under_suspended_frames: Invalidates,
        a_suspended_coroutine_is_closed_or_collected: Anything,
        an_error_after_a_resume_reaches_the_pcall_before_it: Anything,
        any_number_of_values_crosses_a_switch: Anything,
        coroutines_resume_each_other: Anything,
    }
    protected {
        errors_are_caught_without_leaving_the_code: SeldomDeopts,
        each_level_names_its_line: Anything,
        an_error_of_the_runtime_is_caught: Deopts,
        a_handler_sees_the_frames_of_the_error: Deopts,
        a_yield_follows_an_exit: Deopts,
        an_error_closes_captured_variables: Anything,
        the_protected_function_starts_to_make_calls: Deopts,
    }
    library {
        bytes: Anything,
        characters: Anything,
        substrings: Anything,
        searches: Anything,
        patterns: Anything,
        patterns_that_vary: Anything,
        formats: Anything,
        joining: Anything,
        hashed_keys: Anything,
        concatenation_and_order: Anything,
        types: Anything,
        elementary_functions: Anything,
        raw_access: Anything,
        computed_keys: Anything,
        sequences: Anything,
        unpacking: Anything,
        traversals: Anything,
        a_traversal_clears_its_keys_while_the_collector_runs: Anything,
        varargs: Anything,
        a_method_is_replaced: Invalidates,
        the_conversion_of_strings_is_replaced: Invalidates,
        new_strings_are_collected: Anything,
    }
    numbers {
        sums_and_products: Deopts,
        quotients_and_remainders: Deopts,
        powers: Deopts,
        bitwise_operators: Deopts,
        shifts: Deopts,
        comparisons: Deopts,
        unary_operators: Deopts,
        math_functions: Deopts,
        table_keys: Deopts,
        loop_bounds_and_steps: Deopts,
    }
}
