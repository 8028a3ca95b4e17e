#include "push/parts.h"

#include "base/clock.h"
#include "format/frame_guess.h"
#include "history/frame_files.h"
#include "profile/times.h"
#include "push/request.h"

#define MAX_PART_NODES 32768 /* for the sake of our own memory */

/* The most that a request of either protocol takes for each of these. */
#define HEADER_BYTES 512
#define SAMPLE_BYTES 32
#define LOCATION_ID_BYTES 3
#define FRAME_BYTES 48 /* a string without its text, a function and a location */
#define INLINED_BYTES 24
#define MAPPING_BYTES 32 /* without the texts of its two strings */
#define SOURCE_BYTES 32	 /* a line, and a string without its text */
#define TIME_BYTES 8	 /* for each sample, if it is sent with its time */

struct series_use {
	uint64_t hash;
	uint64_t nr_parts;
};

struct cutter {
	const struct interval *interval;
	struct part_sink sink;
	struct map uses;
	uint64_t next_index;
	struct series series;
	uint64_t nr_seen; /* samples of this cgroup */
	struct frame_files files;
	/* Of the part at hand. */
	struct profile *profile;
	struct stack_reader reader;
	size_t nr_stacks;
	size_t stack_bytes;
	size_t source_bytes;
};

void part_free(struct part *part)
{
	free(take(part->service));
	vec_free(&part->request);
}

static size_t max_bytes_of(const struct cutter *cutter)
{
	return HEADER_BYTES + cutter->stack_bytes + cutter->source_bytes +
	       cutter->profile->names.text.count + cutter->profile->frames.count * FRAME_BYTES +
	       cutter->profile->mappings.count * MAPPING_BYTES;
}

static struct part encode(const struct cutter *cutter, uint64_t hash, uint64_t time_ms)
{
	const struct accounting *stored = &cutter->interval->accounting;
	struct recording recording = { cutter->profile,
				       { .type = stored->type,
					 .start_wall_ns = time_ms * NS_PER_MS,
					 .duration_ns = stored->duration_ns } };
	struct part part = { cutter->next_index, cutter->profile->samples, hash,
			     max_bytes_of(cutter),
			     .service = mem_strdup(series_service(&cutter->series)) };

	/* Pyroscope refuses a dash in a type, and parts a type's name at colons. */
	for (char *at = recording.accounting.type.name; (at = strpbrk(at, "-:"));)
		*at = '_';
	/* Only OTLP has each frame's language, and times that must lie within the duration. */
	if (cutter->series.protocol == PROTOCOL_OTLP) {
		frame_guess_scripts(cutter->profile);
		recording.accounting.duration_ns = cutter->interval->stamp.duration_ms * NS_PER_MS;
	}
	part.request = request_encode(&cutter->series, &recording);
	return part;
}

/*
 * Pyroscope keeps one of the profiles that have the same labels and time. That makes it safe to
 * send one twice. But two parts must not look alike, so each is a millisecond after the last of its
 * series.
 */
static void end_part(struct cutter *cutter)
{
	uint64_t hash = series_hash(&cutter->series), time_ms;
	struct part part = { 0 };
	struct series_use *use;

	if (!cutter->profile)
		return;
	use = map_insert(&cutter->uses, &hash, NULL);
	time_ms = cutter->interval->stamp.start_ms + use->nr_parts++;
	if (cutter->sink.wants(cutter->sink.context, cutter->next_index))
		part = encode(cutter, hash, time_ms);
	cutter->next_index++;
	stack_reader_free(&cutter->reader);
	profile_free(take(cutter->profile));
	cutter->nr_stacks = cutter->stack_bytes = cutter->source_bytes = 0;
	if (part.service)
		cutter->sink.receive(cutter->sink.context, part);
}

/*
 * Adds the bytes of new frames' sources. Without a line, the pprof writer also repeats the source
 * in the function's name.
 */
static void count_source_bytes(struct cutter *cutter, uint32_t first_new_frame)
{
	for (uint32_t frame = first_new_frame; frame < cutter->profile->frames.count; frame++) {
		struct frame_info info = profile_frame_info(cutter->profile, frame);

		if (info.source_path)
			cutter->source_bytes +=
				SOURCE_BYTES +
				(info.line ? 0 : strlen(info.name) + strlen(info.source_path));
	}
}

