#include "format/pprof/writer.h"

#include "base/text.h"
#include "format/pprof/mappings.h"
#include "format/pprof/times.h"
#include "format/stats.h"
#include "profile/frame_text.h"
#include "profile/time_part.h"

#define MAX_LABELS (NR_OWNER_LABELS + NR_GROUPS + 1)

/* A frame, with those that it is inlined into. */
struct location {
	struct {
		uint32_t frame;
		uint32_t outer; /* an index plus one, or 0 */
		uint32_t mapping;
	} key;
	uint32_t id; /* 0 until it is written */
};

struct function {
	struct {
		uint32_t name;
		uint32_t file;
	} key;
};

/* The labels on which all owners of one name agree, as strings; 0 where they do not. */
struct shared_labels {
	uint32_t name;
	uint32_t labels[NR_OWNER_LABELS];
};

struct label_list {
	Pprof__Label items[MAX_LABELS];
	size_t count;
};

struct writer {
	const struct recording *recording;
	const struct profile *profile;
	struct times *times; /* NULL unless they are written */
	struct pprof_emitter out;
	struct pprof_mappings mappings;
	struct map functions;
	struct map locations;
	struct map owners;
	struct frame_texts texts;
	uint32_t *node_locations; /* 0 until it is needed */
	u64_vec stack;
	uint32_t nr_locations; /* that have been written */
	bool is_bare;
};

static uint32_t add_string(struct writer *w, const char *text)
{
	return pprof_emit_string(&w->out, text);
}

static Pprof__ValueType value_type(struct writer *w, const char *type, const char *unit)
{
	Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;

	message.type = add_string(w, type);
	message.unit = add_string(w, unit);
	return message;
}

static void write_comment(struct writer *w, const char *text)
{
	int64_t comment = add_string(w, text);

	pprof_emit(&w->out, (Pprof__Profile){ .n_comments = 1, .comments = &comment });
}

/* After the count of samples comes what they stand for, if that is known. */
static bool has_two_values(const struct writer *w)
{
	const struct sample_type *type = &w->recording->accounting.type;

	return type->period && !sample_type_is_amount(type);
}

static void write_header(struct writer *w)
{
	const struct accounting *accounting = &w->recording->accounting;
	Pprof__ValueType samples = value_type(w, "samples", "count"), events = samples;

	if (sample_type_is_amount(&accounting->type))
		samples = events =
			value_type(w, accounting->type.amount_of, accounting->type.amount_unit);
	else if (recording_sample_ns(w->recording))
		events = value_type(w, sample_type_is_wall(&accounting->type) ? "wall" : "cpu",
				    "nanoseconds");
	else if (accounting->type.period)
		events = value_type(w, accounting->type.name, "count");
	pprof_emit(&w->out,
		   (Pprof__Profile){ .n_sample_types = has_two_values(w) ? 2 : 1,
				     .sample_types = (Pprof__ValueType *[]){ &samples, &events },
				     .time_ns = (int64_t)accounting->start_wall_ns,
				     .duration_ns = (int64_t)accounting->duration_ns,
				     .period_type = &events,
				     .period = (int64_t)accounting->type.period });
}

static void write_comments(struct writer *w)
{
	json_t *facts = stats_of_recording(w->recording);
	scoped(free_p) char *json = NULL, *comment = NULL;
	scoped(free_p) char *times =
		w->times ? pprof_times_comment(w->times, w->recording->accounting.duration_ns)
			 : NULL;
	char subject[PROFILE_MAX_NAME_BYTES];

	if (text_clean(subject, sizeof(subject), w->recording->subject ?: ""))
		write_comment(w, subject);
	json_object_set_new(facts, "owners", stats_owners_to_json(&w->recording->accounting));
	json = json_dumps(facts, JSON_COMPACT | JSON_REAL_PRECISION(12));
	json_decref(facts);
	comment = mem_format("%s%s", PPROF_FACTS, json);
	write_comment(w, comment);
	if (w->profile->has_directories && !w->profile->keeps.whole_paths)
		write_comment(w, PPROF_PATHS "hidden");
	if (times)
		write_comment(w, times);
}

