#include "history/interval_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/io.h"
#include "base/text.h"
#include "history/interval_format.h"

#define MAX_FILE_BYTES (1ULL << 31)
#define MAX_REASONS 256
/* Limited apart from the bytes, since a short line takes far more memory once it is parsed. */
#define MAX_INDEX_LINES (1 << 20)

/* Appends what the carrier at *offset holds, and moves past it. */
static int read_carrier(int fd, uint64_t *offset, size_t max_bytes, char_vec *payload)
{
	uint8_t header[CARRIER_HEADER_BYTES + 6] = { 0 };
	struct cursor c = cursor_new(header + CARRIER_HEADER_BYTES, 6);
	int err = io_read_at(fd, header, sizeof(header), *offset);
	size_t extra_size = err ? 0 : cursor_u16(&c), size;

	if (err || memcmp(header, CARRIER_HEADER, CARRIER_HEADER_BYTES) != 0 ||
	    memcmp(cursor_take(&c, 2), CARRIER_ID, 2) != 0)
		return err && err != -ENODATA ? err : -EBADMSG;
	size = cursor_u16(&c);
	if (!size || extra_size != size + 4)
		return -EBADMSG;
	err = io_read_at(fd, vec_extend(payload, MIN(size, max_bytes)), MIN(size, max_bytes),
			 *offset + sizeof(header));
	*offset += size + CARRIER_OVERHEAD;
	return err == -ENODATA ? -EBADMSG : err;
}

bool interval_is_ours(int fd)
{
	scoped(vec_free) char_vec start = { 0 };
	size_t size = strlen(INTERVAL_MAGIC);

	return read_carrier(fd, &(uint64_t){ 0 }, size, &start) == 0 && start.count == size &&
	       memcmp(start.items, INTERVAL_MAGIC, size) == 0;
}

z_stream *interval_reset_inflater(struct interval *interval, int window_bits, const void *data,
				  size_t size)
{
	if (!interval->inflater) {
		interval->inflater = mem_zalloc(sizeof(z_stream));
		if (inflateInit(interval->inflater) != Z_OK)
			mem_exhausted();
	}
	inflateReset2(interval->inflater, window_bits);
	interval->inflater->next_in = (Bytef *)data;
	interval->inflater->avail_in = size;
	return interval->inflater;
}

/* The payload is MAGIC VERSION PACKED_SIZE SIZE, a newline, the packed index, and the seconds. */
static int unpack_index(struct interval *interval, int fd, uint64_t *end)
{
	char_vec *payload = &interval->payload;
	uint64_t version, packed_size, size, start;
	int err = read_carrier(fd, end, SIZE_MAX, payload);
	char first_line[80], *at;
	z_stream *stream;

	if (err)
		return err;
	snprintf(first_line, sizeof(first_line), "%.*s", (int)payload->count, payload->items);
	at = (char *)text_after(first_line, INTERVAL_MAGIC);
	version = at ? strtoull(at, &at, 10) : 0;
	if (version != INTERVAL_FORMAT_VERSION)
		return version ? -EPROTONOSUPPORT : -EBADMSG;
	packed_size = strtoull(at, &at, 10);
	size = strtoull(at, &at, 10);
	start = at + 1 - first_line;
	if (*at != '\n' || packed_size > MAX_INDEX_BYTES || size > MAX_INDEX_BYTES)
		return -EBADMSG;
	while (!err && payload->count < start + packed_size)
		err = read_carrier(fd, end, SIZE_MAX, payload);
	if (err)
		return err;

	stream = interval_reset_inflater(interval, MAX_WBITS, payload->items + start, packed_size);
	stream->next_out = (Bytef *)vec_extend(&interval->index, size + 1);
	stream->avail_out = size;
	interval->index.items[size] = '\0';
	if (inflate(stream, Z_FINISH) != Z_STREAM_END || stream->avail_out)
		return -EBADMSG;
	interval->payload_read = start + stream->total_in;
	return 0;
}

/* A missing field is empty. */
static char *take_field(char **rest)
{
	char *field = *rest, *end = strchrnul(field, '\t');

	*rest = end + (*end != '\0');
	*end = '\0';
	return field;
}

static uint64_t take_number(char **rest)
{
	return strtoull(take_field(rest), NULL, 10);
}

void interval_add_reasons(reason_count_vec *counts, const char *text)
{
	for (const char *equals; (equals = strchr(text, '='));) {
		char reason[sizeof(counts->items->reason)], *end;
		uint64_t samples = strtoull(equals + 1, &end, 10);

		snprintf(reason, sizeof(reason), "%.*s",
			 (int)MIN((size_t)(equals - text), sizeof(reason)), text);
		if (counts->count < MAX_REASONS &&
		    !reason[strspn(reason, "abcdefghijklmnopqrstuvwxyz0123456789_")])
			accounting_add_reason(counts, reason, samples);
		text = end + (*end == ',');
	}
}

