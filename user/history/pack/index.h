/* A pack's index in memory: its intervals, their rows, and where its names and blocks lie. */
#pragma once

#include "history/catalog.h"
#include "history/pack/format.h"
#include "history/pack/section.h"
#include "profile/accounting.h"

struct indexed_interval {
	struct interval_stamp stamp; /* without is_wall, which only the file's name tells */
	uint32_t seconds_step;
	uint32_t first_row;
	uint32_t nr_rows;
	const char *facts;
};

struct indexed_row {
	uint32_t block;
	uint32_t member; /* of that block */
	uint32_t limit;
	uint64_t written;
	uint64_t kernel_only;
	uint64_t throttled_ns;
	const char *incomplete;
};

struct indexed_block {
	uint64_t offset; /* from the first block */
	struct pack_section section;
	uint32_t nr_members;
	char *labels[NR_OWNER_LABELS];
};

struct indexed_chunk {
	uint64_t offset; /* from the first chunk */
	struct pack_section section;
	uint32_t first_name;
	uint32_t nr_names;
};

/* Its strings lie in its streams. */
struct pack_index {
	VEC(struct indexed_interval) intervals; /* their numbers rise */
	VEC(struct indexed_row) rows;
	VEC(struct indexed_block) blocks;
	VEC(struct indexed_chunk) chunks;
	uint32_t nr_names;
	byte_vec streams[NR_INDEX_STREAMS];
};

/* Makes the rest of a zeroed index from its streams. -EBADMSG if they are malformed. */
int pack_index_parse(struct pack_index *index);

/* Leaves it zeroed. */
void pack_index_free(struct pack_index *index);

/* NULL unless it has one with that number, start and length. */
const struct indexed_interval *pack_index_find(const struct pack_index *index,
					       const struct interval_stamp *stamp);
