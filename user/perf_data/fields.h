/*
 * The fields of the kernel's records. Which ones a record has depends on its event, as
 * linux/perf_event.h says. Cursors and strings lead into the record.
 */
#pragma once

#include "backend/perf/records.h"
#include "perf_data/source.h"

struct recorded_sample {
	uint32_t event;
	uint32_t pid, tid;
	uint16_t mode; /* one of PERF_RECORD_MISC_CPUMODE_MASK */
	bool is_32_bit;
	uint64_t time_ns; /* 0 if it has none */
	uint64_t ip;
	uint64_t period;
	uint64_t cgroup_id;
	struct cursor counters; /* see fields_next_counter() */
	struct cursor chain;	/* addresses, innermost first, and PERF_CONTEXT marks */
	struct cursor calls;	/* struct perf_branch_entry, if the processor kept a call stack */
	struct cursor regs;	/* of user space: those of sample_regs_user, or none */
	struct cursor stack;	/* from the stack pointer up */
	size_t used_bytes;	/* of the record's body, as far as those cursors reach */
};

struct counter_value {
	uint64_t value;
	uint64_t id;
};

struct recorded_mapping {
	struct maps_line line;
	uint32_t pid;
	uint32_t generation;
	struct build_id build_id;
};

/* The index of the record's event, or -1. Those that perf has made up belong to the first. */
int fields_event(const struct header *header, const struct record *record);

/* Of any record but a sample. 0 if it has none. */
uint64_t fields_time_ns(const struct header *header, const struct record *record);

/* These return false if the record is malformed. */
bool fields_read_sample(const struct header *header, const struct record *record,
			struct recorded_sample *ret);
bool fields_read_mapping(const struct record *record, struct recorded_mapping *ret);

/* Makes the sample lead into a copy of its used bytes. */
void fields_move_sample(struct recorded_sample *sample, const uint8_t *from, const uint8_t *to);

/* The counters that were read with a sample, as with `-e '{a,b}:S'`. False after the last. */
bool fields_next_counter(struct cursor *counters, uint64_t read_format, struct counter_value *ret);

/* For a fork, an exit, or a change of name. */
struct perf_change fields_read_change(const struct record *record, uint64_t time_ns);
