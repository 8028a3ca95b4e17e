#include "server/confinement.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/memory.h"
#include "workers/worker.h"

#define NICENESS 10

static int keep_capabilities(uint64_t kept)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];
	bool has_more = false;

	if (syscall(SYS_capget, &header, sets))
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++, kept >>= 32) {
		has_more |= (sets[i].permitted & ~kept) != 0;
		sets[i].effective &= kept;
		sets[i].permitted &= kept;
		sets[i].inheritable &= kept;
	}
	return has_more && syscall(SYS_capset, &header, sets) ? -errno : 0;
}

void confinement_enter(const char *limits)
{
	char *rest;
	uint64_t memory_bytes = strtoull(limits, &rest, 10);
	struct rlimit memory;
	int err;

	worker_confine();
	getrlimit(RLIMIT_AS, &memory);
	memory.rlim_cur = memory.rlim_max = MIN(memory.rlim_max, memory_bytes);
	setrlimit(RLIMIT_AS, &memory);
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
	err = keep_capabilities(*rest ? strtoull(rest + 1, NULL, 10) : 0);
	if (err)
		exit(log_failure(EXIT_FAILURE, "cannot give up capabilities: %s; allow capset()",
				 strerror(-err)));
}
