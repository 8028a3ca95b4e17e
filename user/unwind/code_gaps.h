/* The bytes of the code that has no rules, end to end. A position is an index of them. */
#pragma once

#include "elf/symbols.h"
#include "unwind/code_map.h"

#define FLOW_MAX_CODE_BYTES (2 << 20) /* of one file */

#define ALL_CODE ((struct code_range){ 0, UINT64_MAX })

struct code_gap {
	uint64_t vaddr;
	uint32_t position;
	uint32_t size;
};

struct code_gaps {
	VEC(struct code_gap) list;
	byte_vec code;	      /* with an x86 trap after each gap */
	uint64_t unread_from; /* where the limit was reached; or 0 */
};

/*
 * Leaves out what can only be padding or dead, and all beyond FLOW_MAX_CODE_BYTES. Of x86 code that
 * is many times that, it reads nothing: see code_parts.h.
 */
struct code_gaps code_gaps_read(const struct code_map *map, const struct symbols *symbols,
				struct code_range within);
void code_gaps_free(struct code_gaps *gaps);

/* The position at which the gap that holds this one ends. */
uint32_t code_gaps_end(const struct code_gaps *gaps, uint32_t position);

uint64_t code_gaps_to_vaddr(const struct code_gaps *gaps, uint32_t position);

/* False if vaddr is in no gap. */
bool code_gaps_to_position(const struct code_gaps *gaps, uint64_t vaddr, uint32_t *position);
