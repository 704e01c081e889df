/* Leaf routines that make and compare strings, under the rules of ljit_leaf.c. */

#include <string.h>

#include "lstring.h"
#include "ltable.h"
#include "lvm.h"

/* A longer result may be past Lua's own limit. */
#define MAX_LEAF_LENGTH ((size_t)1 << 30)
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
  luaJ_initstamp(g, s, length);
  return s;
}

/* A string that was there already may be a key, whose node would keep the old stamp. */
TString *luaJ_newname(lua_State *L, const char *text, size_t length) {
  global_State *g = G(L);
  int before = g->strt.nuse;
  TString *s = luaS_newlstr(L, text, length);
  if (g->strt.nuse > before && luaJ_stampof(s) == 0 && g->jitstamps < USHRT_MAX)
    luaJ_setstamp(s, length, ++g->jitstamps);
  return s;
}

/* While the state is being made, it also fails for the shortest strings. */
TString *luaJ_intern(lua_State *L, const char *text, size_t length) {
  global_State *g = G(L);
  stringtable *table = &g->strt;
  unsigned int hash;
  TString *s;
  if (length <= 1) return length == 0 ? g->jitnames[LUAJ_EMPTY] : g->jitcharacters[cast_uchar(*text)];
  hash = luaJ_hashtext(text, length, g->seed);
  for (s = table->hash[lmod(hash, table->size)]; s != NULL; s = s->u.hnext)
    if (s->hash == hash && s->shrlen == length && luaJ_issametext(s->contents, text, length)) {
      if (isdead(g, s)) changewhite(s);
      return s;
    }
  if (l_unlikely(table->nuse >= table->size)) {
    if (table->size > MAX_INT / 4) return NULL;
    luaJ_withoutcollecting(g, luaS_resize(L, table->size * 2));
  }
  if ((s = allocatestring(g, LUA_VSHRSTR, length, hash)) == NULL) return NULL;
  s->shrlen = cast_byte(length);
  luaJ_copytext(s->contents, text, length);
  s->u.hnext = table->hash[lmod(hash, table->size)];
  table->nuse++;
  return table->hash[lmod(hash, table->size)] = s;
}

/* A string of a known length that is being written. A short one is interned only when it is complete. */
typedef struct Draft {
  TString *longstring;
  size_t length;
  char buffer[LUAI_MAXSHORTLEN];
} Draft;

/* Gives the place for the text, or null if there is no memory. */
l_sinline char *startdraft(lua_State *L, Draft *draft, size_t length) {
  draft->longstring = NULL;
  draft->length = length;
  if (length <= LUAI_MAXSHORTLEN) return draft->buffer;
  if ((draft->longstring = allocatestring(G(L), LUA_VLNGSTR, length, G(L)->seed)) == NULL) return NULL;
  draft->longstring->shrlen = 0xFF;
  draft->longstring->u.lnglen = length;
  return draft->longstring->contents;
}

l_sinline TString *finishdraft(lua_State *L, Draft *draft) {
  return draft->longstring != NULL ? draft->longstring : luaJ_intern(L, draft->buffer, draft->length);
}

static TString *join(lua_State *L, const Piece *pieces, ptrdiff_t n, size_t length) {
  Draft draft;
  char *out = startdraft(L, &draft, length);
  if (out == NULL) return NULL;
  for (; n > 0; n--, pieces++) out = luaJ_copytext(out, pieces->text, pieces->length);
  return finishdraft(L, &draft);
}

TString *luaJ_newstring(lua_State *L, const char *text, size_t length) {
  return length <= LUAI_MAXSHORTLEN ? luaJ_intern(L, text, length) : join(L, &(Piece){text, length}, 1, length);
}

static Piece integernumeral(lua_Integer i, char buffer[LUAJ_MAXNUMERAL]) {
  lua_Unsigned rest = i < 0 ? 0u - l_castS2U(i) : l_castS2U(i);
  char *end = buffer + LUAJ_MAXNUMERAL, *first = end;
  do *--first = '0' + rest % 10;
  while ((rest /= 10) != 0);
  if (i < 0) *--first = '-';
  return (Piece){first, end - first};
}

/* Gives no text for a float that only 'printf' can write. */
l_sinline Piece numeral(const TValue *number, char buffer[LUAJ_MAXNUMERAL]) {
  if (ttisinteger(number)) return integernumeral(ivalue(number), buffer);
  return (Piece){buffer, jitd_lua_float_numeral(fltvalue(number), buffer)};
}

/* Writes a number as 'tostring' does, and returns the length or zero. */
size_t luaJ_quicknumeral(const TValue *number, char *buffer) {
  char digits[LUAJ_MAXNUMERAL];
  Piece piece = numeral(number, digits);
  return luaJ_copytext(buffer, piece.text, piece.length) - buffer;
}

