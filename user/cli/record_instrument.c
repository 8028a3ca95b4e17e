#include "cli/record_instrument.h"

#include <inttypes.h>

#include "cli/print/summary.h"

static void start(void *sampler)
{
	sampler_start(sampler);
}

static uint64_t run(void *sampler)
{
	return sampler_run(sampler);
}

static pid_vec followed(void *sampler)
{
	return sampler_followed(sampler);
}

static void preload(void *sampler, pid_t command)
{
	sampler_preload(sampler, command);
}

static char *describe_progress(void *sampler)
{
	struct sampler_progress progress = sampler_progress(sampler);

	if (progress.is_unknown)
		return NULL;
	if (!progress.with_user_stack)
		return mem_format("%" PRIu64 " samples", progress.samples);
	return mem_format("%" PRIu64 " samples, %.1f%% whole", progress.samples,
			  summary_share(progress.whole, progress.with_user_stack));
}

struct instrument record_instrument(struct sampler *sampler)
{
	return (struct instrument){ sampler, sampler_fd(sampler), start, run, followed,
				    preload, describe_progress };
}
