/*
 * Which tasks a round with BPF goes through. Going through all of the host's finds every thread of
 * the targets, but costs as much for any other one. So while no task has been made on the host,
 * rounds go through only the few processes that are known, which takes Linux 6.1.
 */
#pragma once

#include "base/map.h"

struct iterators {
	int program_fd;
	int host_link;
	struct map processes; /* of the targets */
	uint64_t pruning_ns;  /* when those that have exited are next forgotten */
	bool can_narrow;
	long newest_pid; /* these two as of the last round through the host */
	uint64_t host_round_ns;
};

void iterators_init(struct iterators *iterators, int program_fd);

/* Call for each process of which a round finds a new thread. */
void iterators_note_process(struct iterators *iterators, uint32_t pid);

/* The descriptors of the links for the next round, which stay ours. The caller frees the list. */
u32_vec iterators_choose(struct iterators *iterators);
