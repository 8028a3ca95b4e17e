/* Puts a pack together in memory: first all its blocks, then its intervals with their rows. */
#pragma once

#include "history/interval_reader.h"
#include "history/pack/block_writer.h"
#include "history/pack/section.h"

struct pack_writer {
	struct section_coder coder;
	struct string_pool names;
	byte_vec blocks;
	byte_vec index[NR_INDEX_STREAMS];
	uint32_t nr_blocks;
	size_t nr_nodes;
	size_t nr_rows;
};

/* What one interval says of one cgroup, beside its stacks. */
struct pack_row {
	uint32_t block;
	uint32_t limit;
	uint64_t written;
	uint64_t kernel_only;
	uint64_t throttled_ns;
};

void pack_writer_init(struct pack_writer *writer);
void pack_writer_free(struct pack_writer *writer);

/*
 * The block must have been finished with this writer's names. `owner` is its labels, with tabs
 * between. Rows refer to it by the value that nr_blocks has before the call.
 */
void pack_writer_add_block(struct pack_writer *writer, const struct block_writer *block,
			   const char *owner);

/* `facts` are the lines of its index that are about no one cgroup. Its rows come next. */
void pack_writer_add_interval(struct pack_writer *writer, const struct interval_stamp *stamp,
			      uint32_t seconds_step, const char *facts, size_t nr_rows);
void pack_writer_add_row(struct pack_writer *writer, const struct pack_row *row,
			 const char *incomplete);

/* The most that it will have taken by the end of pack_writer_finish(), if nothing is added. */
size_t pack_writer_bytes(const struct pack_writer *writer);

/* Appends the file's bytes. -E2BIG if it is beyond the format's limits. */
int pack_writer_finish(struct pack_writer *writer, byte_vec *file);
