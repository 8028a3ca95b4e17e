/*
 * Each interval is first made into tracks, one for each name: its samples in all, and by second.
 * Those are then dealt out to steps, a slice of the interval at a time. Only one interval and one
 * step are held, so a long range takes no more memory than a short one.
 */
#include "history/timeline.h"

#include "history/interval_cut.h"
#include "render/timeline_writer.h"

struct track {
	uint64_t samples;
	uint64_t throttled_ns;
	second_count_vec seconds; /* empty unless the interval is taken by seconds */
	size_t nr_dealt;	  /* of those */
};

struct timeline {
	const struct timeline_settings *settings;
	struct timeline_writer writer;
	struct timeline_summary summary;
	struct stack_filter filter;
	struct timeline_step step;     /* its rows are by the IDs of their names */
	struct string_pool step_names; /* the rows point to them only while they are written */

	/* Of the interval at hand. */
	const struct interval *interval;
	bool has_seconds;
	struct string_pool track_names;
	VEC(struct track) tracks; /* by those IDs */
	u64_vec by_second;	  /* the samples of all tracks */
	struct track *filtered_track;
	int filter_error;
};

static void forget_tracks(struct timeline *timeline)
{
	vec_for_each(track, &timeline->tracks)
		vec_free(&track->seconds);
	timeline->tracks.count = 0;
	string_pool_free(&timeline->track_names);
	string_pool_init(&timeline->track_names);
}

static void timeline_free(struct timeline *timeline)
{
	forget_tracks(timeline);
	string_pool_free(&timeline->track_names);
	string_pool_free(&timeline->step_names);
	stack_filter_free(&timeline->filter);
	vec_free(&timeline->tracks);
	vec_free(&timeline->by_second);
	vec_free(&timeline->step.rows);
}

static void add_stack(void *context, const char *stack, size_t size, uint64_t samples,
		      const second_count_vec *seconds)
{
	struct timeline *timeline = context;
	struct track *track = timeline->filtered_track;
	int keeps = timeline->filter_error ?: stack_filter_keeps(&timeline->filter, stack, size);

	if (keeps <= 0) {
		timeline->filter_error = keeps;
		timeline->summary.nr_filtered += samples;
		return;
	}
	track->samples += samples;
	vec_append(&track->seconds, seconds->items, seconds->count);
	if (track->seconds.count > 2 * (size_t)MAX_INTERVAL_SECONDS)
		seconds_sort(&track->seconds);
}

static int add_to_track(struct timeline *timeline, struct interval *interval,
			const struct stored_cgroup *cgroup, struct track *track)
{
	scoped(vec_free) second_count_vec totals = { 0 };
	int err;

	if (timeline->settings->mark) {
		timeline->filtered_track = track;
		err = interval_visit_timed_stacks(interval, cgroup, add_stack, timeline);
		seconds_sort(&track->seconds);
		return timeline->filter_error ?: err;
	}
	track->samples += cgroup->owner.written;
	if (!timeline->has_seconds)
		return 0;
	if (!track->seconds.count)
		return interval_second_totals(interval, cgroup, &track->seconds);
	err = interval_second_totals(interval, cgroup, &totals);
	vec_append(&track->seconds, totals.items, totals.count);
	seconds_sort(&track->seconds);
	return err;
}

static int make_tracks(struct timeline *timeline, struct interval *interval)
{
	scoped(map_free) struct map charged = { .key_size = 2 * sizeof(uint32_t),
						.entry_size = 2 * sizeof(uint32_t) };

	forget_tracks(timeline);
	vec_for_each(cgroup, &interval->cgroups) {
		bool is_new_limit = false;
		uint32_t name;
		int err;

		if (!cgroup->is_selected)
			continue;
		name = string_pool_add(&timeline->track_names, cgroup->owner.labels[OWNER_NAME]);
		if (name == timeline->tracks.count)
			vec_push(&timeline->tracks, { 0 });
		/* The cgroups inside one container share its limit. */
		if (cgroup->limit)
			map_insert(&charged, (uint32_t[]){ name, cgroup->limit }, &is_new_limit);
		timeline->tracks.items[name].throttled_ns +=
			is_new_limit ? cgroup->throttled_ns : 0;
		err = add_to_track(timeline, interval, cgroup, &timeline->tracks.items[name]);
		if (err)
			return err;
	}
	return 0;
}

