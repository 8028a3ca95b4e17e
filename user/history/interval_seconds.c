#include "history/interval_seconds.h"

#include "history/interval_format.h"
#include "history/pack/section.h"
#include "profile/times.h"

#define MAX_SECONDS_BYTES (MAX_INDEX_BYTES / 2)

struct interval_seconds interval_seconds_new(const struct profile *profile,
					     const struct interval_stamp *stamp)
{
	struct times *times = profile->times;
	struct interval_seconds seconds = { .times = times, .nr_seconds = stamp_nr_seconds(stamp) };

	if (!times || times->step_ns % NS_PER_S || seconds.nr_seconds > MAX_INTERVAL_SECONDS)
		return seconds;
	seconds.step = MIN(times->step_ns / NS_PER_S, MAX_INTERVAL_SECONDS);
	seconds.first_second = (int64_t)((times->start_wall_ns + NS_PER_S / 2) / NS_PER_S) -
			       (int64_t)(stamp->start_ms / MS_PER_S);
	seconds.totals = mem_zalloc(seconds.nr_seconds * sizeof(*seconds.totals));
	return seconds;
}

void interval_seconds_free(struct interval_seconds *seconds)
{
	vec_free(&seconds->bytes);
	vec_free(&seconds->line);
	free(seconds->totals);
	seconds_writer_free(&seconds->lines);
}

/* Sampling is cut a moment after the interval's end, and what that adds goes in its last second. */
static uint32_t second_of(const struct interval_seconds *seconds, uint32_t slot)
{
	int64_t second = seconds->first_second + (int64_t)slot * seconds->step;
	uint32_t within = MIN(MAX(second, 0), (int64_t)seconds->nr_seconds - 1);

	return within - within % seconds->step;
}

/* The file then has no seconds. A list that did not add up would make it unreadable. */
static void give_up(struct interval_seconds *seconds)
{
	seconds->step = 0;
	seconds->bytes.count = 0;
}

void interval_seconds_add_line(struct interval_seconds *seconds, const struct folded_writer *writer)
{
	uint64_t untimed = 0;

	if (!seconds->step)
		return;
	seconds->line.count = 0;
	for (uint32_t node = *vec_last(&writer->path); node;
	     node = writer->next_alike ? writer->next_alike[node] : 0) {
		struct time_run run = times_of(seconds->times, node);

		untimed += profile_node_at(writer->profile, node)->samples;
		vec_for_each(each, &run) {
			vec_push(&seconds->line, { second_of(seconds, each->slot), each->samples });
			untimed -= each->samples;
		}
	}
	seconds_sort(&seconds->line);
	seconds_write(&seconds->lines, &seconds->line, seconds->nr_seconds);
	vec_for_each(each, &seconds->line)
		seconds->totals[each->second] += each->samples;
	if (untimed)
		give_up(seconds);
}

void interval_seconds_end_cgroup(struct interval_seconds *seconds, uint64_t samples)
{
	scoped(seconds_writer_free) struct seconds_writer lists = { 0 };

	if (!seconds->step)
		return;
	seconds->line.count = 0;
	for (uint32_t second = 0; second < seconds->nr_seconds; second++) {
		seconds_append(&seconds->line, second, seconds->totals[second]);
		samples -= seconds->totals[second];
		seconds->totals[second] = 0;
	}
	seconds_write(&lists, &seconds->line, seconds->nr_seconds);
	seconds_write_all(&lists, &seconds->lines);
	stream_put(&seconds->bytes, lists.bytes.count);
	vec_append(&seconds->bytes, lists.bytes.items, lists.bytes.count);
	seconds->lines.bytes.count = seconds->lines.nr_bits = 0;
	if (samples || seconds->bytes.count > MAX_SECONDS_BYTES)
		give_up(seconds);
}
