#include "history/interval_writer.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/text.h"
#include "base/text_append.h"
#include "format/deflater.h"
#include "format/folded.h"
#include "history/frame_files.h"
#include "history/interval_format.h"
#include "history/interval_reader.h"
#include "history/interval_seconds.h"

static void put_text(char_vec *index, const char *raw)
{
	char text[4096];

	text_clean(text, sizeof(text), raw);
	text_append(index, "\t%s", text);
}

static void put_reasons(char_vec *index, const reason_count_vec *counts)
{
	text_append(index, "\t");
	interval_print_reasons(counts, index);
}

static void put_facts(char_vec *index, const struct accounting *accounting,
		      const struct interval_facts *facts)
{
	text_append(index, "host");
	put_text(index, facts->host);
	text_append(index,
		    "\nstart_ms\t%" PRIu64 "\nduration_ms\t%" PRIu64 "\nsampled_ns\t%" PRIu64 "\n",
		    facts->stamp.start_ms, facts->stamp.duration_ms, accounting->duration_ns);
	text_append(index,
		    "sampler\t%s\nevent\t%s\nperiod\t%" PRIu64
		    "\nfrequency_hz\t%.12g\ninlines\t%d\n",
		    accounting->sampler, accounting->type.name, accounting->type.period,
		    accounting->type.frequency_hz, facts->has_inlines);
	text_append(index,
		    "samples\t%" PRIu64 "\nwritten\t%" PRIu64 "\nkernel_only\t%" PRIu64
		    "\nsilent\t%" PRIu64 "\nlost",
		    accounting->samples, accounting->written, accounting->kernel_only,
		    accounting->silent);
	put_reasons(index, &accounting->lost);
	text_append(index, "\nincomplete");
	put_reasons(index, &accounting->incomplete);
	text_append(index, "\n");
	vec_for_each(cgroup, &accounting->throttled) {
		text_append(index, "throttled");
		put_text(index, cgroup->name);
		put_text(index, cgroup->path);
		text_append(index, "\t%.6g\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n",
			    cgroup->limit_cpus, cgroup->periods, cgroup->throttled_periods,
			    cgroup->throttled_ns);
	}
}

/* Looks for each directory of a path that ends at a tab or the end. `/` is also above them all. */
static void find_nearer(const struct accounting *accounting, const struct text_index *by_path,
			const char *path, const struct throttled_cgroup **nearest)
{
	scoped(free_p) char *above = mem_format("%.*s", (int)strcspn(path, "\t"), path);

	for (char *end = strchr(above, '\0'); end; end = strrchr(above, '/')) {
		uint32_t position;

		*end = '\0';
		position = text_index_find(by_path, *above ? above : "/");
		if (position != TEXT_INDEX_END &&
		    (!*nearest || strlen(above) > strlen((*nearest)->path)))
			*nearest = &accounting->throttled.items[position];
	}
}

/* The nearest limit above the owner that held it back, or NULL. */
static const struct throttled_cgroup *limit_of(const struct accounting *accounting,
					       const struct text_index *by_path,
					       const struct owner *owner)
{
	const struct throttled_cgroup *nearest = NULL;

	find_nearer(accounting, by_path, owner->labels[OWNER_PATH], &nearest);
	for (const char *at = owner->labels[OWNER_OTHER_PATHS]; *at;
	     at = strchrnul(at, '\t'), at += *at != '\0')
		find_nearer(accounting, by_path, at, &nearest);
	return nearest;
}

static void put_owner(char_vec *index, const struct accounting *accounting,
		      const struct text_index *throttled, const struct owner *owner,
		      const uint8_t *member, size_t size)
{
	const struct throttled_cgroup *limit = limit_of(accounting, throttled, owner);

	text_append(index, "cgroup\t%zu\t%lu\t%" PRIu64 "\t%" PRIu64, size,
		    crc32_z(0, member, size), owner->written, owner->kernel_only);
	put_reasons(index, &owner->incomplete);
	text_append(index, "\t%" PRIu64 "\t%td", limit ? limit->throttled_ns : 0,
		    limit ? limit - accounting->throttled.items + 1 : 0);
	for (size_t label = 0; label < NR_OWNER_LABELS; label++)
		text_append(index, "\t%s", owner->labels[label]);
	text_append(index, "\n");
}

static void put_files(char_vec *index, const struct profile *profile)
{
	for (uint32_t mapping = 1; mapping <= profile->mappings.count; mapping++)
		text_append(index, "file\t%s\t%s\n", profile_mapping_path(profile, mapping),
			    profile_mapping_build_id(profile, mapping));
}

