/*
 * spikes PERIOD LENGTH: is busy until it is killed. It is in spike() for the first LENGTH seconds
 * of each PERIOD since 1970, and else in calm().
 */
#include "workload.h"

static FRAME void spike(void)
{
	burn(SLICE / 10);
}

static FRAME void calm(void)
{
	burn(SLICE / 10);
}

int main(int argc, char **argv)
{
	struct timespec now;

	check(argc == 3 && atol(argv[1]) > 0);
	for (;;) {
		clock_gettime(CLOCK_REALTIME, &now);
		if (now.tv_sec % atol(argv[1]) < atol(argv[2]))
			spike();
		else
			calm();
	}
}
