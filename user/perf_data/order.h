/*
 * Putting records into the order of their times. perf copies one CPU's ring after another, so a
 * sample may be written before the mapping that it lies in. It marks the end of each round over all
 * rings, after which nothing can come that is older than the newest record of the round before.
 */
#pragma once

#include "base/vec.h"

/* When so much waits, as in a recording with no rounds, the older half goes on. */
#define ORDER_MAX_BYTES (128 << 20)

struct order {
	/* Returns zero, or a negative errno that ends the reading. The item is freed afterwards. */
	int (*deliver)(void *context, void *item);
	void *context;
	size_t bytes; /* that wait */
	/* Private. */
	VEC(struct waiting_item) waiting;
	uint64_t nr_added;
	uint64_t newest_ns;
	uint64_t newest_of_last_round_ns;
};

void order_free(struct order *order);

/* Takes an item of that size from malloc(). One with a time of 0 is delivered at once. */
int order_add(struct order *order, uint64_t time_ns, void *item, size_t size);
int order_end_round(struct order *order);
int order_finish(struct order *order);
