/*
 * The sampling program with every runtime's walker in it.
 *
 * The verifier takes time and memory for each walker, whether or not it will ever run. So the agent
 * starts with the basic build, and loads this one when a file needs it. It shares the basic build's
 * maps, and takes its place in the slot through which the events reach it. So each sample is taken
 * by exactly one of the two.
 */
#pragma once

#include "backend/bpf/side_thread.h"
#include "sampler_abi.h"

struct full_build {
	/* The caller sets these, and keeps them valid until full_build_free(). */
	const struct bpf_object *basic; /* loaded */
	volatile struct sampler_state *state;
	const char *btf_path;
	struct sampler_config config;
	bool reads_directly; /* see direct_reads.h */

	struct side_thread thread;
	struct sampler_full_bpf *skeleton;
};

/*
 * The first call starts to load it, in a thread. If that fails, the basic build stays, and one
 * warning says why. state->full_build tells how far it has got.
 */
void full_build_start(struct full_build *full);

/* Returns once no loading is under way. */
void full_build_wait(struct full_build *full);

void full_build_free(struct full_build *full);