/* What is noted of each line of the cgroup at hand, as it is written. */
struct line_notes {
	struct frame_files files;
	bool *is_met; /* NULL without files */
	struct interval_seconds *seconds;
};

static void note_line(void *context, const struct folded_writer *writer)
{
	size_t nr_groups = usual_groups.count;
	struct line_notes *notes = context;

	if (notes->is_met && writer->path.count > nr_groups)
		frame_files_note(&notes->files, &writer->frames, writer->path.items + nr_groups,
				 writer->path.count - nr_groups, notes->is_met);
	interval_seconds_add_line(notes->seconds, writer);
}

static void put_frame_files(char_vec *index, const struct frame_files *files)
{
	if (!files->numbers.count)
		return;
	text_append(index, "frame_files\t");
	frame_files_print(files, index);
	text_append(index, "\n");
}

static void compress_owners(const struct recording *recording, bool with_files,
			    struct interval_seconds *seconds, byte_vec *members, char_vec *index)
{
	const struct profile *profile = recording->profile;
	/* This is paid for each minute, and packing wins the room back once it is needed. */
	scoped(deflater_free_p) struct deflater *gzip =
		deflater_new(DEFLATE_GZIP, DEFLATE_FAST, output_append, members);
	scoped(free_p) bool *is_met = with_files ? mem_zalloc(profile->nodes.count) : NULL;
	struct line_notes notes = { .is_met = is_met, .seconds = seconds };
	scoped(folded_writer_free) struct folded_writer writer;
	scoped(text_index_free) struct text_index throttled = { 0 };

	folded_writer_init(&writer, profile);
	writer.on_line = note_line;
	writer.context = &notes;
	vec_for_each(cgroup, &recording->accounting.throttled)
		text_index_add(&throttled, cgroup->path);
	for (uint32_t top = writer.first_child[PROFILE_ROOT]; top; top = writer.next_sibling[top]) {
		const struct owner *owner =
			&recording->accounting.owners.items[labels_owner(profile, top)];
		scoped(output_free_p) struct output *output = output_to_sink(deflater_write, gzip);
		size_t start = members->count;

		if (!owner->written)
			continue;
		frame_files_init(&notes.files);
		folded_write_below(&writer, top, output);
		output_commit(output);
		deflater_finish(gzip);
		put_owner(index, &recording->accounting, &throttled, owner, members->items + start,
			  members->count - start);
		put_frame_files(index, &notes.files);
		frame_files_free(&notes.files);
		interval_seconds_end_cgroup(seconds, owner->written);
	}
}

static void pack_index(const char_vec *index, byte_vec *packed)
{
	scoped(deflater_free_p) struct deflater *zlib =
		deflater_new(DEFLATE_ZLIB, DEFLATE_FAST, output_append, packed);

	deflater_write(zlib, index->items, index->count);
	deflater_finish(zlib);
}

static void put_carriers(byte_vec *file, const char_vec *payload)
{
	for (size_t at = 0; at < payload->count; at += CARRIER_MAX_BYTES) {
		uint16_t size = MIN(payload->count - at, CARRIER_MAX_BYTES), extra_size = size + 4;

		vec_append(file, CARRIER_HEADER, CARRIER_HEADER_BYTES);
		vec_append(file, &extra_size, sizeof(extra_size));
		vec_append(file, CARRIER_ID, 2);
		vec_append(file, &size, sizeof(size));
		vec_append(file, payload->items + at, size);
		vec_append(file, CARRIER_TRAILER, CARRIER_TRAILER_BYTES);
	}
}

byte_vec interval_encode(const struct recording *recording, const struct interval_facts *facts)
{
	scoped(vec_free) byte_vec members = { 0 }, packed = { 0 };
	scoped(vec_free) char_vec index = { 0 }, payload = { 0 };
	scoped(interval_seconds_free) struct interval_seconds seconds =
		interval_seconds_new(recording->profile, &facts->stamp);
	byte_vec file = { 0 };

	put_facts(&index, &recording->accounting, facts);
	if (facts->has_files)
		put_files(&index, recording->profile);
	compress_owners(recording, facts->has_files, &seconds, &members, &index);
	if (seconds.step)
		text_append(&index, "seconds\t%u\t%zu\t%lu\n", seconds.step, seconds.bytes.count,
			    crc32_z(0, seconds.bytes.items, seconds.bytes.count));
	pack_index(&index, &packed);
	vec_append(&packed, seconds.bytes.items, seconds.bytes.count);

	text_append(&payload, INTERVAL_MAGIC "%d %zu %zu\n", INTERVAL_FORMAT_VERSION, packed.count,
		    index.count);
	vec_append(&payload, packed.items, packed.count);
	put_carriers(&file, &payload);
	vec_append(&file, members.items, members.count);
	return file;
}
