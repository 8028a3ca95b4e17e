/* Sampling targets into a profile. The caller owns the event loop. */
#pragma once

#include "backend/settings.h"
#include "sampler/bystander.h"
#include "targets/run_queue.h"

struct sampler;

struct sampler_progress {
	uint64_t samples;
	uint64_t with_user_stack;
	uint64_t whole;
	bool is_unknown; /* a wall-clock profile gets most of its samples only when it is taken */
};

/*
 * Loads everything, and the tables of the targets' running processes, but takes no sample yet.
 * settings must outlive it. Logs why it fails.
 */
int sampler_new(const struct sampler_settings *settings, struct sampler **ret);
void sampler_free(struct sampler *sampler);
DEFINE_CLEANUP(struct sampler *, sampler_free)

void sampler_start(struct sampler *sampler);

/* Call sampler_run() when this is readable. */
int sampler_fd(const struct sampler *sampler);

/* Does what is due. Returns when to call it again at the latest. */
uint64_t sampler_run(struct sampler *sampler);

/* The bystander runs during every long wait from now on, and may replace itself. */
void sampler_set_bystander(struct sampler *sampler, struct bystander bystander);

/* Loads the tables of a process that has just begun a new program. */
void sampler_preload(struct sampler *sampler, pid_t pid);

/* Those that are alive. The caller frees it. */
pid_vec sampler_followed(const struct sampler *sampler);

/* Empty unless it takes a profile of CPU time, with no intervals, of less than the whole host. */
const struct run_queue *sampler_run_queue(const struct sampler *sampler);

/* Since the start. */
struct sampler_progress sampler_progress(const struct sampler *sampler);

/* Adds every reason for a loss or an incomplete stack, with no samples. */
void sampler_list_reasons(struct accounting *accounting);

/* What the sampler holds now. Each limit is in its settings. */
struct sampler_use {
	size_t files;
	size_t cgroups;
	size_t stacks;
	size_t profile_nodes;
	size_t table_bytes;
	size_t name_bytes;
	size_t kernel_bytes;	 /* all maps or rings */
	size_t heap_bytes;	 /* of the whole process */
	uint64_t nr_over_budget; /* times that caches were evicted to keep to the budget */
};
struct sampler_use sampler_use(const struct sampler *sampler);

/*
 * The samples since the last cut, without ending the interval. It names them first, so it may wait
 * seconds for workers; draining goes on meanwhile. The caller frees only the accounting: the
 * profile is the sampler's, and is valid until the next call of the sampler.
 */
struct recording sampler_peek(struct sampler *sampler);

/* The same for the profile of WALL_BESIDE. */
struct recording sampler_peek_wall(struct sampler *sampler);

/*
 * Begin and end that profile while sampling goes on, at the period in the settings. The first logs
 * why it fails. Up to the next cut, the profile lacks the waiting before its start.
 */
int sampler_start_wall(struct sampler *sampler);
void sampler_stop_wall(struct sampler *sampler);

/* With WALL_BESIDE, call it after each cut and the finish, for the same stretch of time. */
struct recording sampler_take_wall(struct sampler *sampler);

/* What was sampled since the start or the last cut. Sampling goes on, also while this
 * waits for workers. The caller frees it. */
struct recording sampler_cut(struct sampler *sampler);

/* The same, but it stops. */
struct recording sampler_finish(struct sampler *sampler);
