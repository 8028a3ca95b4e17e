/*
 * Runs the agent's own commands as confined child processes, from an event loop, so that their
 * time and memory are not the daemon's. Use a pool from one thread only.
 */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct child_limits {
	unsigned int max_running;
	unsigned int max_waiting;
	unsigned int max_paced; /* so many that have been paused do not count as running */
	uint64_t time_ms;	/* for waiting and running together */
	uint64_t memory_bytes;	/* of address space */
	uint64_t capabilities;	/* those that it may keep, as in kernel/rights.h */
};

enum child_end {
	CHILD_EXITED,	 /* the code is its status */
	CHILD_KILLED,	 /* its signal */
	CHILD_TIMED_OUT, /* none */
	CHILD_NOT_RUN,	 /* an errno */
};

/* Neither is called from within one of the functions below. */
struct child_handler {
	void *context;
	/* More has been added to `output`, its stdout. What is not drained stays there. */
	void (*on_output)(void *context, struct evbuffer *output);
	/* The child is gone after this. */
	void (*on_end)(void *context, enum child_end end, int code, struct evbuffer *output);
};

struct child_pool;
struct child;

struct child_pool *child_pool_new(struct event_base *base, const struct child_limits *limits);

/* Kills those that are left, and calls no handler. */
void child_pool_free(struct child_pool *pool);

/*
 * Copies `arguments`, such as { "query", "--timeline", NULL }, and `zone`, which is the child's TZ,
 * or NULL for ours. -EBUSY if too many wait already.
 */
int child_start(struct child_pool *pool, const char *const *arguments, const char *zone,
		struct child_handler handler, struct child **ret);

/*
 * While it is paused, its output is not read, so it soon blocks. Its time runs on. From its first
 * pause on it goes at its reader's pace, which may be none, so it gives its turn to one that waits.
 */
void child_pause(struct child *child, bool is_paused);

/* Kills it. Its handler is called no more. */
void child_cancel(struct child *child);

/* The first error or warning that it has logged so far, or NULL. The caller frees it. */
char *child_error(const struct child *child);
char *child_warning(const struct child *child);
