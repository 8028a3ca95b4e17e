/*
 * Giving up what a worker does not need, before it parses bytes that a container wrote. There is
 * no way back. Where the kernel has no seccomp, the capabilities are still given up.
 */
#pragma once

#include <sys/types.h>

#define SANDBOX_NOBODY 65534

/*
 * Only root changes. -EPERM if it lacks the capabilities for that, and so still owns root's files.
 * In a user namespace that has no such user it stays as it is, and that is no error: such a root is
 * an ordinary user outside. Call worker_confine() first, as /proc/self is closed to it afterwards.
 */
int sandbox_become(uid_t user, gid_t group);

/* The capabilities alone. */
void sandbox_drop_rights(void);

/* No capabilities, and no system calls but those on memory and on descriptors that it is given. */
void sandbox_enter(void);

/* The same, but it may still look at processes, and open any file for reading. */
void sandbox_enter_reading(void);

/* As sandbox_enter(), but it may connect by IP, and read the files that its user may. */
void sandbox_enter_network(void);
