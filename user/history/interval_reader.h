/* Reading an interval's file: its index first, and then only the stacks that are wanted. */
#pragma once

#include "history/seconds.h"
#include "profile/accounting.h"

/* Its strings lie in the interval's index. */
struct stored_cgroup {
	struct owner owner; /* without its `incomplete` */
	const char *incomplete;
	const char *frame_files; /* see frame_files.h; empty if they were not stored */
	uint64_t offset;
	uint64_t size;
	uint32_t crc;
	uint32_t limit; /* one more than an index into the accounting's throttled; or 0 */
	uint64_t throttled_ns;
	bool is_selected;
	size_t loaded_at;
	uint32_t source_index;	       /* for the interval's source to use */
	struct seconds_reader seconds; /* its totals, and then those of each line */
	uint64_t stored_samples;       /* as `written` was before any cut */
};

/* A file of code. Its strings lie in the index too. */
struct stored_file {
	const char *path;
	const char *build_id;
};

/* `stack` is without the count. `seconds` is empty if the interval has none. */
typedef void stack_visitor(void *context, const char *stack, size_t size, uint64_t samples);
typedef void timed_stack_visitor(void *context, const char *stack, size_t size, uint64_t samples,
				 const second_count_vec *seconds);

struct interval;

/* Where an interval's stacks and seconds come from. They give the whole, even after a cut. */
struct interval_source {
	int (*load)(struct interval *interval, struct stored_cgroup *cgroup);
	int (*visit_stacks)(struct interval *interval, const struct stored_cgroup *cgroup,
			    timed_stack_visitor *visit, void *context);
	int (*second_totals)(struct interval *interval, const struct stored_cgroup *cgroup,
			     second_count_vec *totals);
};

/* In the seconds of the whole interval. */
struct interval_part {
	uint32_t first;
	uint32_t end;
	uint32_t last_of_whole;
};

/* A zeroed one is ready, and it can be opened again and again. */
struct interval {
	struct interval_stamp stamp;
	struct accounting accounting; /* without owners */
	const char *host;
	bool has_inlines;
	/* 1 as a rule, and 0 without seconds. If more, samples are at the start of their step. */
	uint32_t seconds_step;
	bool is_cut; /* see interval_cut.h */
	struct interval_part cut;
	const struct interval_source *source; /* NULL for an interval's own file */
	void *source_context;
	VEC(struct stored_cgroup) cgroups;
	VEC(struct stored_file) files;
	/* If set, it gets the lines of each index that are not about a cgroup or the seconds. */
	char_vec *facts_copy;
	char_vec index;
	char_vec payload;    /* of the carriers */
	size_t payload_read; /* up to the end of the index, where the seconds begin */
	uint32_t nr_seconds; /* that those were written for */
	VEC(char *) texts;   /* strings of the cgroups that are not in the index */
	byte_vec loaded;
	char_vec lines;
	struct z_stream_s *inflater;
};

/* Whether it begins as the daemon's files do. */
bool interval_is_ours(int fd);

/* Begins another interval, with no cgroups or seconds yet, from what `facts_copy` got. */
int interval_set_facts(struct interval *interval, const char *facts);

/* -EBADMSG if it is damaged, and -EPROTONOSUPPORT if it is of a later format. */
int interval_read_index(struct interval *interval, int fd);

/* Reads and checks the bytes of the selected cgroups, so that none is used if one is damaged. */
int interval_load_selected(struct interval *interval, int fd);
int interval_load_only(struct interval *interval, int fd, struct stored_cgroup *cgroup);

/* Gives each line of a cgroup that has been loaded. */
int interval_visit_stacks(struct interval *interval, const struct stored_cgroup *cgroup,
			  stack_visitor *visit, void *context);

/* The same, with the seconds of each line. */
int interval_visit_timed_stacks(struct interval *interval, const struct stored_cgroup *cgroup,
				timed_stack_visitor *visit, void *context);

/* Replaces *totals by a cgroup's samples in each second. The cgroup need not be loaded. */
int interval_second_totals(struct interval *interval, const struct stored_cgroup *cgroup,
			   second_count_vec *totals);

/* Adds those of a text such as "no_rule=3,too_deep=1". */
void interval_add_reasons(reason_count_vec *counts, const char *text);

/* Appends such a text, without a NUL. */
void interval_print_reasons(const reason_count_vec *counts, char_vec *text);

/* Private: its one inflater, set to read `data`. */
struct z_stream_s *interval_reset_inflater(struct interval *interval, int window_bits,
					   const void *data, size_t size);

void interval_free(struct interval *interval);
