/*
 * Which kernel this is. The version decides only what cannot be tried: a defect that would hang the
 * host, constants that BTF does not give, or which of two causes to name for a refusal.
 */
#pragma once

#include <stdbool.h>

struct kernel_version {
	unsigned int major, minor, patch; /* upstream's */
	/*
	 * RHEL 8 stays at 4.18.0 and RHEL 9 at 5.14.0 while they take in years of later changes, so
	 * there the numbers that follow tell what a kernel has: 5.14.0-BUILD.UPDATE. The same holds
	 * for CentOS Stream and for rebuilds, such as Alma's, Rocky's and Oracle's. Zero elsewhere.
	 */
	unsigned int rhel_build, rhel_update;
	bool is_rhel_realtime;
	char text[48]; /* for messages: "6.1.27", or "5.14.0-362.18.1" */
};

enum kernel_feature {
	KERNEL_BPF_MEMORY_IN_CGROUP,   /* and so outside the memlock limit */
	KERNEL_BPF_CHECKS_RIGHTS_LATE, /* after the arguments, even with unprivileged BPF off */
};

/*
 * Takes the texts of /proc/version_signature (or NULL), `uname -v` and `uname -r`, since Ubuntu and
 * Debian keep the upstream version out of the last. The numbers are zero if none of them has one.
 */
struct kernel_version kernel_version_parse(const char *signature, const char *build,
					   const char *release);

/* Reads /proc at each call. The numbers are zero if it is not mounted. */
struct kernel_version kernel_version_running(void);

/* By upstream's numbers alone. */
bool kernel_version_is_before(struct kernel_version version, unsigned int major,
			      unsigned int minor);

/* Knows of RHEL's backports. Another distribution's may be missed. */
bool kernel_version_has(struct kernel_version version, enum kernel_feature feature);

/*
 * Whether it is older than those whose task flags and locks the programs know. Backports may give
 * such a kernel every feature, and it would then be misread in silence.
 */
bool kernel_version_is_unknown_to_bpf(struct kernel_version version, const char *architecture);

/* Whether BPF that reads user memory in an interrupt can deadlock it. */
bool kernel_version_can_hang(struct kernel_version version);
