/*
 * stolen BLOCKS [US]: reads the clock without pause, 24 calls deep. For each tenth of a second it
 * prints the share that passed in gaps between two readings: time that something else took from it.
 * Gaps of over US microseconds do not count as time at all, which leaves the interrupts.
 */
#include <limits.h>

#include "workload.h"

#define DEPTH 24
#define BLOCK_NS 100000000L
#define SHORTEST_GAP_NS 1000

static long longest_gap_ns = LONG_MAX;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* NOLINTNEXTLINE(misc-no-recursion): that is the workload */
static FRAME double stolen_share(int depth)
{
	long start, last, stolen_ns = 0;

	if (depth)
		return stolen_share(depth - 1);
	for (start = last = now_ns(); last - start < BLOCK_NS;) {
		long gap_ns = now_ns() - last;

		if (gap_ns > longest_gap_ns)
			start += gap_ns;
		else if (gap_ns >= SHORTEST_GAP_NS)
			stolen_ns += gap_ns;
		last += gap_ns;
	}
	return (double)stolen_ns / (double)(last - start);
}

int main(int argc, char **argv)
{
	check(argc == 2 || argc == 3);
	if (argc == 3)
		longest_gap_ns = 1000 * atol(argv[2]);
	for (int blocks = atoi(argv[1]); blocks > 0; blocks--)
		printf("%.7f\n", stolen_share(DEPTH));
	return 0;
}
