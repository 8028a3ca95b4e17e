/*
 * Gets the parts of one interval after another to the server, however long that takes, and keeps
 * the bookmark and the figures. Only the pusher's thread uses it.
 */
#pragma once

#include "base/string_pool.h"
#include "http/client.h"
#include "push/bookmark.h"
#include "push/pace.h"
#include "push/parts.h"
#include "push/queue.h"

/* No request is begun later than this after the daemon was told to end. */
#define LAST_REQUEST_S 3

/* A part that is not settled: neither accepted nor given up. */
struct pending {
	struct part part;
	struct interval_stamp stamp;
	bool was_refused; /* at its last try; see VERDICT_REFUSED */
	/* For a suspect. */
	unsigned int nr_strikes;   /* times that another was accepted just after it was refused */
	enum push_outcome outcome; /* of the rest of its interval, once that has ended */
};
typedef VEC(struct pending) pending_vec;

struct delivery {
	const struct push_settings *settings;
	const char *directory;
	char *bookmark_path;
	struct push_queue *queue;
	struct pace pace;
	struct client client;
	/* It has the suspects as settled, so it is not saved while any is left. */
	struct bookmark bookmark;
	struct push_status status;
	bool has_given_up; /* as the daemon ends; the rest is for the next one */

	/* The interval at hand. */
	struct interval_stamp stamp;
	enum push_outcome outcome;
	pending_vec batch;
	bool has_sent;

	pending_vec suspects; /* set aside from this interval or earlier ones, the oldest first */
	struct map refused_series; /* of hashes: those of which a suspect was given up */

	unsigned int warned_kinds; /* of failure, since all was last well */
	bool has_warned_of_age;
	bool has_warned_of_bookmark;
	struct string_pool logged_topics;
	uint64_t forget_topics_ns;
};

/* The pointers must outlive it. Logs why it fails. Free it either way. */
int delivery_init(struct delivery *delivery, const struct push_settings *settings,
		  const char *directory, struct push_queue *queue, uint64_t interval_ms);

/* The end sends what is left, and moves the bookmark past the interval, unless it gives up. */
void delivery_begin(struct delivery *delivery, struct interval_stamp stamp);
struct part_sink delivery_sink(struct delivery *delivery);
void delivery_end(struct delivery *delivery);

bool delivery_is_too_old(const struct delivery *delivery);

/* Counts samples of the interval at hand. */
void delivery_count(struct delivery *delivery, enum push_outcome outcome, uint64_t samples);

/* Counts and logs the failure, and waits. As the daemon ends, it gives up instead. */
void delivery_back_off(struct delivery *delivery, const struct failure *failure);

/* Warns once if it cannot. */
void delivery_save_bookmark(struct delivery *delivery, bool syncs);

void delivery_free(struct delivery *delivery);
