/*
 * A file holds one or more "profiles", here called lanes. A lane is a list of stacks with weights,
 * and has no times: speedscope lays the stacks end to end. So a recording with times gets a lane
 * for each set of root frames, with its stacks in order of time, and with empty stacks, which
 * speedscope counts as idle, to fill the pauses. Weights are always true. So is a stack's place on
 * the axis, for as long as its lane uses no more than one CPU.
 *
 * A difference has a lane for each side.
 */
#include "render/speedscope.h"

#include "base/text.h"
#include "base/text_append.h"
#include "profile/time_part.h"
#include "render/flame_tree.h"
#include "render/web.h"

struct entry {
	const struct flame_box *lane; /* the innermost root frame, or the root */
	const struct flame_box *box;
	uint32_t slot;
	uint32_t order; /* in the flame graph, which keeps like stacks together */
	double samples;
};
typedef VEC(struct entry) entry_vec;

struct writer {
	const struct recording *recording;
	struct flame_tree tree;
	struct times *times;
	struct output *output;
	size_t nr_lanes;
};

static void write_text(const struct writer *w, const char *text)
{
	output_write(w->output, "\"", 1);
	web_write_json_text(text, w->output);
	output_write(w->output, "\"", 1);
}

static void write_frames(const struct writer *w)
{
	const struct profile *profile = w->recording->profile;
	struct frame_text room;

	vec_for_each(frame, &w->tree.frames) {
		struct frame_info info = profile_frame_info(profile, *frame);

		output_print(w->output, "%s\n{\"name\":\"",
			     frame == w->tree.frames.items ? "" : ",");
		web_write_json_text(frame_texts_get(&w->tree.texts, *frame, &room), w->output);
		output_print(w->output, "%s\"", frame_ending(profile, *frame));
		if (info.source_path) {
			output_print(w->output, ",\"file\":");
			write_text(w, info.source_path);
		}
		if (info.line)
			output_print(w->output, ",\"line\":%u", info.line);
		output_print(w->output, "}");
	}
}

static const struct flame_box *parent_of(const struct writer *w, const struct flame_box *box)
{
	return &w->tree.boxes.items[box->parent];
}

/* Digits are put together from the end, as the stack is walked from its leaf. */
static void write_stack(const struct writer *w, const struct flame_box *box, char_vec *room)
{
	char *end, *at;

	room->count = 0;
	vec_extend(room, box->depth * sizeof("4294967295") + 2);
	at = end = room->items + room->count;
	for (*--at = ']'; box->depth; box = parent_of(w, box)) {
		uint32_t rank = box->rank;

		do
			*--at = (char)('0' + rank % 10);
		while (rank /= 10);
		if (box->depth > 1)
			*--at = ',';
	}
	*--at = '[';
	output_write(w->output, at, end - at);
}