void interval_print_reasons(const reason_count_vec *counts, char_vec *text)
{
	vec_for_each(count, counts) {
		char pair[sizeof(count->reason) + 24];

		vec_append(text, pair,
			   snprintf(pair, sizeof(pair), "%s%s=%" PRIu64,
				    count == counts->items ? "" : ",", count->reason,
				    count->samples));
	}
}

static void read_throttled(struct accounting *accounting, char *rest)
{
	struct throttled_cgroup *cgroup = vec_extend(&accounting->throttled, 1);

	cgroup->name = mem_strdup(take_field(&rest));
	cgroup->path = mem_strdup(take_field(&rest));
	cgroup->limit_cpus = strtod(take_field(&rest), NULL);
	cgroup->periods = take_number(&rest);
	cgroup->throttled_periods = take_number(&rest);
	cgroup->throttled_ns = take_number(&rest);
}

static void read_cgroup(struct interval *interval, char *rest, uint64_t *offset)
{
	struct stored_cgroup cgroup = { .offset = *offset, .frame_files = "" };
	char **labels = cgroup.owner.labels;

	cgroup.size = take_number(&rest);
	cgroup.size = MIN(cgroup.size, MAX_FILE_BYTES);
	cgroup.crc = take_number(&rest);
	cgroup.owner.written = cgroup.stored_samples = take_number(&rest);
	cgroup.owner.kernel_only = take_number(&rest);
	cgroup.incomplete = take_field(&rest);
	cgroup.throttled_ns = take_number(&rest);
	cgroup.limit = take_number(&rest);
	if (cgroup.limit > interval->accounting.throttled.count)
		cgroup.limit = 0;
	for (size_t label = 0; label < OWNER_OTHER_PATHS; label++)
		labels[label] = take_field(&rest);
	labels[OWNER_OTHER_PATHS] = rest;
	*offset += cgroup.size;
	vec_push(&interval->cgroups, cgroup);
}

static void read_file(struct interval *interval, char *rest)
{
	struct stored_file *file = vec_extend(&interval->files, 1);

	file->path = take_field(&rest);
	file->build_id = take_field(&rest);
}

/* The format has no key for the unit: only a clock has a frequency there, after its name. */
static void read_frequency(struct sample_type *type, const char *value)
{
	double hz = strtod(value, NULL);

	type->unit = hz > 0 ? sample_unit_of_clock(type->name) : UNIT_EVENTS;
	type->frequency_hz = hz;
}

