/* Bytes as an interval's file, as the parts of one, as lists of seconds, and as a time. */
#include <sys/mman.h>
#include <zlib.h>

#include "base/io.h"
#include "base/timestamp.h"
#include "fuzz.h"
#include "history/frame_files.h"
#include "history/interval_cut.h"
#include "history/interval_format.h"

#define NOW_MS 1774778400000
#define YEAR_10000_MS 253402300800000
#define MAX_NODES 10000

struct reading {
	const struct interval *interval;
	struct stack_reader stacks;
	struct frame_files files;
};

static void check_stack(void *context, const char *stack, size_t size, uint64_t samples)
{
	struct reading *r = context;
	uint32_t nr_nodes = r->stacks.profile->nodes.count;

	require(!memchr(stack, '\n', size) && stack[size] == ' ');
	if (stack_reader_find(&r->stacks, PROFILE_ROOT, stack, size) != PROFILE_FULL)
		frame_files_apply(&r->files, r->interval, &r->stacks, stack, nr_nodes);
}

static void read_stacks(struct interval *interval, const struct stored_cgroup *cgroup)
{
	scoped(profile_free_p) struct profile *profile = profile_new(MAX_NODES);
	struct reading r = { interval };

	stack_reader_init(&r.stacks, profile);
	r.stacks.nr_groups = 2;
	frame_files_init(&r.files);
	frame_files_parse(&r.files, cgroup->frame_files);
	interval_visit_stacks(interval, cgroup, check_stack, &r);
	require(profile->mappings.count <= interval->files.count);
	frame_files_free(&r.files);
	stack_reader_free(&r.stacks);
}

/* Returns their samples. */
static uint64_t check_seconds(const second_count_vec *seconds, uint32_t nr_seconds)
{
	uint64_t samples = 0;

	vec_for_each(each, seconds) {
		require(each->samples && each->second < nr_seconds);
		require(each == seconds->items || each->second > each[-1].second);
		samples += each->samples;
	}
	return samples;
}

static void check_timed_stack(void *context, const char *stack, size_t size, uint64_t samples,
			      const second_count_vec *seconds)
{
	const struct interval *interval = context;

	require(check_seconds(seconds, stamp_nr_seconds(&interval->stamp)) ==
		(interval->seconds_step ? samples : 0));
}

static void read_middle(struct interval *interval, uint64_t seed)
{
	uint64_t since_ms = stamp_origin_ms(&interval->stamp) + seed % 3 * MS_PER_S;
	scoped(vec_free) second_count_vec totals = { 0 };

	/* Such an interval has no name in a history, or is not asked for the range. */
	if (interval->stamp.start_ms >= YEAR_10000_MS || interval->stamp.duration_ms >= NOW_MS ||
	    since_ms >= stamp_end_ms(&interval->stamp) ||
	    interval_cut(interval, since_ms, since_ms + 2 * MS_PER_S, true))
		return;
	vec_for_each(cgroup, &interval->cgroups) {
		if (interval->seconds_step && !interval_second_totals(interval, cgroup, &totals))
			require(check_seconds(&totals, stamp_nr_seconds(&interval->stamp)) ==
				cgroup->owner.written);
		interval_visit_timed_stacks(interval, cgroup, check_timed_stack, interval);
	}
}

/* Whatever can be read is written again, and reads the same. */
static void read_list(const uint8_t *data, size_t size)
{
	scoped(seconds_writer_free) struct seconds_writer writer = { 0 };
	scoped(vec_free) second_count_vec first = { 0 }, again = { 0 };
	struct cursor head = cursor_new(data, size);
	uint32_t nr_seconds = cursor_u8(&head) + 1;
	uint64_t samples = cursor_uleb(&head);
	struct seconds_reader reader = { data + head.at, cursor_left(&head) };

	if (seconds_read(&reader, samples, nr_seconds, &first))
		return;
	require(check_seconds(&first, nr_seconds) == samples);
	seconds_write(&writer, &first, nr_seconds);
	require(writer.nr_bits <= reader.bit);
	reader = (struct seconds_reader){ writer.bytes.items, writer.bytes.count };
	require(!seconds_read(&reader, samples, nr_seconds, &again) && again.count == first.count);
	for (size_t i = 0; i < first.count; i++)
		require(again.items[i].second == first.items[i].second &&
			again.items[i].samples == first.items[i].samples);
}

