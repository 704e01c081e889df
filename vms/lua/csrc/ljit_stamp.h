/*
** Stamps: small numbers that stand for the names of fields.
**
** A node has two spare bytes beside the tags of its value and its key. They hold the stamp of a key
** that is a short string. So compiled code checks a field's name and its value's type with one
** comparison.
**
** A string gets its stamp when it is made, if it is likely to name a field. No stamp is used twice, so a
** state that keeps loading new names runs out of them. A string with none has zero, and is known by address.
*/

#ifndef ljit_stamp_h
#define ljit_stamp_h

#include <string.h>

#include "lstate.h"

/* The first strings of a state are those of its libraries. */
#define LUAJ_EARLYSTRINGS 1024

/* The stamp follows the string's final zero, so that the text keeps its alignment. */
static inline unsigned short luaJ_stampof(const TString *s) {
  unsigned short stamp;
  memcpy(&stamp, s->contents + s->shrlen + 1, sizeof(stamp));
  return stamp;
}

static inline void luaJ_setstamp(TString *s, size_t length, unsigned short stamp) {
  memcpy(s->contents + length + 1, &stamp, sizeof(stamp));
}

#define luaJ_initstamp(g, s, length) \
  luaJ_setstamp(s, length, l_unlikely((g)->jitstamps < LUAJ_EARLYSTRINGS) ? ++(g)->jitstamps : 0)

/* Like 'luaS_newlstr', for a name or a constant of a program. */
LUAI_FUNC TString *luaJ_newname(lua_State *L, const char *text, size_t length);

#endif
