/*
 * The messages may come in any order, and refer to one another, so there is a pass for each kind.
 */
#include "format/pprof/reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "format/frame_guess.h"
#include "format/pprof/file.h"
#include "format/pprof/times.h"
#include "format/pprof/writer.h"
#include "format/stack_reader.h"
#include "format/stats_reader.h"
#include "pprof.pb-c.h"

#define MAX_FILE_BYTES (512 << 20)
#define MAX_STACK_FRAMES (1ULL << 30)
#define MAX_SAMPLE_TYPES 64

struct value_type {
	int64_t type;
	int64_t unit;
};

struct mapping {
	uint64_t id;
	uint64_t bias; /* from an address to its offset in the file */
	int64_t path;
	enum frame_kind kind;
	uint32_t in_profile;
};

struct function {
	uint64_t id;
	int64_t name;
	int64_t file;
};

struct location {
	uint64_t id;
	uint32_t first_frame; /* a run of reader.frames, outermost first */
	uint32_t nr_frames;
	uint32_t mapping;
	int64_t name; /* of its function, for when it is a root frame */
};

struct reader {
	struct pprof_file file;
	struct reader_options options;
	struct recording *recording;
	VEC(struct value_type) types;
	struct value_type period_type;
	struct map mappings;
	struct map functions;
	struct map locations;
	u32_vec frames;
	bool is_ours;
	bool hides_paths; /* its writer showed only the base names of sources */
	size_t column;	  /* of the values that are counted */
	uint64_t step;	  /* what one count stands for in that column */
	uint64_t nr_stack_frames;
	size_t least_depth;
};

static void reader_free(struct reader *r)
{
	vec_free(&r->file.strings);
	vec_free(&r->types);
	map_free(&r->mappings);
	map_free(&r->functions);
	map_free(&r->locations);
	vec_free(&r->frames);
}

static int refuse(const struct reader *r, const char *problem)
{
	return pprof_file_refuse(&r->file, problem);
}

static const char *get_text(const struct reader *r, int64_t index, struct pprof_text *text)
{
	return pprof_file_text(&r->file, index, text);
}

static bool text_is(const struct reader *r, int64_t index, const char *wanted)
{
	struct pprof_text text;

	return strcmp(get_text(r, index, &text), wanted) == 0;
}

static int on_sample_type(void *context, const void *message)
{
	struct reader *r = context;
	const Pprof__ValueType *type = message;

	vec_push(&r->types, { type->type, type->unit });
	return r->types.count > MAX_SAMPLE_TYPES ? refuse(r, "it has more than 64 types of sample")
						 : 0;
}

static int on_period_type(void *context, const void *message)
{
	struct reader *r = context;
	const Pprof__ValueType *type = message;

	r->period_type = (struct value_type){ type->type, type->unit };
	return 0;
}

static int on_mapping(void *context, const void *message)
{
	struct reader *r = context;
	const Pprof__Mapping *from = message;
	struct mapping *mapping = map_insert(&r->mappings, &from->id, NULL);
	struct pprof_text path, build_id;

	get_text(r, from->path, &path);
	mapping->bias = from->file_off - from->start;
	mapping->path = from->path;
	mapping->kind = text_after(path.chars, PPROF_KERNEL) ? FRAME_KERNEL
			: strcmp(path.chars, PPROF_JIT) == 0 ? FRAME_JIT
							     : FRAME_NATIVE;
	if (mapping->kind == FRAME_NATIVE && *path.chars)
		mapping->in_profile = profile_mapping(r->recording->profile, path.chars,
						      get_text(r, from->build_id, &build_id));
	return pprof_file_check_entries(&r->file, r->mappings.count);
}

static int on_function(void *context, const void *message)
{
	struct reader *r = context;
	const Pprof__Function *from = message;
	struct function *function = map_insert(&r->functions, &from->id, NULL);

	if (!pprof_file_has_string(&r->file, from->name) ||
	    !pprof_file_has_string(&r->file, from->system_name) ||
	    !pprof_file_has_string(&r->file, from->file))
		return refuse(r, "a function names a string that is not there");
	function->name = from->name ?: from->system_name;
	function->file = from->file;
	return pprof_file_check_entries(&r->file, r->functions.count);
}

