#include "profile/times.h"

/* Each is a multiple of the one before, so that a slot never has to be divided. */
static const uint32_t steps_ms[] = { 100,   500,   1000,   5000,   10000,
				     30000, 60000, 300000, 600000, 3600000 };

struct times *times_new(uint64_t start_wall_ns, uint64_t step_ns)
{
	struct times *times = mem_zalloc(sizeof(*times));

	times->start_wall_ns = start_wall_ns;
	times->step_ns = step_ns;
	return times;
}

void times_free(struct times *times)
{
	if (times)
		vec_free(&times->counts);
	free(times);
}

static int compare_counts(const void *a, const void *b)
{
	const struct timed_count *x = a, *y = b;

	return COMPARE(x->node, y->node) ?: COMPARE(x->slot, y->slot);
}

/* The counts must be in order. */
static void join_equal_counts(struct times *times)
{
	struct timed_count *counts = times->counts.items;
	size_t kept = 0;

	for (size_t i = 0; i < times->counts.count; i++) {
		if (kept && compare_counts(&counts[kept - 1], &counts[i]) == 0)
			counts[kept - 1].samples += counts[i].samples;
		else
			counts[kept++] = counts[i];
	}
	times->counts.count = times->nr_sorted = kept;
}

void times_sort(struct times *times)
{
	if (times->nr_sorted == times->counts.count)
		return;
	vec_sort(&times->counts, compare_counts);
	join_equal_counts(times);
}

static uint64_t next_step_ns(uint64_t step_ns)
{
	for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++)
		if (steps_ms[i] * NS_PER_MS > step_ns && steps_ms[i] * NS_PER_MS % step_ns == 0)
			return steps_ms[i] * NS_PER_MS;
	return 2 * step_ns;
}

void times_coarsen(struct times *times, uint64_t step_ns)
{
	uint64_t old_step_ns = times->step_ns;

	if (step_ns <= old_step_ns)
		return;
	while (times->step_ns < step_ns)
		times->step_ns = next_step_ns(times->step_ns);
	times_sort(times);
	vec_for_each(count, &times->counts)
		count->slot /= times->step_ns / old_step_ns;
	join_equal_counts(times);
}

static size_t count_stacks(const struct times *times)
{
	const struct timed_count *counts = times->counts.items;
	size_t nr_stacks = 0;

	for (size_t i = 0; i < times->counts.count; i++)
		nr_stacks += !i || counts[i].node != counts[i - 1].node;
	return nr_stacks;
}

/* No step is long enough to leave a stack less than one count, so those are not held against it. */
static void keep_to_limit(struct times *times)
{
	size_t limit;

	if (times->counts.count < 2 * MAX(times->nr_sorted, (size_t)TIMES_MAX_COUNTS))
		return;
	times_sort(times);
	limit = TIMES_MAX_COUNTS + count_stacks(times);
	while (times->counts.count > limit)
		times_coarsen(times, times->step_ns + 1);
}

void times_add(struct times *times, uint32_t node, uint64_t samples, uint64_t at_ns)
{
	if (!samples)
		return;
	at_ns = MIN(at_ns, TIMES_MAX_NS);
	keep_to_limit(times);
	times_coarsen(times, at_ns / UINT32_MAX + 1);
	vec_push(&times->counts, { node, at_ns / times->step_ns, samples });
}

/* Each sample stands in the middle of its share of the stretch. A turn of the loop fills a slot. */
void times_add_spread(struct times *times, uint32_t node, uint64_t samples, uint64_t from_ns,
		      uint64_t length_ns)
{
	double gap_ns = (double)length_ns / (double)MAX(samples, 1);

	if (!length_ns) {
		times_add(times, node, samples, from_ns);
		return;
	}
	for (uint64_t done = 0, next; done < samples; done = next) {
		uint64_t at_ns = from_ns + (uint64_t)(((double)done + 0.5) * gap_ns);
		uint64_t slot_end_ns = (at_ns / times->step_ns + 1) * times->step_ns;

		next = (uint64_t)MIN((double)(slot_end_ns - from_ns) / gap_ns + 0.5,
				     (double)samples);
		next = MAX(next, done + 1);
		times_add(times, node, next - done, at_ns);
	}
}

struct time_run times_of(struct times *times, uint32_t node)
{
	size_t first, end;

	times_sort(times);
	end = count_at_most(times->counts.items, times->counts.count, node, node);
	for (first = end; first && times->counts.items[first - 1].node == node;)
		first--;
	return (struct time_run){ first < end ? times->counts.items + first : NULL, end - first };
}

void times_end_at(struct times *times, uint64_t end_ns)
{
	uint64_t last_slot = (MAX(end_ns, 1) - 1) / times->step_ns;

	times_sort(times);
	vec_for_each(count, &times->counts)
		count->slot = MIN(count->slot, last_slot);
	join_equal_counts(times);
}

void times_make_room(struct times *times, const struct times *other)
{
	uint64_t early_ns = times->start_wall_ns - MIN(times->start_wall_ns, other->start_wall_ns);
	uint64_t last_slot = 0, nr_slots;

	times_coarsen(times, other->step_ns);
	if (!early_ns)
		return;
	vec_for_each(count, &times->counts)
		last_slot = MAX(last_slot, count->slot);
	times_coarsen(times, (early_ns + last_slot * times->step_ns) / (UINT32_MAX - 1) + 1);
	nr_slots = MIN(early_ns + times->step_ns / 2, times->start_wall_ns) / times->step_ns;
	times->start_wall_ns -= nr_slots * times->step_ns;
	vec_for_each(count, &times->counts)
		count->slot += nr_slots;
}

void times_copy(struct times *to, uint32_t copy, struct times *from, uint32_t node,
		uint64_t samples)
{
	struct time_run run = times_of(from, node);
	struct shares shares;
	uint64_t total = 0;

	vec_for_each(count, &run)
		total += count->samples;
	shares = shares_new(total, samples, node);
	vec_for_each(count, &run) {
		uint64_t middle_ns =
			from->start_wall_ns + count->slot * from->step_ns + from->step_ns / 2;

		times_add(to, copy, shares_next(&shares, count->samples),
			  middle_ns - MIN(middle_ns, to->start_wall_ns));
	}
}

struct shares shares_new(uint64_t total, uint64_t wanted, uint32_t seed)
{
	uint32_t fraction = seed * 0x9e3779b9U; /* the golden ratio spreads a run of seeds evenly */

	return (struct shares){ total, wanted, (unsigned __int128)total * fraction >> 32 };
}

uint64_t shares_next(struct shares *shares, uint64_t part)
{
	unsigned __int128 owed = (unsigned __int128)part * shares->wanted + shares->remainder;

	if (shares->wanted == shares->total)
		return part;
	shares->remainder = owed % shares->total;
	return owed / shares->total;
}
