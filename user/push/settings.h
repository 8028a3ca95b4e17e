/* Where and how a daemon pushes. The strings are the command line's, and are never freed. */
#pragma once

#include "push/protocol.h"

/* Pyroscope takes 30 for a series, and up to six are the agent's own. */
#define MAX_USER_LABELS 24
#define MAX_LABEL_NAME_BYTES 1024
#define MAX_LABEL_VALUE_BYTES 2048

struct push_settings {
	enum protocol protocol;
	struct client_settings client;
	const char *labels[MAX_USER_LABELS]; /* NAME=VALUE */
	size_t nr_labels;
	uint64_t max_age_ms;
	bool is_wall; /* the history is that of wall time */
};

struct push_plan {
	struct url urls[NR_PROTOCOLS]; /* the host is empty where there is no server */
	struct push_settings shared;   /* see push_plan_settings() */
};