static void sum_tracks(struct timeline *timeline)
{
	size_t count = timeline->has_seconds ? stamp_nr_seconds(&timeline->interval->stamp) : 0;

	timeline->by_second.count = 0;
	memset(vec_extend(&timeline->by_second, count), 0, count * sizeof(uint64_t));
	vec_for_each(track, &timeline->tracks)
		vec_for_each(each, &track->seconds)
			timeline->by_second.items[each->second] += each->samples;
}

/*
 * note_peak() understates a second of which only a part was sampled. But no step's busiest second
 * is below its average, and a step that is shorter than a second has none.
 */
static void settle_peak(struct timeline_peak *peak, uint64_t events, uint64_t covered_ms)
{
	if (covered_ms < MS_PER_S)
		*peak = (struct timeline_peak){ 0 };
	else if (peak->events)
		peak->events = MAX(peak->events, even_share(events, 0, MS_PER_S, covered_ms));
}

static void end_step(struct timeline *timeline)
{
	struct timeline_step *step = &timeline->step;
	uint64_t events = 0;

	if (!step->end_ms)
		return;
	vec_for_each(row, &step->rows) {
		row->name = string_pool_get(&timeline->step_names, row - step->rows.items);
		settle_peak(&row->peak, row->events, step->covered_ms);
		events += row->events;
	}
	settle_peak(&step->peak, events, step->covered_ms);
	timeline_writer_add(&timeline->writer, step);
	*step = (struct timeline_step){ .rows = step->rows };
	step->rows.count = 0;
	string_pool_free(&timeline->step_names);
	string_pool_init(&timeline->step_names);
}

/*
 * For the samples from one second of the interval up to the next at which it can be cut. Part of a
 * second counts as a whole one, since a sample or two in a few milliseconds are no spike.
 */
static void note_peak(const struct timeline *timeline, struct timeline_peak *peak, uint32_t second,
		      uint64_t samples)
{
	const struct interval *interval = timeline->interval;
	uint64_t events = samples * interval->accounting.type.period;

	if (interval->seconds_step > 1)
		events /= interval->seconds_step;
	if (events > peak->events)
		*peak = (struct timeline_peak){
			stamp_origin_ms(&interval->stamp) + second * MS_PER_S, events
		};
}

/* Part of the interval at hand, in milliseconds from its start, and in its seconds. */
struct slice {
	uint64_t from_ms, to_ms;
	uint32_t first, end;
};

static uint64_t share_of(const struct timeline *timeline, const struct slice *slice,
			 uint64_t amount)
{
	uint64_t whole_ms = timeline->interval->stamp.duration_ms;

	return whole_ms ? even_share(amount, slice->from_ms, slice->to_ms, whole_ms) : amount;
}

static void deal_track(struct timeline *timeline, const struct slice *slice, uint32_t name)
{
	struct track *track = &timeline->tracks.items[name];
	uint64_t samples = timeline->has_seconds ? 0 : track->samples;
	uint64_t throttled_ns = share_of(timeline, slice, track->throttled_ns);
	struct timeline_peak peak = { 0 };
	struct timeline_row *row;
	uint32_t id;

	for (; track->nr_dealt < track->seconds.count; track->nr_dealt++) {
		struct second_count each = track->seconds.items[track->nr_dealt];

		if (each.second >= slice->end)
			break;
		samples += each.samples;
		note_peak(timeline, &peak, each.second, each.samples);
	}
	if (!samples && timeline->settings->by_second &&
	    (!throttled_ns || timeline->settings->mark))
		return;
	id = string_pool_add(&timeline->step_names, string_pool_get(&timeline->track_names, name));
	if (id == timeline->step.rows.count)
		vec_push(&timeline->step.rows, { 0 });
	row = &timeline->step.rows.items[id];
	row->samples += samples;
	row->events += samples * timeline->interval->accounting.type.period;
	row->throttled_ns += throttled_ns;
	row->peak = peak.events > row->peak.events ? peak : row->peak;
	timeline->summary.nr_samples += samples;
}

