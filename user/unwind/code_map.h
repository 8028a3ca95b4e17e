/*
 * What is known of a file's code, gathered from several sources: where functions lie, and
 * the unwind rule at each address. Addresses are the file's virtual ones.
 *
 * A source adds pieces, each with its rows, and then settles the map. Sources come in order
 * of trust: a piece that overlaps one already there is dropped.
 */
#pragma once

#include "base/map.h"
#include "elf/elf_file.h"
#include "unwind_rule.h"

#define CODE_MAX_ROWS (16 << 20)
#define CODE_MAX_RULES UINT16_MAX
#define CODE_MAX_PIECE_BYTES (1 << 24)
#define CODE_RECENT_BITS 11

struct code_piece {
	uint64_t start;
	uint64_t end;
	uint64_t function; /* where the function that it is part of starts */
	uint32_t first_row;
	uint32_t nr_rows;
};

/* A large library has a million. */
struct code_row {
	uint32_t from_start : 24;
	uint16_t rule; /* an index of `rules`; 0 is UNWIND_NONE */
} __attribute__((packed));

struct code_map {
	struct elf_file *elf;
	bool with_rules; /* if not, a source may leave rows out */
	unsigned int
		vector_granules; /* for arm64, the length of SVE's vectors in units of 8 bytes */
	VEC(struct code_piece) pieces;
	size_t nr_settled;
	VEC(struct code_row) rows;
	struct map rules;
	uint64_t underived_from; /* see code_map_leave_underived() */
	uint32_t underived_rule; /* 0 if nothing is */
	uint32_t recent_rules[1 << CODE_RECENT_BITS];
};

struct code_range {
	uint64_t start;
	uint64_t end;
};
typedef VEC(struct code_range) code_range_vec;

/* By start, for vec_sort(). */
int code_range_compare(const void *a, const void *b);

void code_map_init(struct code_map *map, struct elf_file *elf, bool with_rules);
void code_map_free(struct code_map *map);

/* False, with nothing begun, unless the range lies in an executable segment. A longer one than the
 * limit is cut. */
bool code_map_begin_piece(struct code_map *map, uint64_t start, uint64_t size, uint64_t function);

/* The rule holds from vaddr to the next row of the latest piece. Rows come in order. */
void code_map_add_row(struct code_map *map, uint64_t vaddr, const struct unwind_rule *rule);

void code_map_settle(struct code_map *map);

struct unwind_rule code_map_row_rule(const struct code_map *map, size_t row);

/* Among the settled pieces: NULL, and UNWIND_NONE, where there is none. */
const struct code_piece *code_map_piece_at(const struct code_map *map, uint64_t vaddr);
struct unwind_rule code_map_rule_at(const struct code_map *map, uint64_t vaddr);

/* The code that no piece covers, in order. The caller frees it. */
code_range_vec code_map_gaps(const struct code_map *map);

/* Gives the rule to all in the range that has none. The map must be settled, and is again. */
void code_map_fill(struct code_map *map, struct code_range range, const struct unwind_rule *rule);

/* In the table, all code from here on that no piece covers gets RULE_UNDERIVED: see code_parts.h.
 */
void code_map_leave_underived(struct code_map *map, uint64_t vaddr);

/* The table of unwind_table.h. The caller frees it. */
u32_vec code_map_to_table(const struct code_map *map);

/* Frees the rules, and keeps where the functions lie. */
void code_map_drop_rows(struct code_map *map);

#define RULE_UNDERIVED ((struct unwind_rule){ .kind = UNWIND_NONE, .flags = UNWIND_UNDERIVED })

/* The rule at the first instruction of a 64-bit function. */
#define RULE_AT_ENTRY                                                                    \
	(struct unwind_rule)                                                             \
	{                                                                                \
		.kind = UNWIND_OFFSET, .cfa_reg = UNWIND_SP, .cfa_off = 8, .ra_off = -8, \
		.fp_off = UNWIND_SAME, .bx_off = UNWIND_SAME                             \
	}

/* Where rbp is known to be the function's frame pointer. */
#define RULE_IN_FRAME                                                                     \
	(struct unwind_rule)                                                              \
	{                                                                                 \
		.kind = UNWIND_OFFSET, .cfa_reg = UNWIND_FP, .cfa_off = 16, .ra_off = -8, \
		.fp_off = -16, .bx_off = UNWIND_LOST                                      \
	}

/* For the code that a 64-bit signal handler returns to. */
#define RULE_AT_SIGRETURN                                                   \
	(struct unwind_rule)                                                \
	{                                                                   \
		.kind = UNWIND_SIGNAL, .cfa_reg = UNWIND_SP, .cfa_off = 160 \
	}
