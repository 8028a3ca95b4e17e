/*
 * spikes PERIOD LENGTH [SECONDS]: is always busy. It is in spike() for the first LENGTH seconds of
 * each PERIOD since 1970, and else in calm().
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
	double seconds = seconds_argument(argc, argv, 3);
	struct timespec now;

	check(argc >= 3 && atol(argv[1]) > 0);
	while (cpu_seconds() < seconds) {
		clock_gettime(CLOCK_REALTIME, &now);
		if (now.tv_sec % atol(argv[1]) < atol(argv[2]))
			spike();
		else
			calm();
	}
	return 0;
}