/* A line-less `name (word)` in folded stacks need not name a file at all. */
static bool has_source(const struct frame_info *info)
{
	return info->source_path &&
	       (info->line || info->language != LANGUAGE_UNKNOWN || strchr(info->source_path, '/'));
}

/* With no system name, pprof leaves the name as it is. */
static uint32_t add_function(struct writer *w, const char *name, const char *path)
{
	struct function function = { { add_string(w, name), path ? add_string(w, path) : 0 } };
	Pprof__Function message = PPROF__FUNCTION__INIT;
	bool is_new;

	message.name = function.key.name;
	message.file = function.key.file;
	message.id = map_index(&w->functions, map_insert(&w->functions, &function, &is_new)) + 1;
	if (is_new)
		pprof_emit(&w->out,
			   (Pprof__Profile){ .n_functions = 1,
					     .functions = (Pprof__Function *[]){ &message } });
	return message.id;
}

/*
 * pprof and Pyroscope show a function by its name alone, and would add up every script's `run`. So
 * one that has a source but no line is named by its whole text.
 */
static Pprof__Line line_of(struct writer *w, const struct location *location)
{
	uint32_t frame = location->key.frame;
	struct frame_info info = profile_frame_info(w->profile, frame);
	Pprof__Line line = PPROF__LINE__INIT;
	struct frame_text room;

	/* Only its ending can tell that a frame with no caller was inlined. */
	if (info.is_inlined && !location->key.outer) {
		scoped(free_p) char *name =
			mem_format("%s%s", frame_texts_get(&w->texts, frame, &room),
				   frame_ending(w->profile, frame));

		line.function_id = add_function(w, name, NULL);
		return line;
	}
	line.line = info.line;
	line.function_id =
		add_function(w, info.line ? info.name : frame_texts_get(&w->texts, frame, &room),
			     has_source(&info) ? info.source_path : NULL);
	return line;
}

static struct location *location_at(const struct writer *w, uint32_t id)
{
	return map_at(&w->locations, id - 1);
}

static void write_location(struct writer *w, uint32_t id)
{
	scoped(vec_free) VEC(Pprof__Line) lines = { 0 };
	scoped(vec_free) VEC(Pprof__Line *) pointers = { 0 };
	Pprof__Location message = PPROF__LOCATION__INIT;
	struct code_address address =
		profile_frame_info(w->profile, location_at(w, id)->key.frame).address;

	for (uint32_t at = id; at; at = location_at(w, at)->key.outer)
		vec_push(&lines, line_of(w, location_at(w, at)));
	vec_for_each(line, &lines)
		vec_push(&pointers, line);
	message.id = location_at(w, id)->id = ++w->nr_locations;
	message.address = address.vaddr;
	message.mapping_id = address.vaddr ? pprof_mappings_id_at(&w->mappings, address)
					   : location_at(w, id)->key.mapping;
	message.n_lines = pointers.count;
	message.lines = pointers.items;
	pprof_emit(&w->out, (Pprof__Profile){ .n_locations = 1,
					      .locations = (Pprof__Location *[]){ &message } });
}

static enum frame_kind kind_at(const struct writer *w, uint32_t node)
{
	return node == PROFILE_ROOT
		       ? FRAME_GROUP
		       : profile_frame_kind(w->profile,
					    profile_node_at(w->profile, node)->key.frame);
}

/* Its parent has been located. */
static void locate(struct writer *w, uint32_t index)
{
	const struct profile_node *node = profile_node_at(w->profile, index);
	struct location location = { { node->key.frame, 0,
				       w->mappings.ids[profile_mapping_of(w->profile, index)] } };
	enum frame_kind kind = kind_at(w, index);

	if (profile_frame_at(w->profile, node->key.frame)->is_inlined &&
	    kind_at(w, node->key.parent) != FRAME_GROUP) {
		location.key.outer = w->node_locations[node->key.parent];
		location.key.mapping = location_at(w, location.key.outer)->key.mapping;
	} else if (kind == FRAME_KERNEL || kind == FRAME_JIT) {
		location.key.mapping =
			kind == FRAME_KERNEL ? w->mappings.kernel_id : w->mappings.jit_id;
	}
	w->node_locations[index] =
		map_index(&w->locations, map_insert(&w->locations, &location.key, NULL)) + 1;
}

