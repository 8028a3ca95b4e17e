/*
 * Samples refer to stacks, those to locations, and so on, by their places in the tables of a
 * dictionary, which should have no entry twice and none unused. Messages that follow one another
 * are read as one, so each entry is packed as a Dictionary of its own when it is needed, and taken
 * back if the same bytes are there already.
 */
#include "format/otlp.h"

#include "base/hash.h"
#include "format/deflater.h"
#include "format/pprof/writer.h"
#include "otlp.pb-c.h"
#include "profile/frame_text.h"
#include "profile/times.h"

#define SCOPE_NAME "stackfold"
#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8

/* The semantic conventions' names for attributes. */
#define FRAME_TYPE "profile.frame.type"
#define BUILD_ID "process.executable.build_id.gnu"
#define PROCESS_NAME "process.executable.name"

struct entry {
	uint64_t hash; /* of its packed bytes, which begin with the number of its table */
	int32_t index;
};

struct writer {
	const struct profile *profile;
	const struct accounting *accounting;
	byte_vec dictionary;
	byte_vec packed_profile;
	struct map entries;
	struct {
		int32_t mappings, locations, functions, links, strings, attributes, stacks;
	} sizes;
	int32_t *node_locations; /* 0 until it is needed */
};

static int32_t add_entry(struct writer *w, int32_t *table_size, Otlp__Dictionary part)
{
	struct entry *entry;
	uint8_t *packed;
	uint64_t hash;
	size_t size;
	bool is_new;

	part.base.descriptor = &otlp__dictionary__descriptor;
	size = otlp__dictionary__get_packed_size(&part);
	packed = vec_extend(&w->dictionary, size);
	otlp__dictionary__pack(&part, packed);
	hash = hash_bytes(packed, size);
	entry = map_insert(&w->entries, &hash, &is_new);
	if (is_new)
		entry->index = (*table_size)++;
	else
		w->dictionary.count -= size;
	return entry->index;
}

