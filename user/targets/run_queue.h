/*
 * How long a target's threads stand in the run queue, estimated from a few looks at a few of them.
 */
#pragma once

#include "base/map.h"
#include "workload/process.h"

struct run_queue {
	pid_vec processes;	 /* that are looked at */
	unsigned int looks_left; /* at those; at 0, call run_queue_choose() before the next */
	pid_vec last_threads;	 /* that the last look picked; the next looks at them too */
	unsigned int nr_looks;
	struct map threads;
	uint64_t first_look_ticks;
	bool are_new;	 /* all that they have counted is within the capture */
	uint64_t run_ns; /* these two of the threads that were looked at */
	uint64_t queued_ns;
};

struct run_queue run_queue_new(bool threads_are_new);
void run_queue_free(struct run_queue *queue);

/*
 * Chooses among the target's processes. To list thousands costs more than to look at a few, so a
 * choice from many serves for several looks. A command's are new and may be brief, so it does not.
 */
void run_queue_choose(struct run_queue *queue, const pid_vec *processes);

/* Makes a new choice due, so that the next look finds processes that have begun since. */
void run_queue_end_choice(struct run_queue *queue);

/*
 * Adds what the threads of those processes have counted since the last look at each, or since its
 * birth if that was within the capture.
 */
void run_queue_look(struct run_queue *queue, pid_t only_thread);
