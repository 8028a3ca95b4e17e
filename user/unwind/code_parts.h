/*
 * A file may have far more code without rules than could be followed when it is loaded: Chromium
 * has 200 MB. Its table marks that code as underived, and the rules of a part are derived when a
 * walk first comes to it. Only for x86-64.
 */
#pragma once

#include "unwind/code_map.h"

#define CODE_PART_SHIFT 14
#define MAX_PARTS_AT_ONCE 64

struct code_parts {
	uint32_t count;
	uint32_t numbers[MAX_PARTS_AT_ONCE]; /* rising */
};

static inline uint32_t code_part_of(uint64_t file_off)
{
	return file_off >> CODE_PART_SHIFT;
}

/*
 * Derives rules from the instructions alone, into a map that is empty. Those that fall outside the
 * parts are of functions that may have been seen only in part, and must not be used.
 */
void code_parts_derive(struct code_map *map, const struct code_parts *parts);
