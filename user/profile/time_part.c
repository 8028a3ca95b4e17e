#include "profile/time_part.h"

#include "profile/reshape.h"

/* Some 200 MB of pprof. A sample's labels and values take the room of so many more frames. */
#define MAX_REPEATED_FRAMES (1ULL << 26)
#define FRAMES_OF_OVERHEAD 32

uint64_t recording_time_span_ns(const struct recording *recording)
{
	const struct times *times = recording->profile->times;
	uint64_t duration_ns = MIN(recording->accounting.duration_ns, TIMES_MAX_NS), last_ns = 0;

	vec_for_each(count, &times->counts)
		last_ns = MAX(last_ns, count->slot * times->step_ns);
	return duration_ns > last_ns ? duration_ns : last_ns + times->step_ns;
}

static uint64_t nearest_edge_ns(uint64_t time_ns, uint64_t step_ns, uint64_t span_ns)
{
	return time_ns < span_ns ? MIN((time_ns + step_ns / 2) / step_ns * step_ns, span_ns)
				 : span_ns;
}

struct time_part recording_round_part(const struct recording *recording, struct time_part part)
{
	uint64_t step_ns = recording->profile->times->step_ns;
	uint64_t span_ns = recording_time_span_ns(recording);

	return (struct time_part){ nearest_edge_ns(part.from_ns, step_ns, span_ns),
				   nearest_edge_ns(part.to_ns, step_ns, span_ns) };
}

static void count_again(struct profile *profile, struct time_part part)
{
	scoped(times_free_p) struct times *whole = profile->times;

	profile->times = times_new(whole->start_wall_ns ? whole->start_wall_ns + part.from_ns : 0,
				   whole->step_ns);
	profile->samples = 0;
	vec_for_each(node, &profile->nodes)
		node->samples = 0;
	vec_for_each(count, &whole->counts) {
		uint64_t at_ns = count->slot * whole->step_ns;

		if (at_ns < part.from_ns || at_ns >= part.to_ns)
			continue;
		profile_count(profile, count->node, count->samples);
		times_add(profile->times, count->node, count->samples, at_ns - part.from_ns);
	}
}

/*
 * A part's losses are not known. It names no sampler, so that no output claims that nothing was
 * lost. Its owners keep their labels, without counts.
 */
static void account_for_part(struct recording *recording, struct time_part part)
{
	struct accounting whole = recording->accounting;
	struct accounting *accounting = &recording->accounting;

	*accounting = (struct accounting){
		.type = whole.type,
		.stack_bytes = whole.stack_bytes,
		.start_wall_ns = whole.start_wall_ns ? whole.start_wall_ns + part.from_ns : 0,
		.duration_ns = part.to_ns - part.from_ns,
		.samples = recording->profile->samples,
		.written = recording->profile->samples,
	};
	vec_for_each(owner, &whole.owners)
		accounting_find_owner(accounting, owner);
	accounting_free(&whole);
	recording->filtered = 0;
}

void recording_keep_part(struct recording *recording, struct time_part part)
{
	size_t nr_frames = recording->profile->frames.count;
	scoped(free_p) uint8_t *marks = mem_zalloc(nr_frames + 1);

	count_again(recording->profile, part);
	recording_filter(recording, memset(marks, MARK_FOCUS, nr_frames)); /* drops empty nodes */
	account_for_part(recording, part);
}

/* The times are sorted. A stack's first count is not a repeat. */
static uint64_t count_repeated_frames(const struct times *times, const uint32_t *depths)
{
	const struct timed_count *counts = times->counts.items;
	uint64_t nr_frames = 0;

	for (size_t i = 1; i < times->counts.count; i++)
		if (counts[i].node == counts[i - 1].node)
			nr_frames += depths[counts[i].node] + FRAMES_OF_OVERHEAD;
	return nr_frames;
}

struct times *recording_times_for_file(const struct recording *recording)
{
	const struct profile *profile = recording->profile;
	scoped(free_p) uint32_t *depths = NULL;
	struct times *times;

	if (!profile->times)
		return NULL;
	depths = mem_zalloc(profile->nodes.count * sizeof(*depths));
	for (uint32_t node = 1; node < profile->nodes.count; node++)
		depths[node] = depths[profile_node_at(profile, node)->key.parent] + 1;
	times = times_new(profile->times->start_wall_ns, profile->times->step_ns);
	vec_append(&times->counts, profile->times->counts.items, profile->times->counts.count);
	times_sort(times);
	while (count_repeated_frames(times, depths) > MAX_REPEATED_FRAMES)
		times_coarsen(times, times->step_ns + 1);
	return times;
}
