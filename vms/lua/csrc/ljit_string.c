/* Leaf routines that make and compare strings, under the rules of ljit_leaf.c. */

#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "lstring.h"
#include "ltable.h"
#include "lvm.h"

/* Room for any number, as lobject.c counts it. */
#define MAX_NUMERAL 44
#define MAX_PIECES 32
/* A miss of 'memchr' costs about what 'memmem' takes for so many bytes, and its setup so many misses. */
#define BYTES_PER_MISS 16
#define FREE_MISSES 8

typedef struct Piece {
  const char *text;
  size_t length;
} Piece;

static TString *fixedstring(lua_State *L, const char *text, size_t length) {
  TString *s = luaS_newlstr(L, text, length);
  /* A string that was there already is a reserved word or a metamethod's name, and so is fixed. */
  if (G(L)->allgc == obj2gco(s)) luaC_fix(L, obj2gco(s));
  return s;
}

void luaJ_initstrings(lua_State *L) {
  static const char *const others[] = {"", "integer", "float", "__metatable", "__pairs", "__tostring"};
  int i;
  for (i = 0; i <= UCHAR_MAX; i++) G(L)->jitcharacters[i] = fixedstring(L, &(char){(char)i}, 1);
  for (i = 0; i < LUAJ_NUMNAMES; i++) {
    const char *name = i < LUA_NUMTYPES ? ttypename(i) : others[i - LUA_NUMTYPES];
    G(L)->jitnames[i] = fixedstring(L, name, strlen(name));
  }
}

static TString *allocatestring(global_State *g, int tt, size_t length, unsigned int hash) {
  TString *s = luaJ_callalloc(g, NULL, LUA_TSTRING, sizelstring(length));
  if (l_unlikely(s == NULL)) return NULL;
  g->GCdebt += sizelstring(length);
  s->marked = luaC_white(g);
  s->tt = tt;
  s->next = g->allgc;
  g->allgc = obj2gco(s);
  s->hash = hash;
  s->extra = 0;
  s->contents[length] = '\0';
  return s;
}

static TString *intern(lua_State *L, const char *text, size_t length) {
  global_State *g = G(L);
  stringtable *table = &g->strt;
  unsigned int hash;
  TString *s;
  if (length <= 1) return length == 0 ? g->jitnames[LUAJ_EMPTY] : g->jitcharacters[cast_uchar(*text)];
  hash = luaS_hash(text, length, g->seed);
  for (s = table->hash[lmod(hash, table->size)]; s != NULL; s = s->u.hnext)
    if (s->hash == hash && s->shrlen == length && memcmp(s->contents, text, length) == 0) {
      if (isdead(g, s)) changewhite(s);
      return s;
    }
  if (l_unlikely(table->nuse >= table->size)) {
    if (table->size > MAX_INT / 4) return NULL;
    luaJ_withoutcollecting(g, luaS_resize(L, table->size * 2));
  }
  if ((s = allocatestring(g, LUA_VSHRSTR, length, hash)) == NULL) return NULL;
  s->shrlen = cast_byte(length);
  memcpy(s->contents, text, length);
  s->u.hnext = table->hash[lmod(hash, table->size)];
  table->nuse++;
  return table->hash[lmod(hash, table->size)] = s;
}

static TString *join(lua_State *L, const Piece *pieces, ptrdiff_t n, size_t length) {
  char buffer[LUAI_MAXSHORTLEN], *out = buffer;
  TString *s = NULL;
  if (length > LUAI_MAXSHORTLEN) {
    if ((s = allocatestring(G(L), LUA_VLNGSTR, length, G(L)->seed)) == NULL) return NULL;
    s->shrlen = 0xFF;
    s->u.lnglen = length;
    out = s->contents;
  }
  for (; n > 0; n--, pieces++) out = (char *)memcpy(out, pieces->text, pieces->length) + pieces->length;
  return s != NULL ? s : intern(L, buffer, length);
}

static Piece numeral(const TValue *number, char buffer[MAX_NUMERAL]) {
  size_t length;
  if (ttisinteger(number)) {
    lua_Integer i = ivalue(number);
    lua_Unsigned rest = i < 0 ? 0u - l_castS2U(i) : l_castS2U(i);
    char *end = buffer + MAX_NUMERAL, *first = end;
    do *--first = '0' + rest % 10;
    while ((rest /= 10) != 0);
    if (i < 0) *--first = '-';
    return (Piece){first, end - first};
  }
  length = lua_number2str(buffer, MAX_NUMERAL, fltvalue(number));
  if (strspn(buffer, "-0123456789") == length) {
    buffer[length++] = lua_getlocaledecpoint();
    buffer[length++] = '0';
  }
  return (Piece){buffer, length};
}

