#include "backend/bpf/side_thread.h"

#include <signal.h>

void side_thread_start(struct side_thread *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;

	/* Signals are the main thread's, and one would make the verifier begin again. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	thread->is_joinable = pthread_create(&thread->id, NULL, run, context) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	/* At a limit on processes, one late drain is better than doing without for good. */
	if (!thread->is_joinable)
		run(context);
}

void side_thread_wait(struct side_thread *thread)
{
	if (thread->is_joinable)
		pthread_join(thread->id, NULL);
	thread->is_joinable = false;
}
