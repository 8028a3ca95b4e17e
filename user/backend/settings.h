/* What a sampler is told to do. */
#pragma once

#include "kernel/event.h"
#include "naming/aggregator_settings.h"
#include "targets/host.h"
#include "targets/targets.h"
#include "workers/namer.h"

#define MAX_FREQUENCY_HZ 10000
#define MAX_PERIOD 1000000000000ULL

struct limits {
	uint64_t counts; /* 0 for these two: by CPUs and rate */
	uint64_t ring_bytes;
	uint64_t stacks;
	uint64_t files;
	uint64_t cgroups;
	uint64_t table_bytes;
	uint64_t name_bytes;
	uint64_t profile_nodes;
	uint64_t raw_bytes;    /* of samples that wait to be named; for perf, twice that for their
				  files */
	uint64_t memory_bytes; /* heap, blobs and maps together; 0 for no budget */
};

enum sampler_choice {
	SAMPLER_AUTO,
	SAMPLER_BPF,
	SAMPLER_PERF
};

enum wall_mode {
	WALL_NONE,
	WALL_ALL,
	WALL_OFF_CPU,
	WALL_BESIDE, /* a second profile, beside that of the event */
};

struct wall_settings {
	enum wall_mode mode;
	uint64_t period_ns;
	bool drops_idle; /* the threads that never ran */
};

struct sampler_settings {
	struct host host;
	struct targets targets;
	enum sampler_choice sampler;
	const char *btf_path; /* NULL for the kernel's own */
	struct event event;
	uint64_t period; /* in the event's units; nanoseconds for a clock */
	bool period_was_given;
	unsigned int frequency_hz; /* for an event that is no clock, a guess to size tables by */
	const group_vec *groups;   /* the root frames, outermost first */
	struct wall_settings wall;
	enum top_frame top;
	struct profile_keeps keeps;
	bool preloads;	      /* the files of running processes, before the first sample */
	uint64_t interval_ns; /* a daemon's, which drains less often while nothing is new; else 0 */
	uint64_t time_step_ns; /* to which the times of samples are kept; 0 for no times */
	bool is_live; /* intervals are so short that what names frames is kept between them */
	struct name_settings names;
	char *const *debug_dirs;	    /* ends in NULL */
	const struct fetch_settings *fetch; /* NULL if no debuginfod server is named */
	struct limits limits;
};

static inline bool settings_has_group(const struct sampler_settings *settings, enum group wanted)
{
	vec_for_each(group, settings->groups)
		if (*group == wanted)
			return true;
	return false;
}
