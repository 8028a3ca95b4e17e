/* Building a text piece by piece, in a vector. */
#pragma once

#include "base/vec.h"

/* Adds to *text as printf would, and ends it with a NUL that is not counted. */
void text_append(char_vec *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds a word in single quotes, so that a shell takes it as it is. */
void text_append_quoted(char_vec *text, const char *word);

/* Leaves *text empty, and returns what text_append() has put there, for the caller to free. */
char *text_take(char_vec *text);
