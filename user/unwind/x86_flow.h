/*
 * Unwind rules for x86-64 code that came with none: PLT stubs of lld and mold, start-up
 * code, hand-written assembly, and all of musl.
 */
#pragma once

#include "elf/symbols.h"
#include "unwind/code_map.h"

/* Covers what it can of the map's gaps, and leaves all beyond FLOW_MAX_CODE_BYTES underived. */
void x86_flow_add(struct code_map *map, const struct symbols *symbols);

/* The same for a part, which begins where a function does. It takes some 12 bytes for each byte. */
void x86_flow_add_within(struct code_map *map, const struct symbols *symbols,
			 struct code_range range);
