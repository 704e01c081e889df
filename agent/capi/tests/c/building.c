// Units that use each part of the builder do what they say.

#include "rig.h"
#include <setjmp.h>

static void constants(void *data, JitdBuilder b) {
  int64_t integer;
  double number;
  bool truth;
  uint32_t parts[3];
  uint64_t fact;
  jitd_patch_loops(b);
  jitd_peel_loops_up_to(b, 0);
  begin(b);
  CHECK(jitd_entry_pc(b) == 0 && jitd_depth(b) == 0 && jitd_size(b) > 0 && jitd_any_kind(b) == 7);
  CHECK(jitd_frame_state(b, 0).token == TOKEN);
  CHECK(jitd_as_bool(b, jitd_fits_payload(b, jitd_int(b, INT64_C(1) << 60)), &truth) && !truth);
  CHECK(jitd_as_int(b, jitd_floor_divide(b, false, jitd_int(b, -7), jitd_int(b, 2)), &integer) && integer == -4);
  CHECK(jitd_as_float(b, jitd_op(b, JITD_FSQRT, JITD_VALUES(jitd_float(b, 6.25))), &number) && number == 2.5);
  CHECK(jitd_as_bool(b, jitd_op(b, JITD_NOT, JITD_VALUES(jitd_bool(b, false))), &truth) && truth);
  JitdValue any = jitd_get(b, 0), is_nil = jitd_is_kind(b, jitd_get(b, 1), JITD_SET(NIL)), known = checked(b, 0, INT);
  CHECK(jitd_kinds(b, known) == JITD_SET(INT) && jitd_unrefined(b, known).id == any.id && !jitd_is_constant(b, known));
  CHECK(jitd_definition(b, is_nil, &parts) == JITD_KIND_TEST && parts[1] == JITD_SET(NIL));
  jitd_learn(b, known, 5);
  CHECK(jitd_fact(b, known, &fact) && fact == 5);
  jitd_keep_facts(b, NULL);
  CHECK(!jitd_fact(b, known, &fact));
  JitdValue three = jitd_boxed(b, INT, jitd_int(b, 3)), later = jitd_unsettled(b);
  jitd_require(b, jitd_op_int(b, JITD_IEQ, known, 3), jitd_otherwise(b, JITD_REASON_RANGE));
  jitd_refine(b, known, three);
  CHECK(jitd_is_constant(b, jitd_get(b, 0)));
  jitd_ret(b, jitd_select(b, is_nil, later, jitd_unboxed(b, jitd_get(b, 0))));
  jitd_settle(b, later, 42);
  CHECK(!jitd_is_reachable(b));
  jitd_pop_frame(b);
}

// Sums the numbers below slot 0, or gives -1 if that is no integer.
static void loops(void *data, JitdBuilder b) {
  begin(b);
  JitdAccess total = {.alias_class = FIELDS};
  JitdValue place = jitd_context(b), result;
  JitdLabel done = jitd_label(b), over = jitd_label(b);
  CHECK(jitd_may_speculate(b, JITD_REASON_TYPE));
  jitd_require(b, jitd_is_kind(b, jitd_get(b, 0), JITD_SET(INT)), (JitdOtherwise){.label = jitd_general_case(b)});
  JitdValue limit = jitd_narrow(b, jitd_get(b, 0), JITD_SET(INT));
  jitd_store(b, place, total, jitd_int(b, 0));
  JitdValue index = jitd_start_loop(b, jitd_int(b, 0));
  JitdValue small = jitd_require_for(b, index, jitd_op(b, JITD_ILT, JITD_VALUES(index, limit)), (JitdOtherwise){.label = over});
  jitd_store(b, place, total, jitd_op(b, JITD_IADD, JITD_VALUES(jitd_load(b, place, total), small)));
  jitd_repeat(b, index, jitd_op_int(b, JITD_IADD, small, 1));
  CHECK(jitd_bind(b, over, NULL, 0));
  jitd_goto(b, done, JITD_VALUES(jitd_load(b, place, total)));
  CHECK(jitd_bind_general_case(b));
  jitd_goto(b, done, JITD_VALUES(jitd_int(b, -1)));
  CHECK(jitd_bind(b, done, &result, 1));
  end(b, result);
}

