/*
 * Entries that name generated code, oldest first, and the lines of a perf-PID.map, in which a
 * runtime gives them: START SIZE NAME, with the numbers in hex.
 */
#pragma once

#include "base/cursor.h"

#define JIT_MAX_NAME_BYTES 1024
/* A little more than is shown, so that the cut is marked. */
#define JIT_KEPT_NAME_BYTES (JIT_MAX_NAME_BYTES + 4)

/* The name ends at a NUL, or after name_bytes. */
void jit_map_add(byte_vec *entries, uint64_t start, uint64_t size, const char *name,
		 size_t name_bytes);

/* Says that the code which began at `from` has moved. jit_map_append() gives it its name. */
void jit_map_add_move(byte_vec *entries, uint64_t from, uint64_t to, uint64_t size);

struct jit_range {
	uint64_t start;
	uint64_t end;
};

/*
 * Appends newer entries, but for those that lie wholly in `unwanted`, and names those that are
 * moves. Beyond max_bytes, moves get no name.
 */
void jit_map_append(byte_vec *entries, struct cursor newer, struct jit_range unwanted,
		    size_t max_bytes);

/*
 * Appends an entry for each whole line, passing over those that are malformed, and returns how
 * many bytes of text that used.
 */
size_t jit_map_parse(const char *text, size_t size, byte_vec *entries);

/* Drops the oldest entries until at most max_bytes are left. */
void jit_map_keep_newest(byte_vec *entries, size_t max_bytes);

/* Sets each name that is known, and leaves the others alone. addresses are sorted, and names lead
 * into entries. */
void jit_map_find(struct cursor entries, const uint64_t *addresses, size_t count,
		  const char **names);
