/*
 * Cuts an interval into the profiles that are pushed: one for each cgroup, or more where that would
 * be too large. The same file always gives the same parts, so an index tells which have been sent.
 */
#pragma once

#include "push/series.h"

/* Before compression. Pyroscope allows 4 MiB, but its rate limit never lets 2 pass. */
#define MAX_PART_BYTES (1 << 20)
#define MAX_PART_STACKS 16000

struct part {
	uint64_t index;
	uint64_t samples;
	uint64_t series_hash;
	size_t max_bytes; /* before compression */
	char *service;
	byte_vec request;
};

void part_free(struct part *part);

struct part_sink {
	void *context;
	bool (*wants)(void *context, uint64_t index);
	void (*receive)(void *context, struct part part);
};

/* The interval's index has been read. Returns how many samples could not be. */
uint64_t parts_cut(struct interval *interval, int fd, const struct push_settings *settings,
		   struct part_sink sink);
