#include "workers/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "kernel/rights.h"

#define RIGHTS_FOR_READING (RIGHT(DAC_READ_SEARCH) | RIGHT(DAC_OVERRIDE) | RIGHT(SYS_PTRACE))

static const int basic_calls[] = {
	/* Memory. qsort() asks how much there is. */
	SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mprotect), SCMP_SYS(mremap), SCMP_SYS(munmap),
	SCMP_SYS(madvise), SCMP_SYS(sysinfo),
	/* Descriptors, and blobs. */
	SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(pwrite64), SCMP_SYS(lseek),
	SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(statx), SCMP_SYS(readlink),
	SCMP_SYS(readlinkat), SCMP_SYS(dup), SCMP_SYS(close), SCMP_SYS(memfd_create),
	SCMP_SYS(ftruncate), SCMP_SYS(sendmsg), SCMP_SYS(recvmsg), SCMP_SYS(recvfrom),
	/* What the C library does by itself. */
	SCMP_SYS(getrandom), SCMP_SYS(clock_gettime), SCMP_SYS(getpid), SCMP_SYS(futex),
	SCMP_SYS(restart_syscall), SCMP_SYS(exit_group)
};

static const int network_calls[] = { SCMP_SYS(connect), SCMP_SYS(getsockopt), SCMP_SYS(setsockopt),
				     SCMP_SYS(sendto), SCMP_SYS(poll), SCMP_SYS(ppoll),
				     SCMP_SYS(access), SCMP_SYS(faccessat),
				     /* libevent, for DNS. */
				     SCMP_SYS(epoll_create1), SCMP_SYS(epoll_ctl),
				     SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(pipe2),
				     SCMP_SYS(uname), SCMP_SYS(clock_getres) };

/* Not F_SETOWN, with which it could have signals sent. */
static const int fcntl_commands[] = { F_GETFD,	   F_SETFD,	F_GETFL,
				      F_ADD_SEALS, F_GET_SEALS, F_DUPFD_CLOEXEC };

static void keep_rights(uint64_t kept)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		uint32_t held = sets[i].effective & kept >> 32 * i;

		sets[i] = (struct __user_cap_data_struct){ .effective = held, .permitted = held };
	}
	syscall(SYS_capset, &header, sets);
}

int sandbox_become(uid_t user, gid_t group)
{
	int death_signal = 0, err = 0;

	if (geteuid() != 0)
		return 0;
	/* The kernel forgets that signal at a change of user or group. */
	prctl(PR_GET_PDEATHSIG, &death_signal);
	if (setgid(group) || setgroups(0, NULL) || setuid(user))
		err = errno == EINVAL ? 0 : -errno;
	prctl(PR_SET_PDEATHSIG, death_signal);
	return err;
}

void sandbox_drop_rights(void)
{
	keep_rights(0);
}

static scmp_filter_ctx basic_filter(void)
{
	/* A refusal, and not death: libdw looks for files by itself, and copes without them. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	/* Before Linux 5.16 a filter would otherwise turn on mitigations that slow parsing. */
	seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(basic_calls); i++)
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, basic_calls[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(fcntl_commands); i++)
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				 SCMP_A1(SCMP_CMP_EQ, fcntl_commands[i]));
	return filter;
}

static void enter(scmp_filter_ctx filter, uint64_t kept_rights)
{
	keep_rights(kept_rights);
	seccomp_load(filter);
	seccomp_release(filter);
}

void sandbox_enter(void)
{
	enter(basic_filter(), 0);
}

static scmp_filter_ctx reading_filter(void)
{
	scmp_filter_ctx filter = basic_filter();

	/* A filter cannot see the flags of openat2(), so that is refused, and base/io.c does
	 * without. */
	seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
			 SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
	seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(getdents64), 0);
	return filter;
}

void sandbox_enter_reading(void)
{
	enter(reading_filter(), RIGHTS_FOR_READING);
}

void sandbox_enter_network(void)
{
	scmp_filter_ctx filter = reading_filter();

	for (size_t i = 0; i < ARRAY_SIZE(network_calls); i++)
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, network_calls[i], 0);
	seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
			 SCMP_A0(SCMP_CMP_EQ, AF_INET));
	seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
			 SCMP_A0(SCMP_CMP_EQ, AF_INET6));
	enter(filter, 0);
}
