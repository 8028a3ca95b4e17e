/*
 * How long a target's threads stand in the run queue, estimated from a few looks at a few of them.
 */
#pragma once

#include "base/map.h"
#include "workload/process.h"

struct run_queue {
	struct map threads;
	bool are_new;	 /* all that they have counted is within the capture */
	uint64_t run_ns; /* these two of the threads that were looked at */
	uint64_t queued_ns;
};

struct run_queue run_queue_new(bool threads_are_new);
void run_queue_free(struct run_queue *queue);

/* Adds what the threads of these processes have counted since the last look at each. */
void run_queue_look(struct run_queue *queue, const pid_vec *processes, pid_t only_thread);
