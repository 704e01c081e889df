// Objects that are virtual, counted, weakly held or moved.

#include "rig.h"

typedef struct {
  int64_t count;
  uint64_t value;
} Cell;

static Cell heap[8];
static int allocated;
static const JitdAccess COUNT = {.alias_class = JITD_FRAME}, VALUE = {.alias_class = FIELDS, .offset = offsetof(Cell, value)};

static Cell *new_cell(void) { return &heap[allocated++]; }

static JitdValue allocate(void *data, JitdBuilder b, JitdValues fields) {
  JitdSignature signature = {.callee = jitd_pure_callee(JITD_INT)};
  signature.callee.effects = JITD_ALLOCATE;
  return jitd_call(b, signature, jitd_address_of(b, jitd_symbol(b, (size_t)new_cell, "new_cell")), JITD_NO_VALUES);
}

static void fill(void *data, JitdBuilder b, JitdValue cell, JitdValues fields) { jitd_initialize(b, cell, VALUE, fields.items[0]); }

// Puts slot 0 in a new cell, and returns that if slot 1 is nil.
static void boxes(void *data, JitdBuilder b) {
  uint32_t pc;
  JitdShape shape = {.size = sizeof shape, .kind = OBJECT, .token = jitd_symbol(b, 55, "cell"), .allocate = allocate, .fill = fill};
  begin(b);
  CHECK(jitd_is_collection_test_due(b, 4) && !jitd_is_collection_test_due(b, 4));
  JitdValue cell = jitd_new_object(b, &shape, JITD_VALUES(jitd_singleton(b, NIL)));
  jitd_update_object(b, cell, &shape, JITD_VALUES(jitd_get(b, 0)));
  CHECK(jitd_virtual_token(b, cell).id == shape.token.id && jitd_virtual_field(b, cell, 0).id == jitd_get(b, 0).id);
  jitd_set(b, 2, cell);
  jitd_continue_at(b, 1);
  CHECK(jitd_next_instruction(b, &pc, NULL));
  checked(b, 1, NIL);
  end(b, jitd_unboxed(b, jitd_materialize(b, jitd_get(b, 2))));
}

static uint64_t allocate_at_exit(void *data, const JitdExit *stopped, size_t shape, const JitdFields *fields) {
  CHECK(shape == 55);
  return (uint64_t)new_cell();
}

static void fill_at_exit(void *data, const JitdExit *stopped, size_t shape, uint64_t cell, const JitdFields *fields) {
  ((Cell *)cell)->value = GUEST_INT(jitd_field(fields, 0).payload);
}

static void add_count(JitdBuilder b, JitdValue cell, int64_t change) {
  jitd_store(b, cell, COUNT, jitd_op_int(b, JITD_IADD, jitd_load(b, cell, COUNT), change));
}

static void retain(void *data, JitdBuilder b, JitdValue cell) { add_count(b, cell, 1); }
static int64_t by_number(void *data, JitdValue value) { return value.id; }

// Takes over a count on the cell in slot 0, and stores the one that it holds in heap[2], if slot 1 is nil.
static void counts(void *data, JitdBuilder b) {
  uint32_t pc;
  JitdValue spare;
  jitd_count_references(b, JITD_SET(OBJECT), retain, NULL);
  begin(b);
  JitdValue holder = jitd_boxed(b, OBJECT, address(b, (size_t)&heap[2])), outer = checked(b, 0, OBJECT);
  jitd_set_uncounted(b, holder);
  CHECK(!jitd_is_counted(b, holder) && jitd_is_counted(b, outer) && jitd_is_held(b, outer));
  jitd_own(b, outer);
  jitd_continue_at(b, 1);
  CHECK(jitd_next_instruction(b, &pc, NULL));
  checked(b, 1, NIL);
  JitdValue inner = jitd_load_value(b, jitd_get(b, 0), VALUE, JITD_SET(OBJECT));
  jitd_set(b, 0, inner);
  jitd_protect_one(b, inner);
  jitd_protect(b);
  jitd_sort_counts(b, by_number, NULL);
  CHECK(jitd_take_spare_counts(b, NULL, 0) == 1 && jitd_take_spare_counts(b, &spare, 1) == 1);
  add_count(b, spare, -1);
  jitd_store_value(b, holder, VALUE, jitd_give(b, inner));
  end(b, jitd_int(b, 0));
}

