/* Going through the intervals of a range, with the cgroups of some targets selected in each. */
#pragma once

#include "base/string_pool.h"
#include "history/interval_reader.h"
#include "workload/selector.h"

#define UNTIL_THE_END UINT64_MAX
#define MAX_OTHER_EVENTS 8
#define MAX_NAMED_FILES 20 /* of those that a scan skips */

/* What the daemon has sampled and not written yet. */
struct open_interval {
	struct interval_stamp stamp; /* with the least number that its file can get */
	int fd;			     /* of bytes like those of a file */
};

/* With no selector and no path, every cgroup is selected. */
struct history_query {
	const char *directory;
	uint64_t since_ms;
	uint64_t until_ms;
	const struct selector *selectors;
	size_t nr_selectors;
	const char *const *cgroup_paths;
	size_t nr_cgroup_paths;
	const char *event; /* NULL for that of the newest interval in the range */
	bool is_exact;	   /* intervals are cut at the range's ends, which are whole seconds */
	const struct open_interval *open; /* or NULL; it was fetched before the scan */
};

struct time_span {
	uint64_t start_ms;
	uint64_t end_ms;
	size_t nr_intervals;
};

struct coverage {
	struct time_span history;
	struct time_span covered; /* by the intervals that were used */
	uint64_t covered_ms;	  /* the length of that, without the gaps between intervals */
	size_t nr_uncut;	  /* that reach beyond an exact range, for lack of seconds */
	bool has_open;
	size_t nr_damaged; /* files, and blocks of packs */
	bool has_damaged_pack;
	char first_damaged[SKIPPED_FILE_BYTES]; /* its name, and what is wrong with it */
	size_t nr_of_other_events;
	char event[64];
	char other_event[64];			 /* the latest that was left out */
	char other_events[MAX_OTHER_EVENTS][64]; /* each once, as far as there is room */
};

struct scan_visitor {
	void *context;
	bool wants_stacks; /* the selected cgroups' stacks are loaded before each visit */
	/* -EBADMSG has the file named as damaged. Any other failure ends the scan. */
	int (*visit)(void *context, struct interval *interval);
	bool wants_seconds; /* it calls interval_second_totals() */
	bool is_quiet;	    /* of damage, which another scan tells of */
};

/* Visits in the order of time. Logs why it fails, and each file that it skips. */
int history_scan(const struct history_query *query, const struct scan_visitor *visitor,
		 struct coverage *ret);

/* Adds the name of every cgroup in the range, whatever the query selects. */
void history_list_names(const struct history_query *query, struct string_pool *names);
