/* Turns the lines that one cgroup has in a run of intervals into the streams of a block. */
#pragma once

#include "history/pack/format.h"
#include "history/seconds.h"
#include "profile/profile.h"

struct block_writer {
	struct string_pool names;
	struct profile *tree; /* only its nodes are used, with IDs in `names` for frames */
	char_vec previous;    /* line, as the next mostly begins alike */
	VEC(struct written_frame {
		uint32_t end; /* in that line */
		uint32_t node;
	})
	trail;
	u32_vec lines;	     /* the node that each ends at */
	u32_vec member_ends; /* in the lines */
	byte_vec streams[NR_BLOCK_STREAMS];
	bool has_seconds; /* the member at hand */
	bool has_failed;  /* a line was beyond the format's limits, or its seconds did not add up */
};

void block_writer_init(struct block_writer *writer);
void block_writer_free(struct block_writer *writer);

/* A member is what one interval has of the cgroup. Its lines are added between these two. */
void block_writer_begin_member(struct block_writer *writer, bool has_seconds,
			       const char *frame_files);
void block_writer_end_member(struct block_writer *writer);

/* A timed_stack_visitor. */
void block_writer_add_line(void *writer, const char *stack, size_t size, uint64_t samples,
			   const second_count_vec *seconds);

/* The most that it will have taken by the end of block_writer_finish(). */
size_t block_writer_bytes(const struct block_writer *writer);

/* Completes the streams, and adds its names to the pack's. Call it once. */
void block_writer_finish(struct block_writer *writer, struct string_pool *pack_names);