/* A key that it does not know is passed over, so that facts can be added within a version. */
static void read_fact(struct interval *interval, const char *key, char *value)
{
	struct accounting *accounting = &interval->accounting;
	const struct {
		const char *key;
		uint64_t *slot;
	} numbers[] = {
		{ "start_ms", &interval->stamp.start_ms },
		{ "duration_ms", &interval->stamp.duration_ms },
		{ "sampled_ns", &accounting->duration_ns },
		{ "period", &accounting->type.period },
		{ "samples", &accounting->samples },
		{ "written", &accounting->written },
		{ "kernel_only", &accounting->kernel_only },
		{ "silent", &accounting->silent },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (strcmp(key, numbers[i].key) == 0)
			*numbers[i].slot = take_number(&value);
	if (strcmp(key, "host") == 0)
		interval->host = value;
	else if (strcmp(key, "sampler") == 0)
		text_clean(accounting->sampler, sizeof(accounting->sampler), value);
	else if (strcmp(key, "event") == 0)
		text_clean(accounting->type.name, sizeof(accounting->type.name), value);
	else if (strcmp(key, "frequency_hz") == 0)
		read_frequency(&accounting->type, value);
	else if (strcmp(key, "inlines") == 0)
		interval->has_inlines = take_number(&value);
	else if (strcmp(key, "lost") == 0)
		interval_add_reasons(&accounting->lost, value);
	else if (strcmp(key, "incomplete") == 0)
		interval_add_reasons(&accounting->incomplete, value);
	else if (strcmp(key, "throttled") == 0)
		read_throttled(accounting, value);
	else if (strcmp(key, "file") == 0)
		read_file(interval, value);
	else if (strcmp(key, "frame_files") == 0 && interval->cgroups.count)
		vec_last(&interval->cgroups)->frame_files = value;
}

/* STEP SIZE CRC. The bytes hold, for each cgroup in turn, the size of its lists and those lists. */
static int find_seconds(struct interval *interval, char *fields)
{
	struct cursor payload = cursor_new(interval->payload.items, interval->payload.count);
	struct cursor rest = cursor_at(&payload, interval->payload_read);
	uint64_t step = take_number(&fields);
	struct cursor bytes = cursor_slice(&rest, take_number(&fields));

	interval->nr_seconds = stamp_nr_seconds(&interval->stamp);
	if (cursor_failed(&bytes) || crc32_z(0, bytes.data, bytes.size) != take_number(&fields) ||
	    !step || MAX(step, interval->nr_seconds) > MAX_INTERVAL_SECONDS)
		return -EBADMSG;
	vec_for_each(cgroup, &interval->cgroups) {
		struct cursor lists = cursor_slice(&bytes, cursor_uleb(&bytes));

		cgroup->seconds = (struct seconds_reader){ lists.data, lists.size };
	}
	interval->seconds_step = step;
	return cursor_failed(&bytes) ? -EBADMSG : 0;
}

static void clear(struct interval *interval)
{
	accounting_free(&interval->accounting);
	vec_for_each(text, &interval->texts)
		free(*text);
	interval->cgroups.count = interval->files.count = 0;
	interval->texts.count = interval->index.count = 0;
	interval->payload.count = interval->payload_read = 0;
	interval->host = "";
	interval->has_inlines = interval->is_cut = false;
	interval->seconds_step = 0;
	interval->source = NULL;
}

static void copy_fact(char_vec *copy, const char *key, const char *fields)
{
	if (!copy || !*key || strcmp(key, "frame_files") == 0)
		return;
	vec_append(copy, key, strlen(key));
	vec_push(copy, '\t');
	vec_append(copy, fields, strlen(fields));
	vec_push(copy, '\n');
}

/* Moves *offset past the cgroups' members. */
static int parse_index(struct interval *interval, uint64_t *offset)
{
	char *seconds = NULL;
	size_t nr_lines = 0;

	for (char *rest = interval->index.items; rest;) {
		char *line = strsep(&rest, "\n");
		const char *key = take_field(&line);

		if (++nr_lines > MAX_INDEX_LINES)
			return -EBADMSG;
		if (strcmp(key, "cgroup") == 0) {
			read_cgroup(interval, line, offset);
		} else if (strcmp(key, "seconds") == 0) {
			seconds = line;
		} else {
			copy_fact(interval->facts_copy, key, line);
			read_fact(interval, key, line);
		}
	}
	interval->accounting.start_wall_ns = interval->stamp.start_ms * NS_PER_MS;
	if (!interval->accounting.type.period)
		return -EBADMSG;
	return seconds ? find_seconds(interval, seconds) : 0;
}

int interval_set_facts(struct interval *interval, const char *facts)
{
	clear(interval);
	vec_append(&interval->index, facts, strlen(facts) + 1);
	return parse_index(interval, &(uint64_t){ 0 });
}

int interval_read_index(struct interval *interval, int fd)
{
	uint64_t offset = 0;
	struct stat status;
	int err = fstat(fd, &status) ? -errno : 0;

	clear(interval);
	if (err || !S_ISREG(status.st_mode) || (uint64_t)status.st_size >= MAX_FILE_BYTES)
		return err ?: -EBADMSG;
	err = unpack_index(interval, fd, &offset) ?: parse_index(interval, &offset);
	return err ?: offset == (uint64_t)status.st_size ? 0 : -EBADMSG;
}

static int load_member(struct interval *interval, int fd, struct stored_cgroup *cgroup)
{
	uint8_t *bytes = vec_extend(&interval->loaded, cgroup->size);
	int err = io_read_at(fd, bytes, cgroup->size, cgroup->offset);

	cgroup->loaded_at = bytes - interval->loaded.items;
	if (err || crc32_z(0, bytes, cgroup->size) != cgroup->crc)
		return err && err != -ENODATA ? err : -EBADMSG;
	return 0;
}

static int load(struct interval *interval, int fd, struct stored_cgroup *cgroup)
{
	return interval->source ? interval->source->load(interval, cgroup)
				: load_member(interval, fd, cgroup);
}

int interval_load_selected(struct interval *interval, int fd)
{
	int err = 0;

	interval->loaded.count = 0;
	vec_for_each(cgroup, &interval->cgroups)
		if (cgroup->is_selected && !err)
			err = load(interval, fd, cgroup);
	return err;
}

int interval_load_only(struct interval *interval, int fd, struct stored_cgroup *cgroup)
{
	interval->loaded.count = 0;
	return load(interval, fd, cgroup);
}

void interval_free(struct interval *interval)
{
	clear(interval);
	vec_free(&interval->texts);
	vec_free(&interval->payload);
	vec_free(&interval->cgroups);
	vec_free(&interval->files);
	vec_free(&interval->index);
	vec_free(&interval->loaded);
	vec_free(&interval->lines);
	if (interval->inflater)
		inflateEnd(interval->inflater);
	free(take(interval->inflater));
}
