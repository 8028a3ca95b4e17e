#include "perf_data/dates.h"

#include <fcntl.h>

#include "workload/process.h"

#define MAX_DRIFT_SHARE 1000 /* perf's clock and the raw one part by less than one in so many */

void dates_init(struct header *header, int fd)
{
	struct statx status;
	struct process own;

	if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status) == 0) {
		header->written_wall_ns = file_time_ns(status.stx_mtime);
		header->created_wall_ns = file_birth_ns(&status);
	} else if (process_read(getpid(), &own) == 0) {
		header->created_wall_ns = process_start_wall_ns(own.started_ticks);
	}
}

static uint64_t written_ns(const struct header *header)
{
	return (header->written_wall_ns ?: clock_wall_ns()) + clock_tick_ns();
}

static uint64_t drift_ns(uint64_t time_ns)
{
	return time_ns / MAX_DRIFT_SHARE + NS_PER_S;
}

/*
 * perf's clock counts from the boot. A recording from an earlier boot is older than this says, so
 * the bound holds either way.
 */
static uint64_t latest_by_boot_ns(const struct header *header, uint64_t time_ns)
{
	struct timespec up;

	if (!time_ns || !header->events.count || header->events.items->attr.use_clockid ||
	    clock_gettime(CLOCK_MONOTONIC_RAW, &up) ||
	    time_ns > clock_ns_of(up) + drift_ns(time_ns))
		return NEVER;
	return clock_wall_ns() - clock_ns_of(up) + time_ns + drift_ns(time_ns);
}

/* 0 if that is after it was written, as it is then from an earlier boot. */
static uint64_t earliest_by_boot_ns(const struct header *header, uint64_t time_ns)
{
	uint64_t earliest_ns = latest_by_boot_ns(header, time_ns) - 2 * drift_ns(time_ns);

	return earliest_ns <= written_ns(header) ? earliest_ns : 0;
}

/* What perf itself writes takes as long to arrive as it took to record. */
bool dates_are_close(const struct header *header)
{
	uint64_t created_ns = header->created_wall_ns;

	return header->clock_wall_ns || (created_ns && header->first_ns &&
					 created_ns <= dates_latest_ns(header, header->first_ns));
}

uint64_t dates_earliest_ns(const struct header *header, uint64_t time_ns)
{
	uint64_t by_creation_ns;

	time_ns = MAX(time_ns, header->first_ns);
	if (header->clock_wall_ns)
		return dates_latest_ns(header, time_ns);
	by_creation_ns = header->created_wall_ns + (time_ns - header->first_ns);
	return MAX(dates_are_close(header) ? by_creation_ns : 0,
		   earliest_by_boot_ns(header, time_ns));
}

uint64_t dates_latest_ns(const struct header *header, uint64_t time_ns)
{
	uint64_t end_ns = written_ns(header), before_end_ns;

	time_ns = time_ns ?: header->first_ns; /* perf gives none to what was there before */
	if (header->clock_wall_ns && time_ns)
		return header->clock_wall_ns + (time_ns - header->clock_ns);
	before_end_ns = time_ns && time_ns < header->last_ns ? header->last_ns - time_ns : 0;
	return MIN(end_ns - MIN(before_end_ns, end_ns), latest_by_boot_ns(header, time_ns));
}
