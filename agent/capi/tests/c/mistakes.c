// What a host gets wrong is an error with a cause.

#include "rig.h"

static void (*mistake)(JitdBuilder b);

static void instruction(void *data, JitdBuilder b, uint32_t pc) {
  if (pc == 1) mistake(b);
  if (pc == 2) jitd_ret(b, jitd_int(b, 0));
}

static void translate(void *data, JitdBuilder b) {
  jitd_translate(b, &(JitdFrame){.size = sizeof(JitdFrame), .function = function, .flow = flow}, instruction, NULL);
}

static void refuses(void (*wrong)(JitdBuilder b), const char *call_name, const char *words) {
  char place[100];
  snprintf(place, sizeof place, "`%s` at pc 1 of area", call_name);
  open_rig((JitdVmSpec){0});
  mistake = wrong;
  CHECK(!try_compile(translate) && events[0] == '0' + JITD_EVENT_ABORT && strstr(events, place) && strstr(events, words));
}

static void no_such_value(JitdBuilder b) { jitd_set(b, 0, (JitdValue){9999}); }
static void no_such_op(JitdBuilder b) { jitd_op(b, 9999, JITD_NO_VALUES); }
static void no_such_label(JitdBuilder b) { jitd_goto(b, (JitdLabel){9999}, JITD_NO_VALUES); }
static void no_such_symbol(JitdBuilder b) { jitd_address_of(b, (JitdSymbol){9999}); }
static void no_such_kind(JitdBuilder b) { jitd_singleton(b, 256 + NIL); }
static void no_operands(JitdBuilder b) { jitd_op(b, JITD_IADD, (JitdValues){NULL, 2}); }
static void too_few_operands(JitdBuilder b) { jitd_op(b, JITD_IADD, JITD_VALUES(jitd_argument(b))); }
static void unchecked_operand(JitdBuilder b) { jitd_op_int(b, JITD_IADD, jitd_get(b, 0), 1); }
static void odd_width(JitdBuilder b) { jitd_load(b, jitd_argument(b), (JitdAccess){.bytes = 3}); }
static void own_complaint(JitdBuilder b) { jitd_misuse(b, "LOAD", "no such constant"); }
static void no_such_class(JitdBuilder b) { jitd_load(b, jitd_argument(b), (JitdAccess){.alias_class = 9}); }
static void narrow_value(JitdBuilder b) { jitd_load_value(b, jitd_argument(b), (JitdAccess){.bytes = 4}, 1); }
static void returns_condition(JitdBuilder b) { jitd_ret(b, jitd_bool(b, true)); }
static void no_frame(JitdBuilder b) { jitd_push_frame(b, NULL); }

static void value_of_another_path(JitdBuilder b) {
  JitdLabel other = jitd_label(b);
  jitd_require(b, jitd_op_int(b, JITD_IEQ, jitd_argument(b), 1), (JitdOtherwise){.label = other});
  JitdValue loaded = jitd_load(b, jitd_argument(b), (JitdAccess){0});
  jitd_ret(b, loaded);
  jitd_bind(b, other, NULL, 0);
  jitd_ret(b, loaded);
}

int main(void) {
  refuses(no_such_value, "jitd_set", "9999 is no value");
  refuses(no_such_op, "jitd_op", "9999 is no JitdOp");
  refuses(no_such_label, "jitd_goto", "no label");
  refuses(no_such_symbol, "jitd_address_of", "no symbol");
  refuses(no_such_kind, "jitd_singleton", "258 is no kind");
  refuses(no_operands, "jitd_op", "NULL");
  refuses(too_few_operands, "jitd_op", "it got 1 operands; give it 2");
  refuses(unchecked_operand, "jitd_op_int", "may be object or int or nil; use what `jitd_require_kind` returns");
  refuses(odd_width, "jitd_load", "3 bytes");
  refuses(own_complaint, "LOAD", "no such constant");
  refuses(no_such_class, "jitd_load", "no alias class 9; declare it");
  refuses(narrow_value, "jitd_load_value", "takes 8 bytes");
  refuses(returns_condition, "jitd_ret", "got a condition; choose between two values with `jitd_select`");
  refuses(no_frame, "jitd_push_frame", "NULL");

  open_rig((JitdVmSpec){0});
  mistake = value_of_another_path;
  CHECK(!try_compile(translate) && strstr(events, "on a path that has not made it") && !strstr(events, "IR"));
  JitdVmSpec boxed = {.size = sizeof boxed, .encoding = JITD_NAN_BOXED, .kinds = &(JitdKind){"null", JITD_REPR_UNIT, 0x7ffc}, .kind_count = 1};
  FAILS(jitd_vm_new(agent, &boxed), "kind null has the tag 0x7ffc, and needs one from 0xfff9 to 0xffff, or else");
  boxed.encoding = JITD_NAN_MASKED;
  FAILS(jitd_vm_new(agent, &boxed), "needs `tags`");

  FAILS(jitd_agent_new(NULL), "NULL");
  FAILS(jitd_agent_new(&(JitdAgentSpec){0}), "set it to its sizeof");
  FAILS(jitd_agent_new(&(JitdAgentSpec){.size = sizeof(JitdAgentSpec), .options = "treshold=2"}), "threshold");
  FAILS(jitd_agent_stat(agent, "compilez"), "no counter");
  FAILS(jitd_agent_observe(agent, note_event, events), "already");
  FAILS(jitd_vm_new(agent, &(JitdVmSpec){.size = sizeof(JitdVmSpec), .encoding = 9}), "no JitdEncoding");
  FAILS(jitd_vm_new(NULL, &(JitdVmSpec){.size = sizeof(JitdVmSpec), .kind_count = 1}), "NULL");
  FAILS(jitd_function_new(&(JitdFunctionSpec){.size = sizeof(JitdFunctionSpec)}), "instructions");
  FAILS(jitd_flow_new(UINT32_MAX), "instructions");
  FAILS(jitd_flow_add_successor(flow, 0, 1), "has been used");
  FAILS(jitd_vm_count(vm, NULL, 0, translate, NULL), "NULL");
  FAILS(jitd_int(NULL, 1).id, "NULL");
  FAILS(jitd_site_seen(jitd_function_site(function, LENGTH), JITD_RESULT).count, "NULL");
  FAILS(jitd_site_seen(jitd_function_site(function, 0), 99).count, "no JitdChannel");
  FAILS(jitd_stress(NULL, NULL), "NULL");

  // A caller from before a struct grew.
  JitdAgent *old = jitd_agent_new(&(JitdAgentSpec){.size = offsetof(JitdAgentSpec, interpreter), .options = "", .interpreter = (char *)1});
  CHECK(old);
  jitd_agent_free(old);
}
