/* The loop that samples or counts until the time is up, a signal comes, or the processes end. */
#pragma once

#include "targets/targets.h"
#include "workload/command.h"

/* What the loop drives: a sampler, or counters. */
struct instrument {
	void *self;
	int fd; /* readable when run() has work; or -1 */
	void (*start)(void *self);
	uint64_t (*run)(void *self);	 /* returns when it is next due */
	pid_vec (*followed)(void *self); /* the target's live processes, which the caller frees */
	/* These may be NULL. */
	void (*preload)(void *self, pid_t command);
	char *(*progress)(void *self); /* a few words, which the caller frees */
};

struct capture {
	struct instrument instrument;
	const struct targets *targets;
	struct command *command; /* held; NULL if there is none */
	uint64_t duration_ns;	 /* 0 for none */
	bool is_quiet;		 /* it shows no progress, even on a terminal */
	bool wakes_itself; /* each second or so, which is often enough to see the processes end */
	bool is_done;	   /* the instrument may set it, to end the loop */
	int signal_fd;
	int signal; /* that ended it, or 0 */
	bool signal_reached_command;
	bool has_outlived_processes; /* their end was its end */
};

/*
 * Forks and holds the command, unless argv is NULL, and then readies the agent's own signals and
 * limits. Logs why it fails.
 */
int capture_prepare(struct capture *capture, struct targets *targets, struct command *command,
		    char *const *argv);

/* Such as "for 30 s" or "until Ctrl-C". The caller frees it. */
char *capture_describe_end(const struct capture *capture);

/* From here on, signals that would end the agent end only the loop. */
int capture_catch_signals(struct capture *capture);

/* For a write that may block for good: lets a new signal end the agent, or no longer. */
void capture_allow_signals(struct capture *capture, bool allow);

/* Starts the instrument and the command, prints any announcement, and loops. Logs why it fails. */
int capture_run(struct capture *capture, const char *announcement);

/* Ends the command if it still runs, and returns the status that the agent should have. */
int capture_end_command(struct capture *capture);
