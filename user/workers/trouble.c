#include "workers/trouble.h"

#include <errno.h>

#include "base/log.h"

#define FIRST_WAIT_NS (100 * NS_PER_MS)
#define FIRST_SUSPECT_WAIT_NS (500 * NS_PER_MS)
#define LONGEST_SUSPECT_WAIT_NS (3600 * NS_PER_S)
#define LONGEST_DENIED_WAIT_NS (60 * NS_PER_S)
#define WARNING_GAP_NS (600 * NS_PER_S)

/* A short process is often gone before its file is opened. The next sample brings another. */
#define TRIES_AT_ONCE 3
#define ROUTINE_WAIT_NS NS_PER_S

#define FOR_NOW ", so stacks may be cut short or lack names for now; "
#define OF_HOST(cause, remedy)                                      \
	{                                                           \
		BLAME_HOST, cause FOR_NOW remedy, cause "; " remedy \
	}
#define SEE_WARNING "see the warning about it"

static const struct trouble_facts facts[NR_TROUBLES] = {
	[TROUBLE_GONE] = { BLAME_NOBODY, NULL,
			   "it was gone before it could be opened; keep it, or its process, for longer" },
	[TROUBLE_FORBIDDEN] = { BLAME_NOBODY, NULL,
				"run the agent as root, with all capabilities" },
	[TROUBLE_NO_PROCESSES] = OF_HOST("the limit on processes kept a worker from starting",
					 "raise the agent's pids.max, or `ulimit -u`"),
	[TROUBLE_NO_DESCRIPTORS] =
		OF_HOST("the agent reached the limit on file descriptors", "raise `ulimit -n`"),
	[TROUBLE_NO_MEMORY] =
		OF_HOST("the system refused memory to a worker", "give the agent more memory"),
	[TROUBLE_KILLED] = OF_HOST("a worker was killed, as happens when memory runs out",
				   "check the memory limit of the agent's cgroup"),
	[TROUBLE_STOPPED] =
		OF_HOST("a worker was stopped by a signal", "leave the agent's workers running"),
	[TROUBLE_UNREADABLE] = { BLAME_CIRCUMSTANCE,
				 "reading it failed" FOR_NOW "check its file system",
				 "reading it failed; check its file system" },
	[TROUBLE_TIMED_OUT] = { BLAME_CIRCUMSTANCE,
				"its file system did not answer in time, so its frames may have no names for now",
				"its file system did not answer; check that" },
	[TROUBLE_PROCESS_DENIED] = { BLAME_CIRCUMSTANCE, NULL, SEE_WARNING },
	[TROUBLE_NO_TABLE_ROOM] = { BLAME_CIRCUMSTANCE, NULL, "raise --limit tables=SIZE" },
	[TROUBLE_NO_INTERPRETER_ROOM] = { BLAME_CIRCUMSTANCE,
					  "too many interpreters are being sampled, so it shows only native frames for now",
					  SEE_WARNING },
	[TROUBLE_TOO_SLOW] = { BLAME_SUSPECT,
			       "reading it took a worker too long, so its frames may have no names; give the agent more CPU time",
			       SEE_WARNING },
	[TROUBLE_HUNG] = { BLAME_SUSPECT,
			   "its file system did not answer in time, so its frames may have no names for now",
			   "its file system did not answer; check that" },
	[TROUBLE_CRASHED] = { BLAME_SUSPECT,
			      "reading it ran a worker out of memory or crashed it, so its frames may have no names",
			      SEE_WARNING },
	[TROUBLE_NOT_ELF] = { BLAME_FILE, NULL, NULL }, /* it holds generated code */
	[TROUBLE_BAD_HEADER] = { BLAME_FILE,
				 "its ELF header is cut off or damaged, so its frames have no names",
				 SEE_WARNING },
	[TROUBLE_OTHER_MACHINE] = { BLAME_FILE,
				    "it is for another kind of machine, so its frames have no names",
				    SEE_WARNING },
	[TROUBLE_TABLE_TOO_LARGE] = { BLAME_FILE,
				      "its unwind table is larger than all the room for tables; raise --limit tables=SIZE",
				      "raise --limit tables=SIZE" },
	[TROUBLE_NOT_AS_RECORDED] = { BLAME_FILE, NULL,
				      "the file that was recorded is not here; put it in a --debug-dir" },
};

const struct trouble_facts *trouble_facts(enum trouble trouble)
{
	return &facts[trouble];
}

enum trouble trouble_of_error(int error)
{
	switch (-error) {
	case 0:
		return TROUBLE_NONE;
	case ESTALE:
	case ENOENT:
	case ESRCH:
		return TROUBLE_GONE;
	case EPERM:
	case EACCES:
		return TROUBLE_FORBIDDEN;
	case EAGAIN:
		return TROUBLE_NO_PROCESSES;
	case EMFILE:
	case ENFILE:
	case ETOOMANYREFS:
		return TROUBLE_NO_DESCRIPTORS;
	case ENOMEM:
	case ENOBUFS:
	case ENOSPC: /* of a blob, or of epoll */
		return TROUBLE_NO_MEMORY;
	case EPIPE:
	case ECONNRESET:
		return TROUBLE_KILLED;
	case ENOEXEC:
		return TROUBLE_NOT_ELF;
	case EBADMSG:
		return TROUBLE_BAD_HEADER;
	case ENOTSUP:
		return TROUBLE_OTHER_MACHINE;
	case ENOKEY:
		return TROUBLE_NOT_AS_RECORDED;
	default:
		return TROUBLE_UNREADABLE;
	}
}

bool trouble_is_passing_error(int error)
{
	enum trouble trouble = trouble_of_error(error);

	return trouble == TROUBLE_NO_DESCRIPTORS || trouble == TROUBLE_NO_MEMORY || error == -EIO ||
	       error == -ENOTCONN || error == -ETIMEDOUT;
}

void trouble_back_off(enum trouble trouble, struct backoff *backoff, uint64_t now_ns,
		      uint64_t longest_ns)
{
	uint64_t wait_ns =
		MIN(backoff->nr_failures < TRIES_AT_ONCE ? 0 : ROUTINE_WAIT_NS, longest_ns);

	if (facts[trouble].blame == BLAME_NOBODY)
		backoff_fail(backoff, now_ns, wait_ns, wait_ns);
	else if (facts[trouble].blame == BLAME_SUSPECT)
		backoff_fail(backoff, now_ns, FIRST_SUSPECT_WAIT_NS, LONGEST_SUSPECT_WAIT_NS);
	else if (trouble == TROUBLE_NO_TABLE_ROOM ||
		 trouble == TROUBLE_NO_INTERPRETER_ROOM) /* only an eviction can help */
		backoff_fail(backoff, now_ns, ROUTINE_WAIT_NS, MAX(longest_ns, ROUTINE_WAIT_NS));
	else if (trouble == TROUBLE_PROCESS_DENIED) /* it may last, and each try reads the file */
		backoff_fail(backoff, now_ns, FIRST_SUSPECT_WAIT_NS, LONGEST_DENIED_WAIT_NS);
	else
		backoff_fail(backoff, now_ns, FIRST_WAIT_NS, longest_ns);
}

void trouble_warn_of_host(enum trouble trouble)
{
	static uint64_t quiet_until_ns[NR_TROUBLES];

	if (facts[trouble].blame != BLAME_HOST || clock_now_ns() < quiet_until_ns[trouble])
		return;
	quiet_until_ns[trouble] = clock_now_ns() + WARNING_GAP_NS;
	log_warning("%s", facts[trouble].warning);
}