static void read_file(const void *data, size_t size)
{
	scoped(close_p) int fd = memfd_create("interval", MFD_CLOEXEC);
	scoped(interval_free) struct interval interval = { 0 };
	scoped(vec_free) reason_count_vec reasons = { 0 };

	require(fd >= 0 && io_write(fd, data, size) == 0);
	if (interval_read_index(&interval, fd))
		return;
	require(interval_is_ours(fd) && interval.accounting.type.period);
	vec_for_each(cgroup, &interval.cgroups) {
		require(cgroup->offset + cgroup->size <= size);
		require(cgroup->limit <= interval.accounting.throttled.count);
		for (size_t label = 0; label < NR_OWNER_LABELS; label++)
			require(!strchr(cgroup->owner.labels[label], '\n'));
		interval_add_reasons(&reasons, cgroup->incomplete);
		cgroup->is_selected = true;
	}
	if (interval_load_selected(&interval, fd))
		return;
	vec_for_each(cgroup, &interval.cgroups)
		read_stacks(&interval, cgroup);
	read_middle(&interval, size);
}

static byte_vec deflated(const char *text, int window_bits)
{
	z_stream stream = { .next_in = (Bytef *)text, .avail_in = strlen(text) };
	byte_vec bytes = { 0 };

	require(deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 1, Z_DEFAULT_STRATEGY) == Z_OK);
	stream.avail_out = deflateBound(&stream, stream.avail_in);
	stream.next_out = vec_extend(&bytes, stream.avail_out);
	require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
	bytes.count = stream.total_out;
	deflateEnd(&stream);
	return bytes;
}

/* No mutation gets past the checksums, so this puts true ones around what the fuzzer gives. */
static void read_parts(const char *facts, const char *fields, const char *stacks, const char *lists,
		       uint8_t lists_size)
{
	scoped(vec_free) byte_vec member = deflated(stacks, GZIP_WINDOW_BITS), file = { 0 };
	uint32_t crc = crc32_z(crc32_z(0, &lists_size, 1), (const Bytef *)lists, lists_size);
	scoped(free_p) char *seconds =
		mem_format("seconds\t%d\t%d\t%u\n", lists_size % 2 ? 1 : 2, lists_size + 1, crc);
	scoped(free_p) char *index =
		mem_format("%s%scgroup\t%zu\t%lu\t%s\n", lists_size ? seconds : "", facts,
			   member.count, crc32_z(0, member.items, member.count), fields);
	scoped(vec_free) byte_vec packed = deflated(index, MAX_WBITS);
	scoped(free_p) char *line = NULL;
	uint16_t size, extra_size;

	vec_push(&packed, lists_size);
	vec_append(&packed, lists, lists_size);
	line = mem_format(INTERVAL_MAGIC "%d %zu %zu\n", INTERVAL_FORMAT_VERSION, packed.count,
			  strlen(index));
	size = strlen(line) + packed.count;
	extra_size = size + 4;
	vec_append(&file, CARRIER_HEADER, CARRIER_HEADER_BYTES);
	vec_append(&file, &extra_size, sizeof(extra_size));
	vec_append(&file, CARRIER_ID, 2);
	vec_append(&file, &size, sizeof(size));
	vec_append(&file, line, strlen(line));
	vec_append(&file, packed.items, packed.count);
	vec_append(&file, CARRIER_TRAILER, CARRIER_TRAILER_BYTES);
	vec_append(&file, member.items, member.count);
	read_file(file.items, file.count);
}

static void read_time(const char *text)
{
	uint64_t time_ms, again_ms;

	if (timestamp_parse(text, NOW_MS, &time_ms) || time_ms >= YEAR_10000_MS)
		return;
	require(timestamp_parse(timestamp_utc(time_ms).text, NOW_MS, &again_ms) == 0);
	require(again_ms == time_ms);
	if (timestamp_is_clock(text))
		require(time_ms < NOW_MS + MS_PER_S && time_ms + MS_PER_DAY > NOW_MS - 3600000);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(free_p) char *text = memcpy(mem_zalloc(size + 4), data, size);
	const char *fields = text + strlen(text) + 1;
	const char *stacks = fields + strlen(fields) + 1, *lists = stacks + strlen(stacks) + 1;

	read_file(data, size);
	read_parts(text, fields, stacks, lists, MIN(MAX(text + size - lists, 0), 127));
	read_list(data, size);
	read_time(text);
	return 0;
}