/* `info` has what the location tells. writer.c says how the agent writes its own frames. */
static uint32_t frame_of_line(struct reader *r, const struct function *function, int64_t line,
			      struct frame_info info)
{
	struct profile *profile = r->recording->profile;
	bool has_line = (r->is_ours || r->options.with_lines) && line > 0 && line <= UINT32_MAX;
	struct pprof_text name, path;
	bool has_source =
		(has_line || (r->is_ours && !line)) && *get_text(r, function->file, &path);
	size_t size = strlen(get_text(r, function->name, &name));

	info.name = name.chars;
	if (!has_source || !r->is_ours)
		frame_guess_ending(info.name, &size, &info);
	name.chars[size] = '\0';
	if (!has_source || (!has_line && !frame_guess_cut_source(name.chars, path.chars)))
		return frame_guess(profile, &info);
	info.source_path = path.chars;
	info.line = line;
	info.language = frame_guess_language(path.chars);
	profile->keeps.whole_paths |= !r->hides_paths && strchr(path.chars, '/');
	return profile_add_frame(profile, &info);
}

static uint32_t frame_of_address(struct reader *r, const struct mapping *mapping, uint64_t address)
{
	struct pprof_text path;
	const char *file = text_base_name(get_text(r, mapping->path, &path));
	scoped(free_p) char *name =
		*file ? mem_format("%s+0x%" PRIx64, file, address + mapping->bias)
		      : mem_format("0x%" PRIx64, address);

	return profile_frame(r->recording->profile, mapping->kind, name);
}

static int on_location(void *context, const void *message)
{
	struct reader *r = context;
	const Pprof__Location *from = message;
	const struct mapping *mapping =
		map_find(&r->mappings, &from->mapping_id) ?: &(struct mapping){ 0 };
	struct location *location = map_insert(&r->locations, &from->id, NULL);
	/* Other programs give addresses in a process, and not those of the file's symbols. */
	struct code_address address = { r->is_ours ? from->address : 0,
					from->address + mapping->bias, mapping->in_profile };

	location->first_frame = r->frames.count;
	location->mapping = mapping->in_profile;
	for (size_t i = from->n_lines; i--;) {
		const struct function *function =
			map_find(&r->functions, &from->lines[i]->function_id);
		bool is_inlined = i + 1 < from->n_lines;
		struct frame_info info = { .kind = is_inlined ? FRAME_NATIVE : mapping->kind,
					   .is_inlined = is_inlined,
					   .address = address };

		if (!function && from->lines[i]->function_id)
			return refuse(r, "a location names a function that is not there");
		location->name = function && from->n_lines == 1 && !from->lines[0]->line
					 ? function->name
					 : 0;
		if (is_inlined && (r->options.drops_inlined || !function || !function->name))
			continue;
		vec_push(&r->frames,
			 function && function->name
				 ? frame_of_line(r, function, from->lines[i]->line, info)
				 : frame_of_address(r, mapping, from->address));
	}
	if (!from->n_lines)
		vec_push(&r->frames, frame_of_address(r, mapping, from->address));
	location->nr_frames = r->frames.count - location->first_frame;
	return pprof_file_check_entries(&r->file, r->frames.count)
		       ?: reader_check_room(r->recording->profile, PROFILE_ROOT, 0, r->file.name);
}

static uint64_t ns_in_unit(const struct reader *r, int64_t unit)
{
	static const char *const names[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	uint64_t ns = 1;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++, ns *= 1000)
		if (text_is(r, unit, names[i]))
			return ns;
	return 0;
}

/* As pprof chooses. */
static size_t choose_column(const struct reader *r)
{
	for (size_t i = 0; i < r->types.count && r->file.numbers[FIELD_DEFAULT_TYPE]; i++)
		if ((uint64_t)r->types.items[i].type == r->file.numbers[FIELD_DEFAULT_TYPE])
			return i;
	return r->types.count - 1;
}

/* "a, b", without the column `except`. The caller frees it. */
static char *list_values(const struct reader *r, size_t except)
{
	char *list = mem_strdup("");
	struct pprof_text name;

	for (size_t i = 0; i < r->types.count; i++) {
		scoped(free_p) char *so_far = i == except ? NULL : list;

		if (so_far)
			list = mem_format("%s%s%s", so_far, *so_far ? ", " : "",
					  get_text(r, r->types.items[i].type, &name));
	}
	return list;
}

