/* Making foreign bytes fit to show, and comparing words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEXT_REPLACEMENT "\xef\xbf\xbd" /* U+FFFD */

/* Returns the bytes that the next character takes, with *code -1 if they are not one. */
size_t text_decode(const char *text, int32_t *code);
bool text_is_utf8(const char *text);

/*
 * Copies raw as valid UTF-8: a bad sequence becomes U+FFFD, and a control character, bidirectional
 * control or line separator becomes ?. What does not fit in size (at least 8) is cut between
 * characters and ends in "...". Returns the length.
 */
size_t text_clean(char *to, size_t size, const char *raw);

/* The rest of text after prefix, or NULL if it does not begin so. */
const char *text_after(const char *text, const char *prefix);
/* The same for whole parts of a path: the rest is empty, or begins with a slash. */
const char *text_after_path(const char *path, const char *directory);
bool text_ends_with(const char *text, const char *suffix);

/* The part of path after its last slash. */
const char *text_base_name(const char *path);

/* Insertions, deletions, changes and swaps of neighbours, over the first 255 bytes of each. */
unsigned int text_distance(const char *a, const char *b);
