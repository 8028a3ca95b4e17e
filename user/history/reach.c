#include "history/reach.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"

#define LOOSE_SHARE 0.25 /* of the room, which packing.c leaves to loose intervals */

struct amount {
	uint64_t bytes;
	uint64_t time_ms;
};

static double ms_for_byte(struct amount amount)
{
	return (double)amount.time_ms / (double)amount.bytes;
}

/* Gaps between files take no room, so they are left out of the rates. */
struct reach reach_of(const struct history_directory *directory, const struct retention *retention)
{
	struct reach reach = { .retention = *retention };
	struct amount loose = { 0 }, packed = { 0 };
	double rate;

	vec_for_each(kept, &directory->files) {
		struct amount *amount = kept->file.nr_packed ? &packed : &loose;

		amount->bytes += kept->bytes;
		amount->time_ms += kept->file.stamp.duration_ms;
		reach.nr_packs += kept->file.nr_packed > 0;
		reach.start_ms = MIN(reach.start_ms ?: UINT64_MAX, kept->file.stamp.start_ms);
	}
	reach.packed_bytes = packed.bytes;
	/* A first pack of a few minutes is mostly names, so its rate would mislead. */
	if (!loose.time_ms || !loose.bytes ||
	    (16 * packed.time_ms < loose.time_ms && !directory->has_lacked_room))
		return reach;
	rate = LOOSE_SHARE * ms_for_byte(loose) +
	       (1 - LOOSE_SHARE) * ms_for_byte(packed.bytes ? packed : loose);
	reach.capacity_ms = (uint64_t)fmin(fmax(rate * (double)retention->max_bytes, 1), 0x1p62);
	return reach;
}

static struct timestamp_text span_text(uint64_t time_ms)
{
	static const struct {
		double ms;
		const char *name;
	} units[] = { { 86400e3, "days" }, { 3600e3, "hours" }, { 60e3, "minutes" }, { 1e3, "s" } };
	struct timestamp_text span;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(units) && (double)time_ms < 2 * units[i].ms)
		i++;
	snprintf(span.text, sizeof(span.text), "%.1f %s", (double)time_ms / units[i].ms,
		 units[i].name);
	return span;
}

static void log_start(const struct reach *reach, const char *path, const char *tail)
{
	uint64_t now_ms = clock_wall_ns() / NS_PER_MS;

	log_line("The history in %s reaches back %s, to %s%s", path,
		 span_text(now_ms - MIN(now_ms, reach->start_ms)).text,
		 timestamp_local(reach->start_ms).text, tail);
}

void reach_log(struct reach_log *log, const struct reach *reach, const char *path)
{
	bool has_packs = reach->nr_packs;

	if (reach->start_ms && (!log->has_told_start || (has_packs && !log->has_told_packing)))
		log_start(reach, path, has_packs ? "; its oldest intervals are packed" : "");
	log->has_told_start = true;
	log->has_told_packing |= has_packs;
	if (reach_falls_short(reach) && !log->has_warned)
		log_warning("--max-disk will hold about %s in %s, not the %s of --retain; "
			    "make it %.2f times as large, or lower --retain",
			    span_text(reach->capacity_ms).text, path,
			    span_text(reach->retention.max_age_ms).text,
			    ceil(100 * (double)reach->retention.max_age_ms /
				 (double)reach->capacity_ms) /
				    100);
	/* With a margin, so that a history near the edge does not warn every hour. */
	log->has_warned =
		reach_falls_short(reach) ||
		(log->has_warned && reach->capacity_ms / 5 * 4 < reach->retention.max_age_ms);
}
