/* The rest of a walk that BPF could not finish: gives stack_walk() the words that BPF sent. */
#pragma once

#include "code/code_files.h"
#include "naming/interleave.h"

struct deferred_record;

struct deferred_sample {
	struct count_key key; /* with the stacks that BPF sent */
	frame_vec frames;     /* so far, the leaf first */
	struct deferred_record *record;
	size_t record_bytes;
	uint64_t deadline_ns;
};

/* Copies the record. The caller adds the frames that BPF has walked. */
void deferred_sample_init(struct deferred_sample *deferred, const struct deferred_record *record,
			  size_t size);
void deferred_sample_free(struct deferred_sample *deferred);

/* Goes as far as the tables allow. Returns whether it waits for one; if not, key.stop says why. */
bool deferred_walk(struct deferred_sample *deferred, struct code_files *files);
