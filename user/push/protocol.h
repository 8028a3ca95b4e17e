/* The protocols by which a daemon can push, and the names that go with each. */
#pragma once

#include "http/settings.h"

enum protocol {
	PROTOCOL_PYROSCOPE,
	PROTOCOL_OTLP,
	NR_PROTOCOLS
};

struct protocol_names {
	struct endpoint endpoint;
	const char *example_url;
	const char *wanted_url;	 /* completes "check that OPTION is" */
	const char *credentials; /* completes "check" */
	const char *bookmark_file;
	const char *metrics_prefix;
};

extern const struct protocol_names protocols[NR_PROTOCOLS];
