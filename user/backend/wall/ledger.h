/*
 * From glances at threads to samples of their waiting.
 *
 * A glance alone would mislead, since the visitor runs when a CPU is free for it, and takes one
 * from a thread. But the scheduler counts how long each thread has run and has stood in the queue,
 * and the rest of its time it has slept. So those counts say how much time a thread is owed of each
 * kind of waiting, and the glances only say at which stack to book it. Rounds may then come late or
 * seldom, and no time is lost. Each whole period that is owed becomes one sample.
 */
#pragma once

#include "base/backoff.h"
#include "base/map.h"
#include "visit_abi.h"

#define MAX_THREADS (1 << 18)

struct ledger {
	/* The caller sets these. */
	uint64_t period_ns;
	void *context;
	/* The samples are spread over length_ns, from the key's time. */
	void (*add_samples)(void *context, const struct count_key *key, uint64_t samples,
			    uint64_t length_ns);
	uint32_t epoch;	   /* a stack of any other is no longer known */
	bool is_closed;	   /* the capture has ended, so glances only bring better stacks */
	uint64_t round_ns; /* when the last round began, or else the capture */

	struct map threads;
	uint64_t nr_rounds;
	int64_t usual_gap_ns; /* between rounds */
	size_t nr_glanced;    /* threads, in this round */
	size_t nr_exited;     /* since the last cut */
	uint64_t unbooked_ns; /* of the threads beyond MAX_THREADS */
};

/* Also clears what the caller sets. */
void ledger_init(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/*
 * `key` has the thread's labels, and its stacks unless its state is THREAD_RUNNING. It is NULL if
 * the thread is where it was at the last key. Returns whether the next glance should bring one
 * anyway.
 */
bool ledger_add_glance(struct ledger *ledger, const struct glance *glance,
		       const struct count_key *key);

/* Threads that had no glance in the round have exited. */
void ledger_end_round(struct ledger *ledger, uint64_t began_ns);

/* Whether a thread that still sleeps is owed time at a stack that waits for a table. */
bool ledger_awaits_tables(const struct ledger *ledger);

/*
 * Books all that is owed. A thread's time in one sleep is otherwise held until it wakes, so that it
 * is known whether the thread ever runs, and so that a later walk may find more of its stack.
 */
void ledger_settle(struct ledger *ledger, bool with_those_that_never_ran);

struct thread_counts {
	size_t all;
	size_t never_ran;
};

/* Returns the counts since the last cut. Those asleep then count as never having run. */
struct thread_counts ledger_cut(struct ledger *ledger);
