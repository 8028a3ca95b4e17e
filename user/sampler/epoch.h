/*
 * Epochs. While the drain loop gathers raw samples, their frames are only files and offsets. They
 * are named, all at once, when an epoch ends: at the end of a capture or an interval, or earlier if
 * a cache has filled. The backend then forgets which stacks it has sent.
 *
 * Only this folder includes this header.
 */
#pragma once

#include "naming/aggregator.h"
#include "naming/user_names.h"
#include "sampler/drain_loop.h"
#include "targets/run_queue.h"

struct sampler {
	const struct sampler_settings *settings;
	struct drain_loop loop;
	struct backend *backend; /* the loop's */
	struct user_names user_names;
	struct kernel_table kernel_table;
	struct aggregator aggregator;
	struct aggregator beside; /* of the second profile; its profile is NULL if there is none */
	struct accounting beside_accounting;
	struct backend_totals
		accounted[2];	      /* by parity: what is in this or an earlier accounting */
	struct accounting accounting; /* so far, of the epochs since the last cut */
	uint64_t nr_over_budget;
	uint32_t reviewed_drain; /* when the budget was last looked at */
	uint32_t next_squeeze_drain;
	uint64_t started_ns; /* or last cut */
	uint64_t idle_check_ns;
	uint32_t drain_of_idle_check;
	struct run_queue run_queue;
	struct backoff next_queue_look;
};

/*
 * Begins a new epoch, whose samples are for next_profile, and closes the old one. Returns the first
 * drain that may have samples of the new one.
 */
uint32_t epoch_end(struct sampler *sampler, struct profile *next_profile);

/* Names and accounts for all samples of an epoch that gets no more, and frees its raw samples. */
void epoch_close(struct sampler *sampler, uint32_t epoch);

/* Names and accounts for the samples that the open epoch has by now. It stays open. */
void epoch_name_so_far(struct sampler *sampler);

/* Calls wall_settle(), if waiting is sampled. */
void epoch_settle_waiting(struct sampler *sampler, bool is_taken);
