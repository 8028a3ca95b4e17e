/*
 * The daemon's wall-clock profile. It is a second history, in a directory within the first, with
 * its own ending for files, its own pushing and its own route for scrapes. So whatever reads the
 * first sees only CPU time.
 */
#pragma once

#include "cli/daemon_options.h"
#include "history/interval_writer.h"
#include "push/pushers.h"
#include "server/scrapes.h"

/* A zeroed one keeps nothing, and may be given to all of these. Those that fail log why. */
struct wall_history {
	const char *directory;
	struct store *store;
	struct pushers pushers;
	struct scrapes *scrapes; /* the server's */
};

/* The directory of an earlier daemon's wall-clock profile, if this one keeps none; or NULL. */
const char *wall_history_left_behind(const struct daemon_options *options);

/* Keeps nothing without --wall-frequency. Call it once the first history is open. */
int wall_history_open(struct wall_history *history, const struct daemon_options *options);

/* Before the server starts. */
int wall_history_serve(struct wall_history *history, struct server *server, struct sampler *sampler,
		       const struct daemon_options *options);

/* As scrapes_run(). */
uint64_t wall_history_run(struct wall_history *history);

/* After each cut and the finish, with the facts of the interval of CPU time. */
void wall_history_keep(struct wall_history *history, struct sampler *sampler,
		       const struct interval_facts *facts);

/* Once the server is freed. Fails as store_close() does. Leaves it zeroed. */
int wall_history_close(struct wall_history *history);