static jmp_buf on_error;
static double cell;
static int64_t changes;

static int64_t change(int64_t by) { return by < 0 ? -1 : (changes += by); }

static int64_t double_slot(uint64_t *slot) {
  if (*slot == GUEST_INT(13)) longjmp(on_error, 1);
  *slot = GUEST_INT(2 * jitd_vm_decode(vm, *slot).payload);
  return *slot == GUEST_INT(0) ? -1 : 0;
}

static JitdValue absolute(void *data, JitdBuilder b, JitdValues params) {
  JitdValue x = params.items[0];
  return jitd_select(b, jitd_op_int(b, JITD_ILT, x, 0), jitd_op_int(b, JITD_IMUL, x, -1), x);
}

// Adds slot 0 to `changes` and to `cell`, and returns the absolute value of twice slot 1.
static void calls(void *data, JitdBuilder b) {
  JitdSignature changing = {jitd_pure_callee(JITD_INT), {JITD_INT}}, anything = {jitd_callee(JITD_INT), {JITD_INT}};
  JitdSignature pure = changing;
  changing.callee.writes = JITD_SET(FIELDS);
  begin(b);
  JitdValue by = checked(b, 0, INT);
  jitd_try_call(b, changing, address(b, (size_t)change), JITD_VALUES(by), (JitdOtherwise){.reason = JITD_REASON_MEMORY});
  JitdSymbol symbol = jitd_symbol(b, (size_t)&cell, "cell");
  CHECK(jitd_address_bound_to(b, symbol) == (size_t)&cell);
  JitdAccess access = {.alias_class = FIELDS, .key = symbol};
  JitdValue place = jitd_address_of(b, symbol), old = jitd_load_float(b, place, access);
  jitd_store_float(b, place, access, jitd_op(b, JITD_FADD, JITD_VALUES(old, jitd_op(b, JITD_INT_TO_FLOAT, JITD_VALUES(by)))));
  jitd_set(b, 2, jitd_get(b, 1));
  JitdLabel failed = jitd_label(b);
  jitd_unless_failed(b, jitd_call(b, anything, address(b, (size_t)double_slot), JITD_VALUES(jitd_slot_address(b, 2))), failed);
  jitd_forget(b, 2);
  jitd_resume_at(b, 1);
  jitd_ret(b, jitd_host_op(b, "absolute", pure, absolute, NULL, JITD_VALUES(checked(b, 2, INT))));
  jitd_bind(b, failed, NULL, 0);
  end(b, jitd_int(b, 1000));
}

// Exits after it has set slot 2, with a note and a tally.
static void exits(void *data, JitdBuilder b) {
  uint32_t pc;
  jitd_start_tally(b);
  jitd_set_frame_base(b, jitd_op_int(b, JITD_IADD, jitd_argument(b), 0));
  begin(b);
  jitd_set_tally(b, jitd_int(b, 6));
  jitd_set_note(b, 9);
  jitd_set(b, 3, jitd_int(b, 8));
  jitd_write_out(b);
  jitd_forget_from(b, 3);
  jitd_set(b, 2, jitd_tally(b));
  jitd_continue_at(b, 1);
  CHECK(jitd_next_instruction(b, &pc, NULL) && pc == 1);
  jitd_checkpoint(b);
  jitd_set(b, 2, jitd_singleton(b, NIL));
  JitdValue number = checked(b, 0, INT);
  jitd_pause_if(b, jitd_op_int(b, JITD_IEQ, number, 1), JITD_REASON_INTERRUPT);
  jitd_require(b, jitd_op_int(b, JITD_IEQ, number, 2), (JitdOtherwise){.label = jitd_general_case(b)});
  jitd_give_up(b, (JitdOtherwise){.reason = JITD_REASON_SHAPE});
  jitd_bind_general_case(b);
  end(b, number);
}

static int exit_count;

