/* A block in memory: one cgroup's call tree, and the lines that each interval has in it. */
#pragma once

#include "base/cursor.h"
#include "history/pack/format.h"
#include "history/seconds.h"

#define BLOCK_ROOT 0

struct block_node {
	uint32_t parent;
	uint32_t name; /* the pack's */
	uint32_t memo; /* for pack/merger.c; 0 at first */
};

/* A copy of one reads the member's lines. */
struct block_member {
	uint32_t nr_lines; /* that are left */
	uint32_t stack;	   /* of the last */
	bool has_seconds;
	const char *frame_files;
	struct cursor stacks, samples, seconds, second_samples;
};

struct block {
	u32_vec names;
	VEC(struct block_node) nodes;
	u32_vec stacks; /* the node that each ends at */
	VEC(struct block_member) members;
	byte_vec streams[NR_BLOCK_STREAMS];
	uint64_t memo_owner; /* for pack/merger.c; 0 at first */
};

/*
 * Makes the rest of a zeroed block from its streams. It checks them all, so that reading lines
 * cannot fail. -EBADMSG if they are malformed, or have more than max_nodes.
 */
int block_parse(struct block *block, uint32_t nr_pack_names, size_t max_nodes);

/* Leaves it zeroed. */
void block_free(struct block *block);

/* Returns the node at which the next line ends. There must be one left. */
uint32_t block_take_line(const struct block *block, struct block_member *member, uint64_t *samples);

/* Replaces *seconds by those of that line. Call it after every line of a member, or after none. */
void block_take_seconds(struct block_member *member, uint64_t samples, second_count_vec *seconds);

/* The samples that each member of a block has in each second. */
struct block_totals {
	second_count_vec counts;
	u32_vec ends; /* in those, by member */
};

/* Makes zeroed totals from the streams that begin with BLOCK_MEMBERS. -EBADMSG if it cannot. */
int block_totals_parse(struct block_totals *totals, const byte_vec streams[NR_BLOCK_STREAMS]);
void block_totals_free(struct block_totals *totals);
