/* The samples of one epoch as BPF gave them, with each distinct frame and stack held once. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "interpreter_abi.h"
#include "naming/interleave.h"
#include "profile/profile.h"

struct raw_frame {
	struct frame frame;
	/* What it stands for in the profile, outermost first: a run of raw_samples.names. */
	uint32_t first_name;
	uint32_t mapping; /* in the profile, or 0 */
	uint16_t nr_names;
	bool is_unnamed;	/* a file and an offset stand in */
	bool is_named_for_good; /* a later look at the open interval need not name it again */
};

/* A run of raw_samples.stack_frames, innermost first. */
struct raw_stack {
	uint64_t id;
	uint32_t first_frame;
	uint32_t nr_frames;
	bool hides_leaf; /* interpreted frames stand for it */
};

/* A code_record, in raw_samples.code_records. */
struct raw_code {
	uint64_t code_id;
	uint32_t at;
	uint32_t size;
};

/* Its key has no time, so that a stack is named and added to the profile once. */
struct raw_count {
	struct count_key key;
	uint64_t samples;
	uint32_t last_time; /* an index into raw_samples.times, plus one; or 0 */
};

/* When some of a count's samples were taken. */
struct raw_time {
	uint64_t time_ns;
	uint64_t samples;
	uint32_t length_ms; /* from then on, over which they are spread */
	uint32_t previous;  /* of the same count, as last_time */
};

struct raw_samples {
	struct profile *profile; /* that their names are in */
	struct map frames;
	struct map stacks;
	struct map counts;
	struct map codes;
	VEC(struct raw_time) times;
	byte_vec code_records;
	u32_vec stack_frames; /* indexes of frames */
	u32_vec names;	      /* frames of the profile */
	size_t nr_asked;      /* frames that kernel_names_ask() has seen */
	size_t nr_prepared;   /* likewise user_names_prepare() */
};

void raw_samples_init(struct raw_samples *raw);

/* Leaves it empty and usable. */
void raw_samples_free(struct raw_samples *raw);

void raw_samples_add_stack(struct raw_samples *raw, const struct stack_record *record, size_t size);

/* For a stack that was walked in user space. Returns its ID, or 0 if it is empty. */
uint64_t raw_samples_add_callers(struct raw_samples *raw, enum record_kind kind, const void *frames,
				 size_t size);

/* Appends the key's user leaf and its callers. False, with nothing added, if they are unknown. */
bool raw_samples_user_frames(const struct raw_samples *raw, const struct count_key *key,
			     frame_vec *frames);

void raw_samples_add_code(struct raw_samples *raw, const struct code_record *record, size_t size);

/* Empty if it never came. */
struct cursor raw_samples_find_code(const struct raw_samples *raw, uint64_t code_id);

/* False, with nothing added, unless both of the key's stacks have been. */
bool raw_samples_add_count(struct raw_samples *raw, const struct count_key *key, uint64_t samples);

/* The same, for samples that are spread over length_ns from the key's time. */
bool raw_samples_add_spread(struct raw_samples *raw, const struct count_key *key, uint64_t samples,
			    uint64_t length_ns);

/* A map of struct raw_count, which the caller frees. The stacks, frames and times stay. */
struct map raw_samples_take_counts(struct raw_samples *raw);

/* All the names of one frame are added in a row. */
void raw_samples_add_name(struct raw_samples *raw, struct raw_frame *frame, uint32_t profile_frame);

size_t raw_samples_bytes(const struct raw_samples *raw);