static void begin_part(struct cutter *cutter, bool has_times)
{
	cutter->profile = profile_new(MAX_PART_NODES + STACK_READER_MAX_DEPTH + 1);
	if (has_times)
		cutter->profile->times =
			times_new(stamp_origin_ms(&cutter->interval->stamp) * NS_PER_MS, NS_PER_S);
	stack_reader_init(&cutter->reader, cutter->profile);
	cutter->reader.nr_groups = 1;
}

/*
 * All samples of a part have times, or none has. A stack whose times would not fit in any part goes
 * without them.
 */
static void make_room(struct cutter *cutter, uint64_t samples, bool has_seconds)
{
	bool has_times = has_seconds && samples <= MAX_PART_BYTES / TIME_BYTES;
	size_t bytes = has_times ? samples * TIME_BYTES : 0;

	if (cutter->profile && (has_times != (cutter->profile->times != NULL) ||
				max_bytes_of(cutter) + bytes > MAX_PART_BYTES))
		end_part(cutter);
	if (!cutter->profile)
		begin_part(cutter, has_times);
	cutter->stack_bytes += bytes;
}

static void count_stack(struct cutter *cutter, uint32_t node, uint64_t samples,
			const second_count_vec *seconds)
{
	profile_count(cutter->profile, node, samples);
	cutter->nr_seen += samples;
	if (cutter->profile->times)
		vec_for_each(each, seconds)
			times_add(cutter->profile->times, node, each->samples,
				  each->second * NS_PER_S);
}

/* CGROUP;PROCESS;FRAMES. The labels tell of the cgroup, whose name changes with each rollout. */
static void add_timed_stack(void *context, const char *stack, size_t size, uint64_t samples,
			    const second_count_vec *seconds)
{
	struct cutter *cutter = context;
	const char *first = memchr(stack, ';', size);
	uint32_t node, nr_nodes, nr_frames;

	if (!first || !samples)
		return;
	size -= first + 1 - stack;
	make_room(cutter, samples, seconds->count);
	nr_nodes = cutter->profile->nodes.count;
	nr_frames = cutter->profile->frames.count;
	node = stack_reader_find(&cutter->reader, PROFILE_ROOT, first + 1, size);
	if (node != PROFILE_FULL) {
		count_stack(cutter, node, samples, seconds);
		frame_files_apply(&cutter->files, cutter->interval, &cutter->reader, first + 1,
				  nr_nodes);
	} else {
		/* With frames left unread, the rest of the list would be out of step. */
		cutter->files.numbers.count = 0;
	}
	count_source_bytes(cutter, nr_frames);
	cutter->stack_bytes +=
		SAMPLE_BYTES +
		cutter->reader.trail.count *
			(LOCATION_ID_BYTES + (cutter->interval->has_inlines ? INLINED_BYTES : 0));
	if (++cutter->nr_stacks == MAX_PART_STACKS || max_bytes_of(cutter) >= MAX_PART_BYTES ||
	    cutter->profile->nodes.count >= MAX_PART_NODES)
		end_part(cutter);
}

static void add_stack(void *context, const char *stack, size_t size, uint64_t samples)
{
	add_timed_stack(context, stack, size, samples, &(second_count_vec){ 0 });
}

static void add_cgroup(struct cutter *cutter, struct interval *interval,
		       const struct stored_cgroup *cgroup)
{
	frame_files_init(&cutter->files);
	frame_files_parse(&cutter->files, cgroup->frame_files);
	if (cutter->series.protocol == PROTOCOL_OTLP)
		interval_visit_timed_stacks(interval, cgroup, add_timed_stack, cutter);
	else
		interval_visit_stacks(interval, cgroup, add_stack, cutter);
	end_part(cutter);
	frame_files_free(&cutter->files);
}

uint64_t parts_cut(struct interval *interval, int fd, const struct push_settings *settings,
		   struct part_sink sink)
{
	struct cutter cutter = { interval, sink, MAP_OF(struct series_use, hash) };
	uint64_t nr_unread = 0;

	vec_for_each(cgroup, &interval->cgroups) {
		cutter.series = series_new(settings, interval, &cgroup->owner);
		cutter.nr_seen = 0;
		if (interval_load_only(interval, fd, cgroup) == 0)
			add_cgroup(&cutter, interval, cgroup);
		nr_unread += cgroup->owner.written - MIN(cgroup->owner.written, cutter.nr_seen);
		series_free(&cutter.series);
	}
	map_free(&cutter.uses);
	return nr_unread;
}
