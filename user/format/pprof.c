/*
 * Messages that follow one another are read as one, with their repeated fields joined. So each
 * string, function, location and sample is written as a Profile of its own when it is first
 * needed, and the whole is never in memory.
 *
 * The format allows any IDs, but Parca refuses a profile unless its nth mapping, function and
 * location have the ID n. So each gets its ID as it is written.
 */
#include "format/pprof.h"

#include "base/text.h"
#include "format/deflater.h"
#include "format/pprof_times.h"
#include "format/stats.h"
#include "pprof.pb-c.h"
#include "profile/frame_text.h"
#include "profile/time_part.h"

#define BATCH_BYTES 65536
#define MAX_LABELS (NR_OWNER_LABELS + NR_GROUPS + 1)
#define PAGE_BYTES 4096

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

/* The sampled addresses of a file that are all equally far from their offsets in it. */
struct segment {
	struct {
		uint64_t mapping; /* the profile's own */
		uint64_t bias;	  /* an address less its offset */
	} key;
	uint64_t start;
	uint64_t end;
	uint32_t next; /* of the same file: an index plus one, or 0 */
	uint32_t id;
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
	struct deflater *gzip;
	byte_vec batch;
	struct string_pool strings;
	struct map functions;
	struct map locations;
	struct map owners;
	struct map segments;
	struct frame_texts texts;
	uint32_t *node_locations; /* 0 until it is needed */
	u64_vec stack;
	uint32_t nr_locations; /* that have been written */
	uint32_t nr_mappings;
	uint32_t *mapping_ids; /* by the profile's own */
	uint32_t kernel_mapping;
	uint32_t jit_mapping;
	bool is_bare;
};

static int pass_on(void *output, const void *data, size_t size)
{
	output_write(output, data, size);
	return 0;
}

static void compress_batch(struct writer *w)
{
	deflater_write(w->gzip, w->batch.items, w->batch.count);
	w->batch.count = 0;
}

static void emit(struct writer *w, Pprof__Profile part)
{
	part.base.descriptor = &pprof__profile__descriptor;
	pprof__profile__pack(&part, vec_extend(&w->batch, pprof__profile__get_packed_size(&part)));
	if (w->batch.count >= BATCH_BYTES)
		compress_batch(w);
}