/* Has the index of an entry in one of the dictionary's tables. */
#define ADD(w, table, pointer)        \
	add_entry(                    \
		w, &(w)->sizes.table, \
		(Otlp__Dictionary){ .n_##table = 1, .table = (__typeof__(pointer)[]){ pointer } })

static int32_t add_string(struct writer *w, const char *text)
{
	return ADD(w, strings, (char *)text);
}

static void add_empty_entries(struct writer *w)
{
	static uint8_t zeros[TRACE_ID_BYTES];
	Otlp__Link link = OTLP__LINK__INIT;

	/* Some decoders insist on the lengths of IDs. */
	link.trace_id = (ProtobufCBinaryData){ TRACE_ID_BYTES, zeros };
	link.span_id = (ProtobufCBinaryData){ SPAN_ID_BYTES, zeros };
	ADD(w, links, &link);
	ADD(w, mappings, &(Otlp__Mapping)OTLP__MAPPING__INIT);
	ADD(w, locations, &(Otlp__Location)OTLP__LOCATION__INIT);
	ADD(w, functions, &(Otlp__Function)OTLP__FUNCTION__INIT);
	ADD(w, attributes, &(Otlp__Attribute)OTLP__ATTRIBUTE__INIT);
	ADD(w, stacks, &(Otlp__Stack)OTLP__STACK__INIT);
	add_string(w, "");
}

/* 0 if the text is empty. */
static int32_t add_attribute(struct writer *w, const char *key, const char *text)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
	Otlp__Value value = OTLP__VALUE__INIT;

	if (!*text)
		return 0;
	value.text = (char *)text;
	attribute.key = add_string(w, key);
	attribute.value = &value;
	return ADD(w, attributes, &attribute);
}

static int32_t add_mapping(struct writer *w, const char *path, const char *build_id)
{
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	int32_t attribute = add_attribute(w, BUILD_ID, build_id);

	mapping.path = add_string(w, path);
	mapping.n_attributes = attribute != 0;
	mapping.attributes = &attribute;
	return ADD(w, mappings, &mapping);
}

static Otlp__Line line_of(struct writer *w, uint32_t frame)
{
	struct frame_info info = profile_frame_info(w->profile, frame);
	Otlp__Function function = OTLP__FUNCTION__INIT;
	Otlp__Line line = OTLP__LINE__INIT;

	/* Text such as `name (word)` need not name a file at all, so it stays whole. */
	if (info.source_path && (info.line || info.language != LANGUAGE_UNKNOWN)) {
		function.name = add_string(w, info.name);
		function.file = add_string(w, info.source_path);
	} else {
		function.name = add_string(w, frame_text(w->profile, frame).text);
	}
	line.function = ADD(w, functions, &function);
	line.line = info.line;
	return line;
}

/* Empty if it is unknown, as for the frames that only say that others are missing. */
static const char *frame_type_of(const struct profile_frame *frame, bool has_file)
{
	static const char *const types[NR_LANGUAGES] = {
		[LANGUAGE_PYTHON] = "cpython",	[LANGUAGE_JAVA] = "jvm",
		[LANGUAGE_JAVASCRIPT] = "v8js", [LANGUAGE_DOTNET] = "dotnet",
		[LANGUAGE_PHP] = "php",		[LANGUAGE_RUBY] = "ruby",
		[LANGUAGE_PERL] = "perl",
	};

	if (frame->kind == FRAME_KERNEL)
		return "kernel";
	return types[frame->language] ?: frame->kind == FRAME_NATIVE && has_file ? "native" : "";
}

static uint32_t parent_of(const struct writer *w, uint32_t node)
{
	return profile_node_at(w->profile, node)->key.parent;
}

static uint32_t frame_of(const struct writer *w, uint32_t node)
{
	return profile_node_at(w->profile, node)->key.frame;
}

static bool is_code(const struct writer *w, uint32_t node)
{
	return node != PROFILE_ROOT &&
	       profile_frame_kind(w->profile, frame_of(w, node)) != FRAME_GROUP;
}

/* The node that this one is inlined into, however deeply; or itself. */
static uint32_t outermost(const struct writer *w, uint32_t node)
{
	while (profile_frame_at(w->profile, frame_of(w, node))->is_inlined &&
	       is_code(w, parent_of(w, node)))
		node = parent_of(w, node);
	return node;
}

static int32_t add_location(struct writer *w, uint32_t inner, uint32_t outer)
{
	const struct profile_frame *frame = profile_frame_at(w->profile, frame_of(w, outer));
	uint32_t file = profile_mapping_of(w->profile, outer);
	int32_t type = add_attribute(w, FRAME_TYPE, frame_type_of(frame, file));
	scoped(vec_free) VEC(Otlp__Line) lines = { 0 };
	scoped(vec_free) VEC(Otlp__Line *) pointers = { 0 };
	Otlp__Location location = OTLP__LOCATION__INIT;

	for (uint32_t node = inner; node != parent_of(w, outer); node = parent_of(w, node))
		vec_push(&lines, line_of(w, frame_of(w, node)));
	vec_for_each(line, &lines)
		vec_push(&pointers, line);
	if (frame->kind == FRAME_KERNEL)
		location.mapping = add_mapping(w, PPROF_KERNEL, "");
	else if (file)
		location.mapping = add_mapping(w, profile_mapping_path(w->profile, file),
					       profile_mapping_build_id(w->profile, file));
	location.n_lines = pointers.count;
	location.lines = pointers.items;
	location.n_attributes = type != 0;
	location.attributes = &type;
	return ADD(w, locations, &location);
}

/* Moves *node up past the stack's frames of code. */
static int32_t add_stack(struct writer *w, uint32_t *node)
{
	scoped(vec_free) VEC(int32_t) locations = { 0 };
	Otlp__Stack stack = OTLP__STACK__INIT;

	while (is_code(w, *node)) {
		uint32_t outer = outermost(w, *node);

		if (!w->node_locations[*node])
			w->node_locations[*node] = add_location(w, *node, outer);
		vec_push(&locations, w->node_locations[*node]);
		*node = parent_of(w, outer);
	}
	stack.n_locations = locations.count;
	stack.locations = locations.items;
	return ADD(w, stacks, &stack);
}

static void add_to_profile(struct writer *w, Otlp__Profile part)
{
	part.base.descriptor = &otlp__profile__descriptor;
	otlp__profile__pack(&part,
			    vec_extend(&w->packed_profile, otlp__profile__get_packed_size(&part)));
}

/* Each is the start of its slot, or of the profile if that is later. */
static u64_vec list_times(const struct writer *w, uint32_t node)
{
	struct times *times = w->profile->times;
	struct time_run run = times_of(times, node);
	u64_vec list = { 0 };

	vec_for_each(count, &run) {
		uint64_t time_ns = MAX(times->start_wall_ns + count->slot * times->step_ns,
				       w->accounting->start_wall_ns);

		for (uint64_t i = 0; i < count->samples; i++)
			vec_push(&list, time_ns);
	}
	return list;
}

/* The protocol also allows a value for each time, but Pyroscope refuses that. */
static void add_sample(struct writer *w, uint32_t leaf)
{
	int64_t count = (int64_t)profile_node_at(w->profile, leaf)->samples;
	Otlp__Sample sample = OTLP__SAMPLE__INIT;
	scoped(vec_free) u64_vec times = w->profile->times ? list_times(w, leaf) : (u64_vec){ 0 };
	uint32_t root = leaf;
	int32_t process = 0;

	sample.stack = add_stack(w, &root);
	if (root != PROFILE_ROOT)
		process = add_attribute(w, PROCESS_NAME,
					profile_frame_name(w->profile, frame_of(w, root)));
	sample.n_attributes = process != 0;
	sample.attributes = &process;
	sample.n_times_ns = times.count;
	sample.times_ns = times.items;
	sample.n_values = !times.count;
	sample.values = &count;
	add_to_profile(w,
		       (Otlp__Profile){ .n_samples = 1, .samples = (Otlp__Sample *[]){ &sample } });
}

static Otlp__ValueType value_type(struct writer *w, const char *type, const char *unit)
{
	Otlp__ValueType message = OTLP__VALUE_TYPE__INIT;

	message.type = add_string(w, type);
	message.unit = add_string(w, unit);
	return message;
}

static void add_header(struct writer *w, const uint8_t *id)
{
	const struct accounting *accounting = w->accounting;
	const struct sample_type *type = &accounting->type;
	Otlp__ValueType samples = value_type(w, "samples", "count");
	Otlp__ValueType events =
		sample_type_is_time(type)
			? value_type(w, sample_type_is_wall(type) ? "wall" : "cpu", "nanoseconds")
			: value_type(w, type->name, "count");

	add_to_profile(w, (Otlp__Profile){ .sample_type = &samples,
					   .time_ns = accounting->start_wall_ns,
					   .duration_ns = accounting->duration_ns,
					   .period_type = &events,
					   .period = (int64_t)type->period,
					   .id = { OTLP_ID_BYTES, (uint8_t *)id } });
}

static byte_vec pack_request(const struct writer *w, const struct otlp_origin *origin)
{
	scoped(vec_free) VEC(struct pair {
		Otlp__KeyValue message;
		Otlp__Value value;
	}) pairs = { 0 };
	scoped(vec_free) VEC(Otlp__KeyValue *) pointers = { 0 };
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles of_scope = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles of_resource = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;
	byte_vec bytes = { 0 };

	vec_extend(&pairs, origin->nr_attributes);
	for (size_t i = 0; i < origin->nr_attributes; i++) {
		struct pair *pair = &pairs.items[i];

		*pair = (struct pair){ OTLP__KEY_VALUE__INIT, OTLP__VALUE__INIT };
		pair->message.key = origin->attributes[i].name;
		pair->message.value = &pair->value;
		pair->value.text = origin->attributes[i].value;
		vec_push(&pointers, &pair->message);
	}
	resource.n_attributes = pointers.count;
	resource.attributes = pointers.items;
	scope.name = SCOPE_NAME;
	of_scope.scope = &scope;
	of_scope.profile =
		(ProtobufCBinaryData){ w->packed_profile.count, w->packed_profile.items };
	of_resource.resource = &resource;
	of_resource.scope_profiles = &of_scope;
	request.resource_profiles = &of_resource;
	request.dictionary = (ProtobufCBinaryData){ w->dictionary.count, w->dictionary.items };
	otlp__request__pack(&request, vec_extend(&bytes, otlp__request__get_packed_size(&request)));
	return bytes;
}

static void writer_free(struct writer *w)
{
	vec_free(&w->dictionary);
	vec_free(&w->packed_profile);
	map_free(&w->entries);
	free(w->node_locations);
}

static byte_vec plain_request(const struct recording *recording, const struct otlp_origin *origin)
{
	const struct profile *profile = recording->profile;
	scoped(writer_free) struct writer w = {
		profile,
		&recording->accounting,
		.entries = MAP_OF(struct entry, hash),
		.node_locations = mem_zalloc(profile->nodes.count * sizeof(int32_t)),
	};

	add_empty_entries(&w);
	add_header(&w, origin->id);
	for (uint32_t node = 1; node < profile->nodes.count; node++)
		if (profile_node_at(profile, node)->samples)
			add_sample(&w, node);
	return pack_request(&w, origin);
}

byte_vec otlp_request(const struct recording *recording, const struct otlp_origin *origin)
{
	scoped(vec_free) byte_vec plain = plain_request(recording, origin);
	byte_vec compressed = { 0 };
	struct deflater *gzip =
		deflater_new(DEFLATE_GZIP, DEFLATE_USUAL, output_append, &compressed);

	deflater_write(gzip, plain.items, plain.count);
	deflater_finish(gzip);
	deflater_free(gzip);
	return compressed;
}
