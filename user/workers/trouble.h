/*
 * Why a worker gave no result. Each kind says whose fault it is, and so whether and how soon to try
 * again, and what a user can do about it.
 */
#pragma once

#include "base/backoff.h"

enum trouble {
	TROUBLE_NONE,
	TROUBLE_GONE, /* the file was deleted or changed, and its process has exited */
	TROUBLE_FORBIDDEN,
	TROUBLE_NO_PROCESSES,
	TROUBLE_NO_DESCRIPTORS,
	TROUBLE_NO_MEMORY,
	TROUBLE_KILLED,
	TROUBLE_STOPPED,
	TROUBLE_UNREADABLE,
	TROUBLE_TIMED_OUT,
	TROUBLE_PROCESS_DENIED, /* its runtime is read from a process, and another may allow that */
	TROUBLE_NO_TABLE_ROOM,
	TROUBLE_NO_INTERPRETER_ROOM,
	TROUBLE_TOO_SLOW, /* the worker was still computing when its time ran out */
	TROUBLE_HUNG,	  /* as TROUBLE_TIMED_OUT, but even SIGKILL did not end the worker */
	TROUBLE_CRASHED,  /* or the worker reached its own limit on memory */
	TROUBLE_NOT_ELF,
	TROUBLE_BAD_HEADER,
	TROUBLE_OTHER_MACHINE,
	TROUBLE_TABLE_TOO_LARGE,
	TROUBLE_NOT_AS_RECORDED, /* no file here is the one that a recording had mapped */
	NR_TROUBLES
};

enum blame {
	BLAME_NOBODY,	    /* it is routine */
	BLAME_HOST,	    /* any file would have met it */
	BLAME_CIRCUMSTANCE, /* this file met it, but may not next time */
	BLAME_SUSPECT,	    /* most likely this file, and every try does some harm */
	BLAME_FILE,	    /* the same bytes would fail again */
};

struct trouble_facts {
	enum blame blame;
	const char *warning; /* to follow a file's path unless the host is to blame; or NULL */
	const char *remedy;
};

const struct trouble_facts *trouble_facts(enum trouble trouble);

/* Takes zero or a negative errno, from starting a worker, or from opening or reading a file. */
enum trouble trouble_of_error(int error);

/* Whether the error tells of the host or the file system, and not of what a file holds. */
bool trouble_is_passing_error(int error);

/*
 * Counts a failure, and sets the time of the next try. No wait is longer than longest_ns, except
 * for a suspect, whose waits grow to an hour, and a denied process, whose grow to a minute.
 */
void trouble_back_off(enum trouble trouble, struct backoff *backoff, uint64_t now_ns,
		      uint64_t longest_ns);

/* If the host is to blame, logs the warning, at most once in ten minutes for each kind. */
void trouble_warn_of_host(enum trouble trouble);