/* Fails for an operand that needs a metamethod. */
TString *luaJ_concat(lua_State *L, StkId first, ptrdiff_t n) {
  Piece pieces[MAX_PIECES];
  char numerals[MAX_PIECES][MAX_NUMERAL];
  size_t length = 0;
  ptrdiff_t i;
  if (n > MAX_PIECES) return NULL;
  for (i = 0; i < n; i++) {
    const TValue *v = s2v(first + i);
    if (!ttisstring(v) && !ttisnumber(v)) return NULL;
    pieces[i] = ttisstring(v) ? (Piece){getstr(tsvalue(v)), tsslen(tsvalue(v))} : numeral(v, numerals[i]);
    length += pieces[i].length;
  }
  /* Adding nothing to a long string does not copy it. */
  for (i = 0; i < n; i++)
    if (pieces[i].length == length && ttisstring(s2v(first + i))) return tsvalue(s2v(first + i));
  return join(L, pieces, n, length);
}

/* A message with the position of a line in front, as 'error' makes it. */
TString *luaJ_locate(lua_State *L, Proto *p, lua_Integer line, TString *message) {
  char source[LUA_IDSIZE] = "?", buffer[MAX_NUMERAL];
  Piece pieces[] = {{source, 0}, {":", 1}, numeral(&(TValue){{.i = line}, LUA_VNUMINT}, buffer), {": ", 2},
                    {getstr(message), tsslen(message)}};
  if (p->source != NULL) luaO_chunkid(source, getstr(p->source), tsslen(p->source));
  pieces[0].length = strlen(source);
  return join(L, pieces, 5, pieces[0].length + pieces[2].length + pieces[4].length + 3);
}

/* For a string or a number. Fails if its type has a '__tostring'. */
TString *luaJ_tostring(lua_State *L, TValue v) {
  Table *mt = G(L)->mt[ttype(&v)];
  char buffer[MAX_NUMERAL];
  Piece piece;
  if (mt != NULL && !isempty(luaH_getshortstr(mt, G(L)->jitnames[LUAJ_TOSTRING]))) return NULL;
  if (ttisstring(&v)) return tsvalue(&v);
  piece = numeral(&v, buffer);
  return join(L, &piece, 1, piece.length);
}

/* Gives nil for a string that is no numeral. */
void luaJ_tonumber(TString *s, StkId result) {
  if (luaO_str2num(getstr(s), s2v(result)) != tsslen(s) + 1) setnilvalue(s2v(result));
}

/* The bytes that 'string.sub' would return. */
static Piece slice(const TString *s, lua_Integer first, lua_Integer last) {
  lua_Integer length = (lua_Integer)tsslen(s);
  if (first < 0) first += length + 1;
  if (last < 0) last += length + 1;
  if (first < 1) first = 1;
  if (last > length) last = length;
  return first <= last ? (Piece){getstr(s) + first - 1, last - first + 1} : (Piece){"", 0};
}

TString *luaJ_substring(lua_State *L, TString *s, lua_Integer first, lua_Integer last) {
  Piece piece = slice(s, first, last);
  if (piece.length <= LUAI_MAXSHORTLEN) return intern(L, piece.text, piece.length);
  return join(L, &piece, 1, piece.length);
}

ptrdiff_t luaJ_substringis(TString *s, lua_Integer first, lua_Integer last, TString *expected) {
  Piece piece = slice(s, first, last);
  return piece.length == tsslen(expected) && memcmp(piece.text, getstr(expected), piece.length) == 0;
}

/*
** 'memchr' is several times as fast as 'memmem' while the needle's first byte is rare, and has no
** setup. Once that byte proves common, 'memmem' takes over.
*/
static const char *findtext(const char *from, const char *end, const char *needle, size_t length) {
  const char *start = from;
  size_t misses;
  if (length == 0) return from;
  for (misses = 0; (size_t)(end - from) >= length; from++, misses++) {
    if (misses > FREE_MISSES + (size_t)(from - start) / BYTES_PER_MISS) return memmem(from, end - from, needle, length);
    from = memchr(from, needle[0], end - from - (length - 1));
    if (from == NULL || memcmp(from + 1, needle + 1, length - 1) == 0) return from;
  }
  return NULL;
}

/* A plain 'string.find'. Returns the position of the match, or zero. */
ptrdiff_t luaJ_findplainly(TString *s, TString *needle, lua_Integer start) {
  Piece rest = slice(s, start, -1);
  const char *end = getstr(s) + tsslen(s), *found;
  if (start > (lua_Integer)tsslen(s) + 1) return 0;
  found = findtext(end - rest.length, end, getstr(needle), tsslen(needle));
  return found != NULL ? found - getstr(s) + 1 : 0;
}

ptrdiff_t luaJ_precedes(lua_State *L, TValue a, TValue b, ptrdiff_t orequal) {
  return orequal ? luaV_lessequal(L, &a, &b) : luaV_lessthan(L, &a, &b);
}