static void deal_slice(struct timeline *timeline, uint64_t start_ms, uint64_t end_ms)
{
	const struct interval *interval = timeline->interval;
	uint64_t step_ms = timeline->settings->step_ms;
	uint64_t origin_ms = stamp_origin_ms(&interval->stamp);
	struct timeline_step *step = &timeline->step;
	struct slice slice = { start_ms - interval->stamp.start_ms,
			       end_ms - interval->stamp.start_ms, (start_ms - origin_ms) / MS_PER_S,
			       timeline->by_second.count };

	if (end_ms < stamp_end_ms(&interval->stamp))
		slice.end = (end_ms - origin_ms) / MS_PER_S;
	if (!step_ms || start_ms / step_ms != step->start_ms / step_ms)
		end_step(timeline);
	if (!step->end_ms)
		step->start_ms = start_ms;
	timeline->writer.type = interval->accounting.type;
	step->end_ms = MAX(step->end_ms, end_ms);
	step->covered_ms += end_ms - start_ms;
	step->nr_lost += share_of(timeline, &slice, accounting_sum(&interval->accounting.lost));
	for (uint32_t second = slice.first; second < slice.end; second++)
		note_peak(timeline, &step->peak, second, timeline->by_second.items[second]);
	for (uint32_t name = 0; name < timeline->tracks.count; name++)
		deal_track(timeline, &slice, name);
}

static int add_interval(void *context, struct interval *interval)
{
	struct timeline *timeline = context;
	uint64_t step_ms = timeline->settings->step_ms;
	uint64_t at_ms = interval->stamp.start_ms, end_ms = stamp_end_ms(&interval->stamp);
	int err;

	timeline->interval = interval;
	timeline->has_seconds = timeline->settings->by_second && interval->seconds_step;
	err = make_tracks(timeline, interval);
	if (err)
		return err;
	sum_tracks(timeline);
	if (step_ms && !timeline->has_seconds && at_ms / step_ms != (end_ms - 1) / step_ms)
		timeline->summary.nr_unsplit++;
	timeline->summary.could_split |= step_ms && interval->seconds_step &&
					 interval->stamp.duration_ms >= 2 * MAX(step_ms, MS_PER_S);
	do {
		uint64_t next_ms =
			timeline->has_seconds && step_ms
				? interval_next_edge_ms(interval, (at_ms / step_ms + 1) * step_ms)
				: end_ms;

		deal_slice(timeline, at_ms, next_ms);
		at_ms = next_ms;
	} while (at_ms < end_ms);
	return 0;
}

static json_t *json_of_facts(const struct coverage *coverage)
{
	const struct time_span *history = &coverage->history;
	json_t *events = json_array();
	json_t *facts = json_pack(
		"{so so so}", "event",
		*coverage->event ? json_of_text(coverage->event) : json_null(), "history_start",
		history->nr_intervals ? timeline_json_of_ms(history->start_ms) : json_null(),
		"history_end",
		history->nr_intervals ? timeline_json_of_ms(history->end_ms) : json_null());

	for (size_t i = 0; i < MAX_OTHER_EVENTS && *coverage->other_events[i]; i++)
		json_array_append_new(events, json_of_text(coverage->other_events[i]));
	if (coverage->nr_of_other_events)
		json_object_set(facts, "other_events", events);
	json_decref(events);
	return facts;
}

int timeline_write(const struct history_query *query, const struct timeline_settings *settings,
		   struct output *output, struct coverage *coverage, struct timeline_summary *ret)
{
	bool has_peaks =
		settings->by_second && (!settings->step_ms || settings->step_ms > MS_PER_S);
	scoped(timeline_free) struct timeline timeline = {
		settings, { output, settings->as_json, has_peaks }
	};
	struct scan_visitor visitor = { &timeline, settings->mark != NULL, add_interval,
					settings->by_second };
	int err;

	string_pool_init(&timeline.step_names);
	string_pool_init(&timeline.track_names);
	stack_filter_init(&timeline.filter, settings->mark, settings->mark_context);
	err = history_scan(query, &visitor, coverage);
	if (err)
		return err;
	end_step(&timeline);
	timeline_writer_end(&timeline.writer, json_of_facts(coverage));
	*ret = timeline.summary;
	return 0;
}
