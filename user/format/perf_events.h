/* Which of perf's events is shown, and how it is counted, for perf.data and its text alike. */
#pragma once

#include "base/memory.h"
#include "base/text.h"

#define PERF_VALUE_SAMPLES "samples"

/* What --value asks for: EVENT, "samples", or "samples:EVENT". */
struct perf_value {
	const char *event;   /* empty if none is named */
	bool counts_samples; /* even where their periods differ */
};

/* `value` may be NULL. The result points into it. */
static inline struct perf_value perf_value_parse(const char *value)
{
	const char *event = text_after(value ?: "", PERF_VALUE_SAMPLES ":");

	if (value && strcmp(value, PERF_VALUE_SAMPLES) == 0)
		event = "";
	return (struct perf_value){ event ?: value ?: "", event != NULL };
}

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
