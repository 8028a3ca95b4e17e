/* The clocks, in nanoseconds. A time is CLOCK_MONOTONIC's unless its name says wall. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define NEVER UINT64_MAX

static inline uint64_t clock_ns_of(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return clock_ns_of(now);
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* Since 1970. */
static inline uint64_t clock_wall_ns(void)
{
	return clock_read_ns(CLOCK_REALTIME);
}

/* The CPU time that the calling thread has used. */
static inline uint64_t clock_thread_cpu_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* The step of the coarse clock by which the kernel stamps files. */
static inline uint64_t clock_tick_ns(void)
{
	struct timespec tick;

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return clock_ns_of(tick);
}

/* The unit of the times in /proc's stat files. */
static inline uint64_t clock_proc_tick_ns(void)
{
	return NS_PER_S / sysconf(_SC_CLK_TCK);
}

static inline uint64_t clock_to_wall_ns(uint64_t time_ns)
{
	return clock_wall_ns() - (clock_now_ns() - time_ns);
}

/* 0 for a time before the boot, or in the future. */
static inline uint64_t clock_from_wall_ns(uint64_t wall_ns)
{
	uint64_t now_ns = clock_now_ns(), age_ns = clock_wall_ns() - wall_ns;

	return age_ns < now_ns ? now_ns - age_ns : 0;
}

static inline struct timespec clock_timespec(uint64_t time_ns)
{
	return (struct timespec){ (time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S) };
}

static inline struct timeval clock_timeval_of_ms(uint64_t time_ms)
{
	return (struct timeval){ (time_t)(time_ms / 1000), (long)(time_ms % 1000 * 1000) };
}

/* A time-out for poll(), rounded up, and at most a day. */
static inline int clock_ms_until(uint64_t deadline_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t left_ms = deadline_ns > now_ns ? (deadline_ns - now_ns - 1) / NS_PER_MS + 1 : 0;

	return left_ms < 86400000 ? (int)left_ms : 86400000;
}
