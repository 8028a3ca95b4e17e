/*
 * tenant SHARE PATHS THREADS: each thread takes one of that many call paths at random, up to 2,048,
 * in bursts. Together they use that share of one CPU. Every path is work, twelve of left or right,
 * and spin.
 */
#include <pthread.h>

#include "duty.h"

#define LEVELS 12
#define SPINS_IN_BURST 10
#define USUAL_BURST_S 0.001

static double share_of_thread;
static long nr_paths;

static FRAME void spin(void)
{
	burn(SLICE / 5);
}

static void left(long path), right(long path);

/* The path's bits are the turns still to take, below a leading 1. */
#define turn(path) ((path) == 1 ? spin() : ((path) % 2 ? left : right)((path) / 2))

static FRAME void left(long path)
{
	turn(path);
}

static FRAME void right(long path)
{
	turn(path);
}

static double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static FRAME void *work(void *unused)
{
	rest(share_of_thread, USUAL_BURST_S, USUAL_BURST_S); /* or all would start at once */
	for (;;) {
		double start = wall_seconds(), start_cpu = thread_seconds();

		for (int i = 0; i < SPINS_IN_BURST; i++)
			left(1 << (LEVELS - 1) | random() % nr_paths);
		rest(share_of_thread, thread_seconds() - start_cpu, wall_seconds() - start);
	}
	return unused;
}

int main(int argc, char **argv)
{
	check(argc == 4);
	share_of_thread = atof(argv[1]) / atof(argv[3]);
	nr_paths = atol(argv[2]);
	srandom(getpid());
	srand48(getpid());
	for (long i = 1; i < atol(argv[3]); i++)
		check(!pthread_create(&(pthread_t){ 0 }, NULL, work, NULL));
	work(NULL);
}