static bool report_count(void *data, const JitdExit *stopped, uint64_t *result) {
  JitdGuestValue counted;
  CHECK(jitd_exit_counts(stopped, &counted, 1) == 1);
  *result = counted.payload;
  return false;
}

static size_t handle;

static void names_moving(void *data, JitdBuilder b) {
  begin(b);
  end(b, jitd_unboxed(b, jitd_moving_object(b, OBJECT, handle, "cell")));
}

static size_t next_cell(void *data, size_t old) { return old + sizeof(Cell); }

static void names_fixed(void *data, JitdBuilder b) {
  begin(b);
  end(b, jitd_address_of(b, jitd_object(b, (size_t)heap, "cell")));
}

static void store_bare(void *data, JitdBuilder b, uint32_t slot, JitdValue value) {
  jitd_store(b, jitd_frame_base(b), (JitdAccess){.alias_class = JITD_FRAME, .offset = 8 * slot}, value);
}

static void stores_bare(void *data, JitdBuilder b) {
  begin(b);
  jitd_set_storage(b, 1, store_bare, NULL);
  for (uint32_t slot = 0; slot < SLOT_COUNT; slot++) jitd_set(b, slot, jitd_int(b, 64));
  jitd_write_out(b);
  end(b, jitd_int(b, 0));
}

int main(void) {
  open_rig((JitdVmSpec){.allocate_object = allocate_at_exit, .fill_object = fill_at_exit});
  size_t entry = compile(boxes);
  CHECK(call(entry, GUEST_INT(7), NIL) && run.result == (uint64_t)&heap[0] && heap[0].value == GUEST_INT(7));
  CHECK(!call(entry, GUEST_INT(8), INT) && slots[2] == (uint64_t)&heap[1] && heap[1].value == GUEST_INT(8) && allocated == 2);

  open_rig((JitdVmSpec){.exit = report_count});
  entry = compile(counts);
  heap[0] = (Cell){2, (uint64_t)&heap[1]}, heap[1] = (Cell){1, NIL};
  CHECK(call(entry, (uint64_t)heap, NIL) && heap[0].count == 1 && heap[1].count == 2 && heap[2].value == (uint64_t)&heap[1]);
  CHECK(call(entry, (uint64_t)heap, INT) && run.result == (uint64_t)heap && heap[0].count == 1);

  open_rig((JitdVmSpec){.moving_kinds = JITD_SET(OBJECT)});
  handle = jitd_vm_handle(vm, (size_t)heap);
  entry = compile(names_moving);
  jitd_vm_objects_moved(vm, next_cell, NULL);
  CHECK(jitd_vm_locate(vm, handle) == (size_t)&heap[1] && call(entry, NIL, NIL) && run.result == (uint64_t)&heap[1]);

  open_rig((JitdVmSpec){0});
  jitd_vm_note_hidden_stacks(vm);
  jitd_vm_remember(vm, (size_t)heap);
  entry = compile(names_fixed);
  CHECK(jitd_vm_is_remembered(vm, (size_t)heap) && call(entry, NIL, NIL) && run.result == (uint64_t)heap);
  jitd_vm_object_died(vm, (size_t)heap);
  CHECK(!jitd_vm_is_remembered(vm, (size_t)heap) && !call(entry, NIL, NIL) && run.reason == JITD_REASON_INVALIDATED);

  open_rig((JitdVmSpec){0});
  CHECK(call(compile(stores_bare), NIL, NIL) && slots[0] == 64 && slots[1] == NIL);
}
