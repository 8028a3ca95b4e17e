/*
 * moods: burns CPU in one function, and in the other after each SIGUSR1. A thread sleeps for good.
 *
 *   main;serve;parse;scan   75%    or    main;serve;compress
 *   main;serve;render;scan  25%
 *   doze;pause
 *
 * With an argument, it takes that as its process name.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

static volatile sig_atomic_t compresses;

static void change_mood(int number)
{
	compresses ^= number == SIGUSR1;
}

static FRAME void scan(unsigned long rounds)
{
	burn(rounds);
}

static FRAME void parse(unsigned long quarter)
{
	scan(3 * quarter);
}

static FRAME void render(unsigned long quarter)
{
	scan(quarter);
}

static FRAME void compress(void)
{
	burn(SLICE);
}

static FRAME void serve(void)
{
	/* Rounds of varying length cannot fall into step with the sampling period. */
	unsigned long quarter = SLICE / 8 + rand() % (SLICE / 4);

	if (compresses) {
		compress();
	} else {
		parse(quarter);
		render(quarter);
	}
}

static FRAME void *doze(void *argument)
{
	for (;;)
		pause();
	return argument;
}

int main(int argc, char **argv)
{
	pthread_t sleeper;

	signal(SIGUSR1, change_mood);
	if (argc > 1)
		prctl(PR_SET_NAME, argv[1]);
	check(pthread_create(&sleeper, NULL, doze, NULL) == 0);
	for (;;)
		serve();
}