static const char *unit_of(const struct sample_type *type)
{
	static const char *const units[] = { "bytes", "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strcmp(type->amount_unit, units[i]) == 0)
			return units[i];
	return sample_type_ns(type) ? "nanoseconds" : "none";
}

static void write_lane(struct writer *w, const char *name, const struct sample_type *type,
		       const struct entry *entries, size_t count)
{
	double step_ns = w->times && sample_type_ns(type) ? (double)w->times->step_ns : 0, end = 0;
	scoped(vec_free) VEC(double) weights = { 0 };
	scoped(vec_free) char_vec room = { 0 };

	output_print(w->output, "%s\n{\"type\":\"sampled\",\"name\":", w->nr_lanes++ ? "," : "");
	write_text(w, name);
	output_print(w->output, ",\"unit\":\"%s\",\"samples\":[", unit_of(type));
	for (size_t i = 0; i < count; i++) {
		double pause = entries[i].slot * step_ns - end;

		output_write(w->output, ",\n", i ? 2 : 0);
		if (pause > 0) {
			output_write(w->output, "[],", 3);
			vec_push(&weights, pause);
			end += pause;
		}
		write_stack(w, entries[i].box, &room);
		vec_push(&weights, entries[i].samples * (double)(sample_type_ns(type) ?: 1));
		end += *vec_last(&weights);
	}
	output_print(w->output, "],\n\"weights\":[");
	vec_for_each(weight, &weights)
		output_print(w->output, weight == weights.items ? "%.16g" : ",%.16g", *weight);
	output_print(w->output, "],\"startValue\":0,\"endValue\":%.16g}", end);
}

static void write_without_times(struct writer *w, const char *name, const struct baseline *before)
{
	const struct profile *profile = w->recording->profile;
	scoped(vec_free) entry_vec entries = { 0 };

	for (const struct flame_box *box = w->tree.boxes.items; box;
	     box = flame_tree_next(&w->tree, box)) {
		double samples = before ? baseline_unscaled(before, before->samples[box->node])
					: (double)profile_node_at(profile, box->node)->samples /
						  (double)profile_unit(profile);

		if (samples > 0)
			vec_push(&entries, { .box = box, .samples = samples });
	}
	write_lane(w, name, before ? &before->accounting.type : &w->recording->accounting.type,
		   entries.items, entries.count);
}

/* The busiest lane first. */
static int compare_entries(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return COMPARE(y->lane->samples, x->lane->samples) ?: COMPARE(x->lane, y->lane) ?: COMPARE(x->slot, y->slot) ?: COMPARE(x->order, y->order);
}

static entry_vec list_by_time(const struct writer *w)
{
	const group_vec *groups = w->recording->groups;
	const struct flame_box *lane = w->tree.boxes.items;
	entry_vec entries = { 0 };
	uint32_t order = 0;

	for (const struct flame_box *box = lane; box; box = flame_tree_next(&w->tree, box)) {
		struct time_run run = times_of(w->times, box->node);

		if (groups && box->depth <= groups->count)
			lane = box;
		vec_for_each(count, &run)
			vec_push(&entries,
				 { lane, box, count->slot, order, (double)count->samples });
		order++;
	}
	vec_sort(&entries, compare_entries);
	return entries;
}

/* Its root frames, the innermost first, since that tells most. The caller frees it. */
static char *name_lane(const struct writer *w, const struct flame_box *lane, const char *subject)
{
	char_vec name = { 0 };

	for (; lane->depth; lane = parent_of(w, lane))
		text_append(&name, "%s%s", name.count ? " in " : "",
			    profile_frame_name(w->recording->profile,
					       w->tree.frames.items[lane->rank]));
	return name.count ? text_take(&name) : mem_strdup(subject);
}

static void write_with_times(struct writer *w, const char *subject)
{
	scoped(vec_free) entry_vec entries = list_by_time(w);

	for (size_t first = 0, end = 0; first < entries.count; first = end) {
		scoped(free_p) char *name = name_lane(w, entries.items[first].lane, subject);

		while (end < entries.count && entries.items[end].lane == entries.items[first].lane)
			end++;
		write_lane(w, name, &w->recording->accounting.type, entries.items + first,
			   end - first);
	}
}

void speedscope_write(const struct recording *recording, struct output *output)
{
	struct writer w = { recording, flame_tree_new(recording, 0),
			    recording_times_for_file(recording), output };
	char subject[PROFILE_MAX_NAME_BYTES];

	text_clean(subject, sizeof(subject), recording->subject ?: "Profile");
	output_print(output,
		     "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
		     "\"exporter\":\"stackfold\",\"name\":");
	write_text(&w, subject);
	output_print(output, ",\n\"shared\":{\"frames\":[");
	write_frames(&w);
	output_print(output, "]},\n\"profiles\":[");
	if (recording->baseline) {
		write_without_times(&w, "before", recording->baseline);
		write_without_times(&w, "after", NULL);
	} else if (w.times && recording->profile->samples) {
		write_with_times(&w, subject);
	} else {
		write_without_times(&w, subject, NULL);
	}
	output_print(output, "]}\n");
	flame_tree_free(&w.tree);
	times_free(w.times);
}
