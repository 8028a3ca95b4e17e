/*
 * What must go on at all times, even while frames are being named: reading the backend, draining it
 * into the raw samples, and answering its reports of files and cgroups.
 */
#pragma once

#include "backend/backend.h"
#include "backend/wall/wall.h"
#include "naming/kernel_names.h"
#include "sampler/bystander.h"
#include "workers/loader_pool.h"

struct drain_loop {
	const struct sampler_settings *settings;
	int epoll_fd; /* readable when drain_loop_run() has work */
	struct backend *backend;
	struct wall *wall; /* NULL unless waiting is sampled too */
	struct loader_pool *loaders;
	struct fetcher_pool *fetchers; /* NULL if no server is named */
	struct code_files *files;
	struct cgroup_sets *cgroup_sets;
	struct raw_samples raw[2]; /* by the parity of the epoch */
	struct bystander bystander;
	bool kernel_is_hidden;
	bool has_stopped;
	uint64_t next_drain_ns;
	uint64_t drain_interval_ns;
	uint64_t next_run_ns;
};

/* Opens the backend, and logs why that fails. It must be freed even then, and must not move. */
int drain_loop_init(struct drain_loop *loop, const struct sampler_settings *settings);
void drain_loop_free(struct drain_loop *loop);

void drain_loop_start(struct drain_loop *loop);
void drain_loop_stop(struct drain_loop *loop);

/* After that: runs until the stacks of threads that still sleep have their tables, or the deadline.
 */
void drain_loop_wait_for_sleepers(struct drain_loop *loop, uint64_t deadline_ns);

/* Does what is due, without waiting. Returns when to call it again at the latest. */
uint64_t drain_loop_run(struct drain_loop *loop);

/* Runs the bystander, sleeps until either has work or until then, and runs. */
void drain_loop_wait(struct drain_loop *loop, uint64_t until_ns);

/* Now, due or not. With is_last, deferred samples wait no longer. */
void drain_loop_drain(struct drain_loop *loop, bool is_last);

/*
 * Runs until the files that were reported up to last_drain are loaded, or are stuck, or until the
 * deadline. With ALL_DRAINS it also waits for preloading, and for a stopped backend's samples.
 * Once a capture has stopped, it waits for debug files too, beyond the deadline.
 */
void drain_loop_wait_for_files(struct drain_loop *loop, uint32_t last_drain, uint64_t deadline_ns);
#define ALL_DRAINS UINT32_MAX

struct kernel_source drain_loop_kernel_source(struct drain_loop *loop);

static inline struct raw_samples *drain_loop_raw(const struct drain_loop *loop)
{
	return backend_raw(loop->backend, loop->backend->state->epoch);
}