static int find_column(struct reader *r)
{
	scoped(free_p) char *list = NULL;

	r->column = r->options.value ? 0 : choose_column(r);
	while (r->options.value && r->column < r->types.count &&
	       !text_is(r, r->types.items[r->column].type, r->options.value))
		r->column++;
	if (r->column < r->types.count)
		return 0;
	list = list_values(r, SIZE_MAX);
	return log_failure(-EINVAL, "%s has no value '%s'; give --value one of %s", r->file.name,
			   r->options.value, list);
}

/* Such as bytes. The agent's own files of samples have those in their first column. */
static bool counts_amounts(const struct reader *r)
{
	struct value_type counted = r->types.items[r->column];

	return !text_is(r, counted.type, "samples") &&
	       !(text_is(r, counted.type, "cpu") && ns_in_unit(r, counted.unit)) &&
	       !(r->is_ours && text_is(r, r->types.items[0].type, "samples"));
}

static void describe_amounts(struct reader *r)
{
	struct sample_type *type = &r->recording->accounting.type;
	struct value_type counted = r->types.items[r->column];
	scoped(free_p) char *others = list_values(r, r->column);
	struct pprof_text text;

	text_clean(type->amount_of, sizeof(type->amount_of), get_text(r, counted.type, &text));
	text_clean(type->amount_unit, sizeof(type->amount_unit), get_text(r, counted.unit, &text));
	if (*others && !r->options.value)
		log_line("%s: this is its %s%s; --value also takes %s", r->file.name,
			 type->amount_of, r->recording->profile->samples ? "" : ", which is 0",
			 others);
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* Values that are not whole periods, as after a merge of two rates, make the step smaller. */
static int check_sample(void *context, const void *message)
{
	struct reader *r = context;
	const Pprof__Sample *sample = message;

	if (sample->n_values != r->types.count)
		return refuse(r, "a sample has the wrong number of values");
	if (sample->values[r->column] < 0)
		return log_failure(
			-EBADMSG,
			"%s has negative values, as a difference does; give its two profiles to agent diff",
			r->file.name);
	r->step = greatest_common_divisor(sample->values[r->column], r->step);
	return 0;
}

/* Most writers give the nth location the ID n, which spares hashing every frame of every stack. */
static const struct location *find_location(const struct reader *r, uint64_t id)
{
	const struct location *nth =
		id - 1 < r->locations.count ? map_at(&r->locations, id - 1) : NULL;

	return nth && nth->id == id ? nth : map_find(&r->locations, &id);
}

static int add_sample(void *context, const void *message)
{
	struct reader *r = context;
	const Pprof__Sample *sample = message;
	struct profile *profile = r->recording->profile;
	size_t nr_groups = r->recording->groups ? r->recording->groups->count : 0, depth = 0;
	uint64_t count = sample->values[r->column] / r->step;
	uint32_t node = PROFILE_ROOT;
	struct pprof_text name;
	int err;

	if (!count)
		return 0;
	for (size_t i = sample->n_location_ids; i--;) {
		const struct location *location = find_location(r, sample->location_ids[i]);

		if (!location)
			return refuse(r, "a sample names a location that is not there");
		r->nr_stack_frames += location->nr_frames;
		if (depth + location->nr_frames > STACK_READER_MAX_DEPTH ||
		    r->nr_stack_frames > MAX_STACK_FRAMES)
			return log_failure(
				-E2BIG,
				"%s is over the limit of %d frames in a stack, or of 2^30 in all; give a part of it",
				r->file.name, STACK_READER_MAX_DEPTH);
		if (depth < nr_groups && i && location->name) {
			node = profile_child(profile, node,
					     profile_frame(profile, FRAME_GROUP,
							   get_text(r, location->name, &name)));
			depth++;
			continue;
		}
		for (size_t j = 0; j < location->nr_frames; j++, depth++) {
			node = profile_child(profile, node,
					     r->frames.items[location->first_frame + j]);
			profile_set_mapping(profile, node, location->mapping);
		}
	}
	if (!depth)
		node = profile_child(profile, node,
				     profile_frame(profile, FRAME_NATIVE, FRAME_UNKNOWN));
	r->least_depth = MIN(r->least_depth, MAX(sample->n_location_ids, 1));
	err = reader_check_room(profile, node, count, r->file.name);
	if (err)
		return err;
	profile_count(profile, node, count);
	if (profile->times)
		pprof_times_add(&r->file, sample, profile, node, count);
	return 0;
}

/* What one count stands for: so much CPU time, so many events, or one of whatever was measured. */
static void describe_rate(struct reader *r)
{
	struct accounting *accounting = &r->recording->accounting;
	struct value_type counted = r->types.items[r->column];
	bool are_samples = text_is(r, counted.type, "samples") && !ns_in_unit(r, counted.unit);
	struct value_type type = are_samples ? r->period_type : counted;
	uint64_t period = are_samples ? r->file.numbers[FIELD_PERIOD] : r->step,
		 ns = ns_in_unit(r, type.unit);
	bool is_cpu = ns && (text_is(r, type.type, "cpu") || text_is(r, type.type, "samples"));
	struct pprof_text name, unit;
	scoped(free_p) char *event = NULL;

	if (period > PROFILE_MAX_SAMPLES / MAX(ns, 1))
		period = 0;
	if (r->is_ours && accounting->type.period == period)
		return;
	accounting->type.period = is_cpu ? period * ns : period;
	accounting->type.unit = is_cpu && period ? UNIT_CPU_NS : UNIT_EVENTS;
	accounting->type.frequency_hz =
		is_cpu && period ? (double)NS_PER_S / (double)accounting->type.period : 0;
	if (r->is_ours && *accounting->type.name)
		return;
	get_text(r, type.type, &name);
	event = is_cpu || text_is(r, type.unit, "count") || !type.unit
			? mem_strdup(is_cpu ? "cpu" : name.chars)
			: mem_format("%s (%s)", name.chars, get_text(r, type.unit, &unit));
	text_clean(accounting->type.name, sizeof(accounting->type.name), period ? event : "");
}

static int read_samples(struct reader *r)
{
	struct value_type counted;
	int64_t period = (int64_t)r->file.numbers[FIELD_PERIOD];
	int err;

	if (!r->types.count)
		return refuse(r, "it does not say what its samples measure");
	err = find_column(r);
	if (err)
		return err;
	counted = r->types.items[r->column];
	r->step = period > 0 && !counts_amounts(r) && counted.type == r->period_type.type &&
				  counted.unit == r->period_type.unit &&
				  !(text_is(r, counted.type, "samples") &&
				    !ns_in_unit(r, counted.unit))
			  ? period
			  : 1;
	err = pprof_file_visit(&r->file, FIELD_SAMPLE, check_sample, r)
		      ?: pprof_file_visit(&r->file, FIELD_SAMPLE, add_sample, r);
	if (!err)
		describe_rate(r);
	if (!err && counts_amounts(r))
		describe_amounts(r);
	return err;
}

int pprof_read(struct input *input, const struct reader_options *options,
	       struct recording *recording)
{
	scoped(reader_free) struct reader r = { .file.name = input->name,
						.options = *options,
						.recording = recording,
						.mappings = MAP_OF(struct mapping, id),
						.functions = MAP_OF(struct function, id),
						.locations = MAP_OF(struct location, id),
						.least_depth = SIZE_MAX };
	struct cursor facts;
	int err;

	while (!(err = input_check_size(input, MAX_FILE_BYTES)) && !input->has_ended &&
	       !(err = input_read_more(input)))
		;
	err = err ?: pprof_file_index(&r.file, cursor_new(input->data.items, input->data.count));
	if (err)
		return err;
	facts = pprof_file_comment(&r.file, PPROF_FACTS);
	r.is_ours = facts.size && stats_read((const char *)facts.data, facts.size, recording);
	r.hides_paths = pprof_file_comment(&r.file, PPROF_PATHS).size;
	if (options->keeps.times)
		recording->profile->times = pprof_times_new(&r.file);
	err = pprof_file_visit(&r.file, FIELD_SAMPLE_TYPE, on_sample_type, &r);
	err = err ?: pprof_file_visit(&r.file, FIELD_PERIOD_TYPE, on_period_type, &r);
	err = err ?: pprof_file_visit(&r.file, FIELD_MAPPING, on_mapping, &r);
	err = err ?: pprof_file_visit(&r.file, FIELD_FUNCTION, on_function, &r);
	err = err ?: pprof_file_visit(&r.file, FIELD_LOCATION, on_location, &r);
	err = err ?: read_samples(&r);
	if (err)
		return err;
	recording->accounting.start_wall_ns = MAX((int64_t)r.file.numbers[FIELD_TIME], 0);
	recording->accounting.duration_ns = MAX((int64_t)r.file.numbers[FIELD_DURATION], 0);
	reader_settle_groups(recording, r.least_depth);
	return 0;
}
