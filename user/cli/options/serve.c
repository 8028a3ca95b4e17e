#include "cli/options/serve.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/timestamp.h"
#include "workers/worker.h"

#define MIN_QUERY_BYTES (16 << 20)
/*
 * The flame graph of a busy week takes most of a minute of CPU, and the unit's quota doubles that.
 */
#define USUAL_QUERY_MS (180 * MS_PER_S)

#define OPTIONS ((struct serve_options *)context)

OPTION(set_listen)
{
	if (listen_address_parse(value, &OPTIONS->listen))
		return log_failure(
			-EINVAL,
			"bad address '%s' for %s: give a port, such as 7070, or 0.0.0.0:7070, or [::1]:7070",
			value, spelled);
	return 0;
}

OPTION(set_timeout)
{
	uint64_t time_ns;
	int err = arguments_take_duration(spelled, value, &time_ns);

	OPTIONS->page.query_time_ms = err ? 0 : time_ns / NS_PER_MS;
	return err;
}

OPTION(set_memory)
{
	uint64_t *bytes = &OPTIONS->page.query_memory_bytes;

	if (quantity_parse_size(value, bytes) || *bytes < MIN_QUERY_BYTES ||
	    *bytes > WORKER_MAX_MEMORY)
		return log_failure(-EINVAL, "bad size '%s' for %s: give from 16M to 4G", value,
				   spelled);
	return 0;
}

PLAIN_OPTION(set_token_path, OPTIONS->page.token_path = value)

static const struct option_spec specs[] = {
	{ "listen", 0, true, set_listen },
	{ "token-file", 0, true, set_token_path },
	{ "query-timeout", 0, true, set_timeout },
	{ "query-memory", 0, true, set_memory },
};

struct option_table serve_options_table(struct serve_options *options)
{
	options->page = (struct page_settings){ .query_time_ms = USUAL_QUERY_MS,
						.query_memory_bytes = 1 << 30 };
	return OPTION_TABLE(specs, options);
}
