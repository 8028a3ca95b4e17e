/*
 * A pack holds up to an hour of intervals. A loose interval spells out every stack. A pack has each
 * name once, each of a cgroup's stacks once, and then only which stacks each interval had.
 *
 *     label | index, names | a block for each cgroup | index, names | label
 *
 * What all cgroups share is there twice, so that damage in one place costs one block at most.
 * docs/history-packs.md has the rest.
 */
#pragma once

#include <stdint.h>

#define PACK_FORMAT_VERSION 1
#define PACK_MAGIC "stackfold-pack\n"

#define PACK_MAX_INTERVALS 3600
#define PACK_MAX_ROWS (1 << 22) /* cgroups, summed over the intervals */
#define PACK_MAX_NAMES (1 << 24)
#define PACK_MAX_NODES (1 << 25) /* of the call trees of all blocks */
#define PACK_MAX_NAME_BYTES 4095
#define PACK_MAX_DEPTH 4096
#define PACK_MAX_STREAM_BYTES (1 << 27)
#define PACK_MAX_HELD_BYTES (1 << 30) /* of all streams together */

struct pack_label {
	char magic[16];
	uint32_t version;
	uint32_t index_size;
	uint32_t index_crc;
	uint32_t names_size;
	uint32_t blocks_size;
	uint32_t crc; /* of all the above */
};
_Static_assert(sizeof(struct pack_label) == 40, "a label has no padding");

enum index_stream {
	INDEX_INTERVALS,
	INDEX_FACTS,
	INDEX_ROWS,
	INDEX_REASONS,
	INDEX_BLOCKS,
	INDEX_OWNERS,
	INDEX_CHUNKS,
	NR_INDEX_STREAMS
};

enum block_stream {
	/* The cgroup's distinct stacks */
	BLOCK_NAMES,
	BLOCK_NR_CALLEES,
	BLOCK_CALLEES,
	BLOCK_KEPT,
	BLOCK_ADDED,
	BLOCK_RANKS,
	/* What each interval had of them */
	BLOCK_FRAME_FILES,
	BLOCK_STACKS,
	/* How often, and when. A timeline needs only these. */
	BLOCK_MEMBERS,
	BLOCK_SAMPLES,
	BLOCK_SECONDS,
	BLOCK_SECOND_SAMPLES,
	NR_BLOCK_STREAMS
};
