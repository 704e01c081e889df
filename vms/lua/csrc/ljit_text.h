/*
** Copies, compares and hashes short text with a few words each, where a call of the C library or a
** loop over bytes would take several times as long. None reads outside the text.
*/

#ifndef ljit_text_h
#define ljit_text_h

#include <stdint.h>
#include <string.h>

static inline uint64_t luaJ_load(const char *from, size_t bytes) {
  uint64_t word = 0;
  memcpy(&word, from, bytes);
  return word;
}

/* Returns the end of the copy. */
static inline char *luaJ_copytext(char *to, const char *from, size_t n) {
  if (n > 16)
    memcpy(to, from, n);
  else if (n >= 8)
    memcpy(to, from, 8), memcpy(to + n - 8, from + n - 8, 8);
  else if (n >= 4)
    memcpy(to, from, 4), memcpy(to + n - 4, from + n - 4, 4);
  else if (n > 0)
    to[0] = from[0], to[n / 2] = from[n / 2], to[n - 1] = from[n - 1];
  return to + n;
}

/* A word with each byte of a text of up to eight. */
static inline uint64_t luaJ_pack(const char *text, size_t n) {
  if (n >= 4) return luaJ_load(text, 4) | luaJ_load(text + n - 4, 4) << 32;
  return n == 0 ? 0 : luaJ_load(text, 1) | luaJ_load(text + n / 2, 1) << 8 | luaJ_load(text + n - 1, 1) << 16;
}

static inline int luaJ_issametext(const char *a, const char *b, size_t n) {
  size_t at;
  if (n <= 8) return luaJ_pack(a, n) == luaJ_pack(b, n);
  for (at = 0; at + 8 < n; at += 8)
    if (luaJ_load(a + at, 8) != luaJ_load(b + at, 8)) return 0;
  return luaJ_load(a + n - 8, 8) == luaJ_load(b + n - 8, 8);
}

/* Each bit of the result depends on each bit of the word. */
static inline uint64_t luaJ_scramble(uint64_t word) {
  unsigned __int128 product = (unsigned __int128)word * 0x9E3779B97F4A7C15u;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The seed is random, as in stock Lua, so no order of string keys is lost that a program could count on. */
static inline unsigned int luaJ_hashtext(const char *text, size_t n, unsigned int seed) {
  uint64_t hash = luaJ_scramble((uint64_t)seed << 32 ^ n);
  size_t at;
  for (at = 0; at + 8 < n; at += 8) hash = luaJ_scramble(hash ^ luaJ_load(text + at, 8));
  hash = luaJ_scramble(hash ^ (n > 8 ? luaJ_load(text + n - 8, 8) : luaJ_pack(text, n)));
  return (unsigned int)(hash ^ hash >> 32);
}

#endif