static void list_stack(struct writer *w, uint32_t node)
{
	w->stack.count = 0;
	for (bool is_covered = false; node; node = profile_node_at(w->profile, node)->key.parent) {
		uint32_t id = w->node_locations[node];

		if (!is_covered) {
			if (!location_at(w, id)->id)
				write_location(w, id);
			vec_push(&w->stack, id);
		}
		is_covered = location_at(w, id)->key.outer;
	}
}

static void gather_owners(struct writer *w)
{
	vec_for_each(owner, &w->recording->accounting.owners) {
		uint32_t name = add_string(w, owner->labels[OWNER_NAME]);
		bool is_new;
		struct shared_labels *shared = map_insert(&w->owners, &name, &is_new);

		for (size_t i = 0; i < OWNER_OTHER_PATHS; i++) {
			uint32_t label = add_string(w, owner->labels[i]);

			shared->labels[i] = is_new || shared->labels[i] == label ? label : 0;
		}
	}
}

static void add_label(struct writer *w, struct label_list *list, const char *key, uint32_t text)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	if (!text)
		return;
	label.key = add_string(w, key);
	label.text = text;
	list->items[list->count++] = label;
}

/* `name` is the cgroup frame's, or 0 if there is none. */
static void add_owner_labels(struct writer *w, struct label_list *list, uint32_t name)
{
	const struct shared_labels *shared = name		    ? map_find(&w->owners, &name)
					     : w->owners.count == 1 ? map_at(&w->owners, 0)
								    : NULL;

	if (!shared)
		add_label(w, list, group_names[GROUP_CGROUP], name);
	for (size_t i = 0; shared && i < OWNER_OTHER_PATHS; i++)
		add_label(w, list, stats_owner_keys[i], shared->labels[i]);
}

static struct label_list labels_of_stack(struct writer *w, uint32_t node)
{
	struct labels labels = labels_of(w->profile, w->recording->groups, node);
	struct label_list list = { .count = 0 };

	for (enum group group = 0; group < NR_GROUPS; group++)
		if (group != GROUP_CGROUP && labels.values[group])
			add_label(w, &list, group_names[group],
				  add_string(w, labels.values[group]));
	add_owner_labels(w, &list, add_string(w, labels.values[GROUP_CGROUP] ?: ""));
	return list;
}

static void write_sample(struct writer *w, struct label_list *labels, int64_t count)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label *pointers[MAX_LABELS];
	scoped(vec_free) u64_vec ids = { 0 };
	int64_t values[2] = { count };

	if (__builtin_mul_overflow(count, w->recording->accounting.type.period, &values[1]))
		values[1] = count < 0 ? INT64_MIN : INT64_MAX;
	for (size_t i = 0; i < labels->count; i++)
		pointers[i] = &labels->items[i];
	vec_for_each(location, &w->stack)
		vec_push(&ids, location_at(w, *location)->id);
	sample.n_location_ids = ids.count;
	sample.location_ids = ids.items;
	sample.n_values = has_two_values(w) ? 2 : 1;
	sample.values = values;
	sample.n_labels = labels->count;
	sample.labels = pointers;
	if (count)
		pprof_emit(&w->out, (Pprof__Profile){ .n_samples = 1,
						      .samples = (Pprof__Sample *[]){ &sample } });
}

static void write_sample_by_time(struct writer *w, struct label_list *labels, uint32_t node)
{
	struct time_run run = times_of(w->times, node);
	Pprof__Label *label = &labels->items[labels->count++];

	pprof__label__init(label);
	label->key = add_string(w, PPROF_TIME_KEY);
	label->unit = add_string(w, PPROF_TIME_UNIT);
	vec_for_each(count, &run) {
		label->number = (int64_t)(count->slot * w->times->step_ns / NS_PER_MS);
		write_sample(w, labels, (int64_t)count->samples);
	}
}

