/*
 * confine [SETTING...] COMMAND...: runs the command with fewer rights.
 *
 *   caps=BPF,PERFMON   as root with only these capabilities
 *   user=1000          as that user, with none
 *   bpf=EPERM          under a seccomp filter; also perf_event_open=, and ENOSYS or KILL
 *   bpf=NO_MAPS        under one that refuses every map, as a kernel does a kind that it lacks
 */
#include <errno.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static void keep_only(const char *list)
{
	static const char *const names[CAP_LAST_CAP + 1] = {
		[CAP_BPF] = "BPF",
		[CAP_DAC_READ_SEARCH] = "DAC_READ_SEARCH",
		[CAP_PERFMON] = "PERFMON",
		[CAP_SYS_ADMIN] = "SYS_ADMIN",
		[CAP_SYS_PTRACE] = "SYS_PTRACE",
		[CAP_SYS_RESOURCE] = "SYS_RESOURCE",
		[CAP_SYSLOG] = "SYSLOG",
	};

	for (int cap = 0; cap <= CAP_LAST_CAP; cap++)
		if (!names[cap] || !strstr(list, names[cap]))
			check(prctl(PR_CAPBSET_DROP, cap) == 0);
}

static void add_filter(struct sock_filter *code, size_t bytes)
{
	struct sock_fprog program = { bytes / sizeof(*code), code };

	check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void refuse(unsigned int call, const char *how)
{
	unsigned int error = strcmp(how, "EPERM") == 0 ? EPERM : ENOSYS;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, strcmp(how, "KILL") == 0 ? SECCOMP_RET_KILL_PROCESS
								   : SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	add_filter(code, sizeof(code));
}

static void refuse_maps(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, BPF_MAP_CREATE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	add_filter(code, sizeof(code));
}

int main(int argc, char **argv)
{
	char *value;

	for (argv++; *argv && (value = strchr(*argv, '=')); argv++) {
		*value++ = '\0';
		if (strcmp(*argv, "caps") == 0)
			keep_only(value);
		else if (strcmp(*argv, "user") == 0)
			check(setgid(strtol(value, NULL, 10)) == 0 && setuid(getgid()) == 0);
		else if (strcmp(value, "NO_MAPS") == 0)
			refuse_maps();
		else
			refuse(strcmp(*argv, "bpf") == 0 ? SYS_bpf : SYS_perf_event_open, value);
	}
	if (argc > 1 && *argv)
		execvp(*argv, argv);
	return 127;
}