static bool take_exit(void *data, const JitdExit *stopped, uint64_t *result) {
  JitdFrameState frame = jitd_exit_frame(stopped, 0);
  JitdSlot slot;
  exit_count++;
  CHECK(data == &exit_count && jitd_exit_context(stopped) == 1234 && jitd_exit_frame_count(stopped) == 1);
  CHECK(frame.token == TOKEN && frame.pc == 1 && frame.note == 9 && jitd_exit_tally(stopped) == 6 && jitd_exit_blame(stopped).pc == 1);
  CHECK(jitd_exit_slots(stopped, 0, &slot, 1) == 1 && slot.slot == 2 && slot.value.kind == INT && slot.value.payload == 6);
  FAILS(jitd_exit_frame(stopped, 1).token, "no frame 1");
  CHECK(jitd_exit_guilty_kind(stopped) == (jitd_exit_reason(stopped) == JITD_REASON_TYPE ? NIL : -1));
  *result = 100 + jitd_exit_reason(stopped);
  return jitd_exit_can_resume(stopped);
}

static size_t other_entry;

static void forwards(void *data, JitdBuilder b) {
  begin(b);
  jitd_tail_call(b, address(b, other_entry), jitd_frame_base(b));
  jitd_pop_frame(b);
}

static JitdFunction *callee;

static uint64_t finish(void *context, void *frame, const JitdRun *exited) {
  CHECK(context == &run && frame == slots && exited->frames[0].pc == 1 && slots[2] == GUEST_INT(6));
  return 100 + exited->reason;
}

static void calls_code(void *data, JitdBuilder b) {
  begin(b);
  jitd_ret(b, jitd_call_code(b, jitd_require_code(b, callee), 0, finish));
  jitd_bind_general_case(b);
  end(b, jitd_int(b, 0));
}

static JitdFunction *next_function(void) {
  JitdFunction *last = function;
  function = jitd_function_new(&(JitdFunctionSpec){.size = sizeof(JitdFunctionSpec), .instruction_count = LENGTH});
  return last;
}

int main(void) {
  open_rig((JitdVmSpec){0});
  size_t entry = compile(constants);
  CHECK(call(entry, GUEST_INT(3), NIL) && run.result == 42 && call(entry, GUEST_INT(3), INT) && run.result == 3);

  open_rig((JitdVmSpec){0});
  entry = compile(loops);
  CHECK(call(entry, GUEST_INT(10), NIL) && run.result == 45 && call(entry, NIL, NIL) && run.result == (uint64_t)-1);
  JitdFunction *first = next_function();
  other_entry = entry;
  CHECK(call(compile(forwards), GUEST_INT(5), NIL) && run.result == 10);
  jitd_function_free(first);

  open_rig((JitdVmSpec){0});
  static size_t calling;
  calling = compile(calls);
  CHECK(call(calling, GUEST_INT(2), GUEST_INT(-4)) && run.result == 8 && changes == 2 && cell == 2);
  CHECK(call(calling, GUEST_INT(1), GUEST_INT(0)) && run.result == 1000);
  CHECK(!call(calling, GUEST_INT(-1), NIL) && run.reason == JITD_REASON_MEMORY && changes == 3);
  if (!setjmp(on_error)) CHECK(call(calling, GUEST_INT(0), GUEST_INT(13)) && !"it jumps");
  CHECK(call(calling, GUEST_INT(0), GUEST_INT(5)) && run.result == 10);

  open_rig((JitdVmSpec){0});
  CHECK(!call(compile(exits), GUEST_INT(2), NIL) && run.reason == JITD_REASON_SHAPE && run.tally == 6 && run.frame_count == 1);
  CHECK(run.frames[0].pc == 1 && run.frames[0].note == 9 && slots[2] == GUEST_INT(6) && slots[3] == GUEST_INT(8));

  open_rig_with("sync,threshold=8", (JitdVmSpec){0});
  compile(exits);
  callee = next_function();
  entry = compile(calls_code);
  CHECK(call(entry, GUEST_INT(5), NIL) && run.result == 5 && call(entry, NIL, NIL) && run.result == 100 + JITD_REASON_TYPE);
  jitd_function_free(callee);
  CHECK(call(entry, GUEST_INT(5), NIL) && run.result == 0);

  open_rig((JitdVmSpec){.data = &exit_count, .exit = take_exit});
  entry = compile(exits);
  slots[0] = GUEST_INT(1);
  CHECK(jitd_enter(slots, (void *)1234, entry) == 1 && exit_count == 1);
  slots[0] = NIL;
  CHECK(jitd_enter(slots, (void *)1234, entry) == 100 + JITD_REASON_TYPE && exit_count == 2);
}
