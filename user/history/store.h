/*
 * Writes intervals to a history from a thread of its own, so that no disk can hold up sampling.
 * What cannot be written waits in a bounded backlog. Between writes, that thread packs.
 */
#pragma once

#include "history/packing.h"
#include "history/reach.h"

struct store_settings {
	const char *directory;
	struct retention retention;
	size_t max_backlog_bytes; /* packing may take as much again */
	/* Or NULL: a history that nothing writes to any more. It gets the room that is to spare. */
	const char *left_behind;
};

struct store_status {
	uint64_t nr_written; /* intervals, since the start */
	uint64_t nr_deleted;
	uint64_t nr_dropped; /* from a full backlog */
	uint64_t dropped_samples;
	uint64_t nr_failures; /* to write */
	size_t nr_waiting;
	size_t waiting_bytes;
	size_t nr_files;
	uint64_t disk_bytes;
	uint64_t last_number; /* of an interval on disk */
	struct reach reach;
	struct packing_counts packing;
	int error; /* of the last write */
};

struct store;

/* The new thread inherits the caller's blocked signals. Logs why it fails. */
int store_open(const struct store_settings *settings, struct store **ret);

/*
 * The observer is called for each new file, in the store's thread, until store_close() returns. It
 * must not block.
 */
typedef void store_observer(void *context, struct interval_stamp stamp);
void store_observe(struct store *store, store_observer *observer, void *context);

/* The store frees the bytes. It never waits for the disk. */
void store_submit(struct store *store, struct interval_stamp stamp, byte_vec bytes,
		  uint64_t nr_samples);

/* Any thread may call this. */
struct store_status store_status(struct store *store);

/* Writes what waits, and frees the store. Logs what could not be written, and fails then. */
int store_close(struct store *store);