/* Tells whether the value is a string, or a number that 'numeral' can write. */
l_sinline int topiece(const TValue *v, Piece *piece, char buffer[LUAJ_MAXNUMERAL]) {
  if (ttisstring(v)) return *piece = (Piece){getstr(tsvalue(v)), tsslen(tsvalue(v))}, 1;
  return ttisnumber(v) && (*piece = numeral(v, buffer)).length != 0;
}

/* 'string.rep' with no separator. */
TString *luaJ_repeat(lua_State *L, TString *s, lua_Integer n) {
  size_t done = tsslen(s), length;
  Draft draft;
  char *out;
  if (n <= 0 || done == 0) return G(L)->jitnames[LUAJ_EMPTY];
  if (__builtin_mul_overflow(done, n, &length) || length > MAX_LEAF_LENGTH) return NULL;
  if ((out = startdraft(L, &draft, length)) == NULL) return NULL;
  luaJ_copytext(out, getstr(s), done);
  for (; done < length; done *= 2) luaJ_copytext(out + done, out, done < length - done ? done : length - done);
  return finishdraft(L, &draft);
}

/* 'table.concat' within the array part. It measures first, and so leaves floats, which are slow to write twice. */
TString *luaJ_joinelements(lua_State *L, Table *t, TString *separator, lua_Integer first, lua_Integer last) {
  Piece piece, between = separator != NULL ? (Piece){getstr(separator), tsslen(separator)} : (Piece){"", 0};
  char buffer[LUAJ_MAXNUMERAL], *out;
  size_t length = 0;
  Draft draft;
  lua_Integer i;
  if (first > last) return G(L)->jitnames[LUAJ_EMPTY];
  if (first < 1 || l_castS2U(last) > luaH_realasize(t)) return NULL;
  for (i = first; i <= last; i++) {
    if (ttisfloat(&t->array[i - 1]) || !topiece(&t->array[i - 1], &piece, buffer)) return NULL;
    if ((length += piece.length + between.length) > MAX_LEAF_LENGTH) return NULL;
  }
  if ((out = startdraft(L, &draft, length - between.length)) == NULL) return NULL;
  luaH_getint(t, last); /* it raises 'alimit' as the library would */
  for (i = first; i <= last; i++) {
    topiece(&t->array[i - 1], &piece, buffer);
    out = luaJ_copytext(out, piece.text, piece.length);
    if (i < last) out = luaJ_copytext(out, between.text, between.length);
  }
  return finishdraft(L, &draft);
}

/* Fails for an operand that needs a metamethod. */
TString *luaJ_concat(lua_State *L, StkId first, ptrdiff_t n) {
  Piece pieces[MAX_PIECES];
  char numerals[MAX_PIECES][LUAJ_MAXNUMERAL];
  size_t length = 0;
  ptrdiff_t i;
  if (n > MAX_PIECES) return NULL;
  for (i = 0; i < n; i++) {
    if (!topiece(s2v(first + i), &pieces[i], numerals[i])) return NULL;
    length += pieces[i].length;
  }
  /* Adding nothing to a long string does not copy it. */
  for (i = 0; i < n; i++)
    if (pieces[i].length == length && ttisstring(s2v(first + i))) return tsvalue(s2v(first + i));
  return join(L, pieces, n, length);
}

/* A message with the position of a line in front, as 'error' makes it. */
TString *luaJ_locate(lua_State *L, Proto *p, lua_Integer line, TString *message) {
  char source[LUA_IDSIZE] = "?", buffer[LUAJ_MAXNUMERAL];
  Piece pieces[] = {{source, 0}, {":", 1}, integernumeral(line, buffer), {": ", 2},
                    {getstr(message), tsslen(message)}};
  if (p->source != NULL) luaO_chunkid(source, getstr(p->source), tsslen(p->source));
  pieces[0].length = strlen(source);
  return join(L, pieces, 5, pieces[0].length + pieces[2].length + pieces[4].length + 3);
}

/* For a string or a number. Fails if its type has a '__tostring'. */
TString *luaJ_tostring(lua_State *L, TValue v) {
  Table *mt = G(L)->mt[ttype(&v)];
  char buffer[LUAJ_MAXNUMERAL];
  Piece piece;
  if (mt != NULL && !isempty(luaH_getshortstr(mt, G(L)->jitnames[LUAJ_TOSTRING]))) return NULL;
  if (ttisstring(&v)) return tsvalue(&v);
  return topiece(&v, &piece, buffer) ? luaJ_newstring(L, piece.text, piece.length) : NULL;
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
  return luaJ_newstring(L, piece.text, piece.length);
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
