/* Which of perf's events is shown unless the user chooses, for perf.data and its text alike. */
#pragma once

#include "base/vec.h"

static inline size_t perf_event_rank(const char *name)
{
	static const char *const of_time[] = { "cpu-clock", "task-clock", "cycles", "cpu-cycles" };
	size_t rank = 0;

	while (rank < ARRAY_SIZE(of_time) && strcmp(name, of_time[rank]) != 0)
		rank++;
	return rank;
}

/*
 * The names have no modifiers. Events that measure time come first, and the others by name, since
 * the text need not say in which order they were recorded.
 */
static inline int perf_event_compare(const char *name, const char *other)
{
	return COMPARE(perf_event_rank(name), perf_event_rank(other)) ?: strcmp(name, other);
}
