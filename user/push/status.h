/* What has become of the intervals that were to be pushed, since the start. */
#pragma once

#include "base/memory.h"
#include "http/failure.h"

enum push_outcome {
	PUSH_SENT,
	PUSH_REJECTED,
	PUSH_TOO_OLD,
	PUSH_UNREADABLE,
	NR_PUSH_OUTCOMES
};

struct push_status {
	/* An interval counts by its parts' worst outcome, which is the last in the enum. */
	uint64_t intervals[NR_PUSH_OUTCOMES];
	uint64_t samples[NR_PUSH_OUTCOMES];
	uint64_t nr_profiles_sent;
	uint64_t nr_profiles_rejected;
	uint64_t sent_bytes;
	uint64_t failures[NR_FAILURE_KINDS];
	uint64_t last_success_wall_ns;
	size_t nr_waiting;
};