static void write_samples(struct writer *w)
{
	const struct baseline *baseline = w->recording->baseline;
	struct rounding rounding = { 0 };

	for (uint32_t node = 1; node < w->profile->nodes.count; node++) {
		struct label_list labels;

		locate(w, node);
		if (!recording_has_stack(w->recording, node))
			continue;
		list_stack(w, node);
		labels = labels_of_stack(w, node);
		if (w->times)
			write_sample_by_time(w, &labels, node);
		else
			write_sample(w, &labels,
				     (int64_t)profile_node_at(w->profile, node)->samples);
		if (baseline) {
			add_label(w, &labels, "pprof::base", add_string(w, "true"));
			write_sample(w, &labels,
				     -(int64_t)rounding_next(&rounding, baseline->samples[node]));
		}
	}
}

/* A server has the time of a whole profile, and would make a series of each label's values. */
enum audience {
	FOR_FILE,
	FOR_SCRAPE,
	FOR_PUSH,
};

static void begin_file(struct writer *w, enum audience audience, struct output *output)
{
	*w = (struct writer){
		.is_bare = audience == FOR_PUSH,
		.functions = MAP_OF(struct function, key),
		.locations = MAP_OF(struct location, key),
		.owners = MAP_OF(struct shared_labels, name),
	};
	pprof_emitter_init(&w->out, output);
}

static void write_facts(struct writer *w, const struct recording *recording)
{
	w->recording = recording;
	w->profile = recording->profile;
	write_header(w);
	if (!w->is_bare)
		write_comments(w);
}

/* Only strings and functions are shared with the stacks that the file has already. */
static void write_stacks(struct writer *w, const struct recording *recording,
			 enum audience audience)
{
	const struct profile *profile = recording->profile;

	w->recording = recording;
	w->profile = profile;
	w->texts =
		frame_texts_new(profile, audience == FOR_FILE ? PATHS_DISTINCT : PATHS_BASE_NAME);
	w->node_locations = mem_zalloc(profile->nodes.count * sizeof(uint32_t));
	pprof_mappings_write(&w->mappings, &w->out, profile, w->is_bare);
	gather_owners(w);
	write_samples(w);
	map_free(&w->locations);
	map_free(&w->owners);
	pprof_mappings_end_profile(&w->mappings);
	frame_texts_free(&w->texts);
	free(w->node_locations);
}

static void writer_free(struct writer *w)
{
	pprof_emitter_free(&w->out);
	times_free(w->times);
	map_free(&w->functions);
	vec_free(&w->stack);
}

static void write_all(const struct recording *recording, enum audience audience,
		      struct output *output)
{
	scoped(writer_free) struct writer w;

	begin_file(&w, audience, output);
	w.times = audience == FOR_FILE ? recording_times_for_file(recording) : NULL;
	write_facts(&w, recording);
	write_stacks(&w, recording, audience);
	pprof_emitter_finish(&w.out);
}

void pprof_write(const struct recording *recording, struct output *output)
{
	write_all(recording, FOR_FILE, output);
}

void pprof_write_scrape(const struct recording *recording, struct output *output)
{
	write_all(recording, FOR_SCRAPE, output);
}

void pprof_write_bare(const struct recording *recording, struct output *output)
{
	write_all(recording, FOR_PUSH, output);
}

struct pprof_stream {
	struct writer writer;
};

struct pprof_stream *pprof_stream_new(struct output *output)
{
	struct pprof_stream *stream = mem_zalloc(sizeof(*stream));

	begin_file(&stream->writer, FOR_FILE, output);
	return stream;
}

void pprof_stream_add(struct pprof_stream *stream, const struct recording *part)
{
	write_stacks(&stream->writer, part, FOR_FILE);
}

void pprof_stream_finish(struct pprof_stream *stream, const struct recording *whole)
{
	write_facts(&stream->writer, whole);
	pprof_emitter_finish(&stream->writer.out);
}

void pprof_stream_free(struct pprof_stream *stream)
{
	if (stream)
		writer_free(&stream->writer);
	free(stream);
}
