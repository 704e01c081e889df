/* What CPython's own tables say of each opcode. */

#include "jitd.h"

#define NEED_OPCODE_METADATA
#include <internal/pycore_opcode_metadata.h>

int jitd_cache_units(uint8_t opcode) {
    return _PyOpcode_Caches[opcode];
}

/* Both count the operands that stay, and are negative for an unknown opcode. */
int jitd_popped(uint8_t opcode, int oparg) {
    return _PyOpcode_num_popped(opcode, oparg);
}

int jitd_pushed(uint8_t opcode, int oparg) {
    return _PyOpcode_num_pushed(opcode, oparg);
}

const char *jitd_opcode_name(uint8_t opcode) {
    return _PyOpcode_OpName[opcode] ? _PyOpcode_OpName[opcode] : "unknown";
}
