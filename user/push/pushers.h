/* All that push one history: one for each protocol that has a server. None waits for another. */
#pragma once

#include "history/store.h"
#include "push/pusher.h"

/* A zeroed one pushes nothing. */
struct pushers {
	struct pusher *each[NR_PROTOCOLS]; /* or NULL */
};

bool push_plan_has_server(const struct push_plan *plan);

/*
 * For one server. No credential goes to both: the headers are OTLP's, and the others are
 * Pyroscope's if there is one.
 */
struct push_settings push_plan_settings(const struct push_plan *plan, enum protocol protocol);

/*
 * As pusher_start(). They then hear of each interval that the store writes, so *pushers must stay
 * in place until that is closed. Close them even if this fails.
 */
int pushers_start(struct pushers *pushers, const struct push_plan *plan, struct store *store,
		  const char *directory, uint64_t interval_ms);

/* They share the seconds that pusher_close() gives. Leaves it zeroed. */
void pushers_close(struct pushers *pushers);
