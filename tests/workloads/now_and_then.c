/*
 * now_and_then PERIOD LENGTH [asleep]: in each PERIOD seconds of the wall clock, spends the first
 * LENGTH in spike(), and the rest in steady(). So a test knows from the date when each ran.
 */
#include <math.h>
#include <stdbool.h>

#include "workload.h"

static bool is_asleep;

static double date_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void pass_time(double until_s)
{
	struct timespec until = { (time_t)until_s, (long)((until_s - floor(until_s)) * 1e9) };

	while (is_asleep && clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL))
		;
	while (date_s() < until_s)
		burn(SLICE / 10);
}

static FRAME void spike(double until_s)
{
	pass_time(until_s);
}

static FRAME void steady(double until_s)
{
	pass_time(until_s);
}

int main(int argc, char **argv)
{
	double period_s = seconds_argument(argc, argv, 1);
	double length_s = seconds_argument(argc, argv, 2);

	is_asleep = argc > 3;
	for (;;) {
		double start_s = floor(date_s() / period_s) * period_s;

		spike(start_s + length_s);
		steady(start_s + period_s);
	}
}
