#include "base/signals.h"

#include <stddef.h>

sigset_t signals_for_exit(void)
{
	struct sigaction hang_up;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hang_up) || hang_up.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	return signals;
}

bool signals_want_exit(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

bool signals_take_interrupt(void)
{
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	return sigtimedwait(&interrupt, NULL, &(struct timespec){ 0 }) == SIGINT;
}
