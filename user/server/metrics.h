/*
 * /metrics and /healthz. The daemon's loop publishes its figures, and the server's thread reads
 * them.
 */
#pragma once

#include <pthread.h>

#include "history/store.h"
#include "push/pushers.h"
#include "sampler/sampler.h"
#include "server/server.h"

struct metrics {
	const struct limits *limits;
	struct store *store;
	const struct pushers *pushers, *wall_pushers;
	uint64_t started_wall_ns;
	uint64_t worker_cpu_ns;	  /* the most that has been shown */
	pthread_mutex_t lock;	  /* for all below */
	struct accounting closed; /* the sum of the intervals that have ended */
	uint64_t nr_taken;
	struct sampler_use use;
	uint64_t published_ns;
};

/* What it is given must outlive it, and it the server's thread. */
void metrics_init(struct metrics *metrics, const struct limits *limits, struct store *store,
		  const struct pushers *pushers, const struct pushers *wall_pushers);
void metrics_free(struct metrics *metrics);

void metrics_add_routes(struct metrics *metrics, struct server *server);

/* Call about once a second. It also shows that the loop is alive. */
void metrics_publish(struct metrics *metrics, const struct sampler *sampler);

void metrics_add_interval(struct metrics *metrics, const struct accounting *accounting);
