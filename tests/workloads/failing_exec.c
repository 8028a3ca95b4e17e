/* failing_exec FILE: in a fork, tries for ever to execute a file that is no program. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static FRAME void try_to_run(char **command)
{
	check(execv(command[0], command) && errno == ENOEXEC);
}

int main(int argc, char **argv)
{
	check(argc == 2);
	if (fork())
		return wait(NULL) < 0;
	for (;;)
		try_to_run(argv + 1);
}