static uint32_t add_string(struct writer *w, const char *text)
{
	size_t nr_known = w->strings.by_hash.count;
	uint32_t id = string_pool_add(&w->strings, text);
	ProtobufCBinaryData bytes = { strlen(text), (uint8_t *)text };

	if (id == nr_known)
		emit(w, (Pprof__Profile){ .n_strings = 1, .strings = &bytes });
	return id;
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

	emit(w, (Pprof__Profile){ .n_comments = 1, .comments = &comment });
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
	emit(w, (Pprof__Profile){ .n_sample_types = has_two_values(w) ? 2 : 1,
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

static uint32_t write_mapping(struct writer *w, const char *path, const char *build_id,
			      const struct segment *segment)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = ++w->nr_mappings;
	mapping.path = add_string(w, path);
	mapping.build_id = add_string(w, build_id);
	mapping.has_functions = true;
	if (segment) {
		mapping.start = segment->start;
		mapping.end = segment->end;
		mapping.file_off = segment->start - segment->key.bias;
	}
	emit(w, (Pprof__Profile){ .n_mappings = 1, .mappings = (Pprof__Mapping *[]){ &mapping } });
	return mapping.id;
}

/* pprof takes the first mapping for the program. This is the one with most nodes, or 0. */
static uint32_t find_program(const struct profile *profile)
{
	scoped(free_p) uint32_t *counts =
		mem_zalloc((profile->mappings.count + 1) * sizeof(*counts));
	uint32_t best = 0;

	for (uint32_t node = 0; node < profile->node_mappings.count; node++)
		counts[profile_mapping_of(profile, node)]++;
	for (uint32_t id = 1; id <= profile->mappings.count; id++) {
		const char *name = text_base_name(profile_mapping_path(profile, id));

		if (*name != '[' && !strstr(name, ".so") && (!best || counts[id] > counts[best]))
			best = id;
	}
	return best;
}

static struct segment *segment_of(struct writer *w, struct code_address address, bool *is_new)
{
	return map_insert(&w->segments,
			  (uint64_t[]){ address.mapping, address.vaddr - address.file_off },
			  is_new);
}

/*
 * `go tool pprof -disasm` takes an address for that of the file's symbols, so each file is put
 * where it was linked. Returns the first segment of each mapping, plus one. The caller frees that.
 */
static uint32_t *gather_segments(struct writer *w)
{
	uint32_t *firsts = mem_zalloc((w->profile->mappings.count + 1) * sizeof(*firsts));

	map_for_each(const struct frame_detail, detail, &w->profile->details) {
		struct code_address address = profile_frame_info(w->profile, detail->frame).address;
		uint64_t page = address.vaddr - address.file_off % PAGE_BYTES;
		struct segment *segment;
		bool is_new;

		if (!address.vaddr)
			continue;
		segment = segment_of(w, address, &is_new);
		segment->start = is_new ? page : MIN(segment->start, page);
		segment->end = MAX(segment->end, page + PAGE_BYTES);
		if (is_new) {
			segment->next = firsts[address.mapping];
			firsts[address.mapping] = w->segments.count;
		}
	}
	return firsts;
}

static void write_file(struct writer *w, uint32_t mapping, uint32_t first_segment)
{
	const char *path = profile_mapping_path(w->profile, mapping);
	const char *build_id = profile_mapping_build_id(w->profile, mapping);

	w->mapping_ids[mapping] = w->nr_mappings + 1;
	if (!first_segment)
		write_mapping(w, path, build_id, NULL);
	for (uint32_t at = first_segment; at;) {
		struct segment *segment = map_at(&w->segments, at - 1);

		segment->id = write_mapping(w, path, build_id, segment);
		at = segment->next;
	}
}

static void write_mappings(struct writer *w)
{
	const struct profile *profile = w->profile;
	scoped(free_p) uint32_t *first_segments = gather_segments(w);
	uint32_t program = find_program(profile);

	if (program)
		write_file(w, program, first_segments[program]);
	for (uint32_t mapping = 1; mapping <= profile->mappings.count; mapping++)
		if (mapping != program)
			write_file(w, mapping, first_segments[mapping]);
	/* Pyroscope would make one up, and take its frames for unnamed. */
	if (w->is_bare)
		w->mapping_ids[0] = write_mapping(w, "", "", NULL);
	map_for_each(const struct profile_frame, frame, &profile->frames) {
		if (frame->kind == FRAME_KERNEL && !w->kernel_mapping)
			w->kernel_mapping = write_mapping(w, PPROF_KERNEL, "", NULL);
		if (frame->kind == FRAME_JIT && !w->jit_mapping)
			w->jit_mapping = write_mapping(w, PPROF_JIT, "", NULL);
	}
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
		emit(w, (Pprof__Profile){ .n_functions = 1,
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
	message.mapping_id =
		address.vaddr ? segment_of(w, address, NULL)->id : location_at(w, id)->key.mapping;
	message.n_lines = pointers.count;
	message.lines = pointers.items;
	emit(w,
	     (Pprof__Profile){ .n_locations = 1, .locations = (Pprof__Location *[]){ &message } });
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
				       w->mapping_ids[profile_mapping_of(w->profile, index)] } };
	enum frame_kind kind = kind_at(w, index);

	if (profile_frame_at(w->profile, node->key.frame)->is_inlined &&
	    kind_at(w, node->key.parent) != FRAME_GROUP) {
		location.key.outer = w->node_locations[node->key.parent];
		location.key.mapping = location_at(w, location.key.outer)->key.mapping;
	} else if (kind == FRAME_KERNEL || kind == FRAME_JIT) {
		location.key.mapping = kind == FRAME_KERNEL ? w->kernel_mapping : w->jit_mapping;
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
		emit(w,
		     (Pprof__Profile){ .n_samples = 1, .samples = (Pprof__Sample *[]){ &sample } });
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
		.gzip = deflater_new(DEFLATE_GZIP, pass_on, output),
		.functions = MAP_OF(struct function, key),
		.locations = MAP_OF(struct location, key),
		.owners = MAP_OF(struct shared_labels, name),
		.segments = MAP_OF(struct segment, key),
	};
	string_pool_init(&w->strings);
	add_string(w, "");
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
	w->mapping_ids = mem_zalloc((profile->mappings.count + 1) * sizeof(uint32_t));
	write_mappings(w);
	gather_owners(w);
	write_samples(w);
	map_free(&w->locations);
	map_free(&w->owners);
	map_free(&w->segments);
	frame_texts_free(&w->texts);
	free(w->node_locations);
	free(w->mapping_ids);
}

static void end_file(struct writer *w)
{
	compress_batch(w);
	deflater_finish(w->gzip);
}

static void writer_free(struct writer *w)
{
	deflater_free(w->gzip);
	times_free(w->times);
	vec_free(&w->batch);
	string_pool_free(&w->strings);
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
	end_file(&w);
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
	end_file(&stream->writer);
}

void pprof_stream_free(struct pprof_stream *stream)
{
	if (stream)
		writer_free(&stream->writer);
	free(stream);
}
