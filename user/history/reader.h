/*
 * Finds a history's intervals, loose or packed, while the daemon may be packing them. An interval
 * that is there both ways, as in a copy or after a crash, is one interval.
 */
#pragma once

#include "history/pack/pack.h"

/* Two packs take turns where the clock was set back. */
#define MAX_OPEN_PACKS 2

struct open_pack {
	struct history_file file;
	struct pack *pack;   /* or NULL */
	bool is_last_resort; /* it is damaged, and another pack may have its intervals */
};

/* Set the first field, and zero the rest. */
struct history_reader {
	int directory_fd; /* is closed with it */
	/*
	 * The daemon's reader follows no link. To save memory, it can visit only the cgroup that it
	 * loaded last.
	 */
	bool is_daemon;
	history_file_vec files;			/* as of the last listing */
	struct open_pack packs[MAX_OPEN_PACKS]; /* the latest first */
	struct history_file last;		/* that was read, or that failed */
};

void history_reader_free(struct history_reader *reader);

int history_reader_list(struct history_reader *reader);

/*
 * Reads an interval's index, and returns a descriptor for loading its cgroups, or a negative errno:
 * -ENOENT if it has been deleted. What it gives is valid until the next call on the reader.
 */
int history_reader_read(struct history_reader *reader, const struct interval_stamp *stamp,
			struct interval *interval);

/* Goes through the intervals that overlap a range, in the order of time, or against it. */
struct history_walk {
	struct history_reader *reader;
	uint64_t since_ms;
	uint64_t until_ms;
	bool is_backwards;
	history_file_vec files; /* that have yet to be looked into; the next is last */
	stamp_vec stamps;	/* of those that have; likewise */
};

/* Of the files that the reader has listed. A range of no length is a moment. */
struct history_walk history_walk_new(struct history_reader *reader, uint64_t since_ms,
				     uint64_t until_ms, bool is_backwards);

/* Before the first step, adds one that is in no file, if it is in the range. */
void history_walk_add(struct history_walk *walk, struct interval_stamp stamp);
void history_walk_free(struct history_walk *walk);

/*
 * 1 with the next interval, and 0 at the end. A negative errno is about the pack that the reader's
 * `last` names, and the walk can go on.
 */
int history_walk_next(struct history_walk *walk, struct interval_stamp *ret);

/* Those from a number on, in the order of their numbers, without any that cannot be read. */
void history_reader_list_from(struct history_reader *reader, uint64_t number, stamp_vec *stamps);
