#include "render/capture_timeline.h"

#include "profile/time_part.h"
#include "render/timeline_writer.h"

#define NAME_OF_ALL "all"

/* The samples of one row in one step. */
struct cell {
	struct {
		uint32_t step;
		uint32_t name;
	} key;
	uint64_t samples;
};

/* The cgroup, as in the history. Without that frame, the outermost that there is. */
static const char *row_of(const struct recording *recording, uint32_t node)
{
	const group_vec *groups = recording->groups;
	struct labels labels = labels_of(recording->profile, groups, node);

	if (!groups || !groups->count)
		return NAME_OF_ALL;
	return labels.values[GROUP_CGROUP] ?: labels.values[groups->items[0]] ?: NAME_OF_ALL;
}

static int compare_cells(const void *a, const void *b)
{
	const struct cell *x = a, *y = b;

	return COMPARE(x->key.step, y->key.step) ?: COMPARE(x->key.name, y->key.name);
}

/* In order, and so no longer of use to map_find(). */
static struct map count_cells(const struct recording *recording, uint64_t step_ns,
			      uint64_t nr_steps, struct string_pool *names)
{
	struct times *times = recording->profile->times;
	struct map cells = MAP_OF(struct cell, key);

	for (uint32_t node = 0; node < recording->profile->nodes.count; node++) {
		struct time_run run = times_of(times, node);
		uint32_t name = run.count ? string_pool_add(names, row_of(recording, node)) : 0;

		vec_for_each(count, &run) {
			uint32_t step = MIN(count->slot * times->step_ns / step_ns, nr_steps - 1);
			struct cell *cell = map_insert(&cells, (uint32_t[]){ step, name }, NULL);

			cell->samples += count->samples;
		}
	}
	if (cells.count)
		qsort(cells.entries.items, cells.count, sizeof(struct cell), compare_cells);
	return cells;
}

/*
 * A capture ends a few milliseconds past its duration. In a step that short, one sample would look
 * like a spike, so less than half a slot at the end belongs to the step before.
 */
static uint64_t count_steps(const struct recording *recording, uint64_t step_ns)
{
	uint64_t span_ns = recording_time_span_ns(recording);

	return (span_ns - MIN(span_ns, recording->profile->times->step_ns / 2)) / step_ns + 1;
}

void capture_timeline_write(const struct recording *recording, uint64_t from_ns, uint64_t step_ns,
			    bool as_json, struct output *output)
{
	const struct sample_type *type = &recording->accounting.type;
	uint64_t start_ms = (recording->profile->times->start_wall_ns ?: from_ns) / NS_PER_MS;
	uint64_t span_ms = (recording_time_span_ns(recording) + NS_PER_MS - 1) / NS_PER_MS;
	uint64_t step_ms = step_ns / NS_PER_MS, nr_steps = count_steps(recording, step_ns);
	struct timeline_writer writer = { output, as_json, .is_capture = true,
					  .origin_ms = start_ms - from_ns / NS_PER_MS,
					  .type = *type };
	scoped(string_pool_free) struct string_pool names;
	scoped(map_free) struct map cells = { 0 };
	size_t next = 0;

	string_pool_init(&names);
	cells = count_cells(recording, step_ns, nr_steps, &names);
	for (uint64_t nth = 0; nth < nr_steps; nth++) {
		uint64_t from_ms = nth * step_ms;
		uint64_t to_ms = nth + 1 < nr_steps ? from_ms + step_ms : span_ms;
		struct timeline_step step = { start_ms + from_ms, start_ms + to_ms,
					      to_ms - from_ms };

		for (; next < cells.count; next++) {
			const struct cell *cell = map_at(&cells, next);

			if (cell->key.step != nth)
				break;
			vec_push(&step.rows,
				 { string_pool_get(&names, cell->key.name), cell->samples,
				   cell->samples * (type->period ?: 1) });
		}
		timeline_writer_add(&writer, &step);
		vec_free(&step.rows);
	}
	timeline_writer_end(&writer,
			    json_pack("{so so so}", "event",
				      *type->name ? json_of_text(type->name) : json_null(),
				      "history_start", timeline_json_of_ms(start_ms), "history_end",
				      timeline_json_of_ms(start_ms + span_ms)));
}
