#include "perf_data/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/log.h"
#include "base/variable.h"
#include "perf_data/dates.h"

#define MAGIC "PERFILE2"
#define MAGIC_BYTES 8
#define PIPE_HEADER_BYTES 16
#define FILE_HEADER_BYTES 104
#define RECORD_HEADER_BYTES sizeof(struct perf_event_header)
#define BLOCK_BYTES (128 << 10)
#define MAX_SECTION_BYTES (64 << 20)
#define UPDATE_OF_NAME 2

struct section {
	uint64_t offset;
	uint64_t size;
};

static struct section take_section(struct cursor *c)
{
	uint64_t offset = cursor_u64(c);

	return (struct section){ offset, cursor_u64(c) };
}

static bool read_section(const struct source *source, struct section section, byte_vec *bytes)
{
	bytes->count = 0;
	return section.size <= MAX_SECTION_BYTES && section.offset <= source->input->file_bytes &&
	       section.size <= source->input->file_bytes - section.offset &&
	       io_read_at(source->fd, vec_extend(bytes, section.size), section.size,
			  section.offset) == 0;
}

static int refuse_header(const struct source *source)
{
	return log_failure(
		-EBADMSG, "the header of %s is cut short or damaged; copy it again, as binary data",
		source->input->name);
}

static int add_event(struct source *source, struct cursor attr, struct cursor ids)
{
	if (header_add_event(source->header, attr, ids))
		return 0;
	return log_failure(
		-E2BIG,
		"%s is over the limit of %d events, or of %d on all CPUs and threads together; record fewer",
		source->input->name, HEADER_MAX_EVENTS, HEADER_MAX_EVENT_IDS);
}

/* Each entry is a perf_event_attr, and then the section that has its IDs. */
static int read_events(struct source *source, struct section section, uint64_t entry_bytes)
{
	scoped(vec_free) byte_vec entries = { 0 }, ids = { 0 };
	struct cursor c;
	int err = 0;

	if (entry_bytes < PERF_ATTR_SIZE_VER0 + sizeof(struct section) ||
	    section.size < entry_bytes || !read_section(source, section, &entries))
		return refuse_header(source);
	for (c = cursor_over(&entries); !err && cursor_left(&c) >= entry_bytes;) {
		struct cursor attr = cursor_slice(&c, entry_bytes - sizeof(struct section));

		err = read_section(source, take_section(&c), &ids)
			      ? add_event(source, attr, cursor_over(&ids))
			      : refuse_header(source);
	}
	return err;
}

/* After the records comes a table, with a section's offset and size for each bit that is set. */
static void read_features(struct source *source, uint64_t bits)
{
	scoped(vec_free) byte_vec entries = { 0 }, bytes = { 0 };
	struct section table = { source->end, __builtin_popcountll(bits) * sizeof(struct section) };
	struct cursor c;

	if (!read_section(source, table, &entries)) {
		source->flaw = FLAW_CUT;
		return;
	}
	for (c = cursor_over(&entries); bits; bits &= bits - 1) {
		struct section section = take_section(&c);

		if (!header_wants_feature(__builtin_ctzll(bits)))
			continue;
		if (read_section(source, section, &bytes))
			header_add_feature(source->header, __builtin_ctzll(bits),
					   cursor_over(&bytes));
		else
			source->flaw = FLAW_CUT;
	}
}

/* What is needed first comes last in a file, so one that cannot be sought in is copied. */
static int copy_to_temporary_file(struct source *source)
{
	const char *directory = variable_temporary_directory();
	struct input *input = source->input;
	int err;

	source->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	for (err = source->fd < 0 ? -errno : 0; !err;) {
		err = io_write(source->fd, input->data.items, input->data.count);
		input->data.count = 0;
		input->file_bytes = input->nr_read;
		if (!err && input->has_ended)
			return 0;
		if (!err && input_read_more(input))
			return -EIO;
	}
	return log_failure(
		err, "cannot keep a copy of %s in %s: %s; give it as a plain file, or set TMPDIR",
		input->name, directory, strerror(-err));
}

static int open_for_seeking(struct source *source)
{
	char magic[MAGIC_BYTES];

	if (!source->input->file_bytes || io_read_at(source->input->fd, magic, MAGIC_BYTES, 0) ||
	    memcmp(magic, MAGIC, MAGIC_BYTES) != 0)
		return copy_to_temporary_file(source);
	source->fd = fcntl(source->input->fd, F_DUPFD_CLOEXEC, 0);
	return source->fd < 0 ? log_failure(-errno, "cannot read %s: %s", source->input->name,
					    strerror(errno))
			      : 0;
}

static int open_file(struct source *source, struct cursor *c)
{
	uint64_t entry_bytes = cursor_u64(c), features;
	struct section events = take_section(c), records = take_section(c);
	int err;

	take_section(c); /* no longer used */
	features = cursor_u64(c);
	if (cursor_failed(c) || records.offset + records.size < records.offset)
		return refuse_header(source);
	err = open_for_seeking(source) ?: read_events(source, events, entry_bytes);
	if (err)
		return err;
	source->input->data.count = 0;
	source->offset = records.offset;
	source->end = records.size ? records.offset + records.size : UINT64_MAX;
	if (records.size)
		read_features(source, features);
	else
		source->flaw = FLAW_UNFINISHED;
	source->end = MIN(source->end, source->input->file_bytes);
	if (source->offset > source->end)
		return refuse_header(source);
	if (source->header->has_more_files)
		return log_failure(
			-ENOTSUP,
			"%s is one file of a recording by perf record --threads; use: perf script -i DIRECTORY | agent report -",
			source->input->name);
	return 0;
}

int source_open(struct source *source, struct input *input, struct header *header)
{
	struct cursor c = cursor_new(input->data.items, input->data.count);
	const uint8_t *magic = cursor_take(&c, MAGIC_BYTES);
	uint64_t header_bytes = cursor_u64(&c);

	*source = (struct source){ input, header, .fd = -1 };
	dates_init(header, input->file_bytes ? input->fd : -1);
	if (magic && memcmp(magic, MAGIC, MAGIC_BYTES) != 0)
		return log_failure(
			-ENOTSUP,
			"%s is from a big-endian machine, or a perf older than Linux 3.4; use: perf script -i FILE | agent report -",
			input->name);
	if (input->encoding != INPUT_BYTES)
		return refuse_header(source);
	if (header_bytes != PIPE_HEADER_BYTES)
		return header_bytes == FILE_HEADER_BYTES ? open_file(source, &c)
							 : refuse_header(source);
	source->offset = source->at = PIPE_HEADER_BYTES;
	return 0;
}

void source_free(struct source *source)
{
	close_p(&source->fd);
	ZSTD_freeDStream(source->zstd);
	vec_free(&source->unpacked);
}

static size_t bytes_at_hand(const struct source *source)
{
	return source->input->data.count - source->at;
}

/* Reads until so many bytes are at hand, or there are no more. */
static int fill(struct source *source, size_t size)
{
	struct input *input = source->input;
	uint64_t next = source->offset + bytes_at_hand(source);
	size_t more = MIN(source->end - next, BLOCK_BYTES);
	int err;

	if (bytes_at_hand(source) >= size || (source->fd < 0 ? input->has_ended : !more))
		return 0;
	input->data.count = bytes_at_hand(source);
	memmove(input->data.items, input->data.items + source->at, input->data.count);
	source->at = 0;
	if (source->fd < 0)
		return input_read_more(input);
	err = io_read_at(source->fd, vec_extend(&input->data, more), more, next);
	return err ? log_failure(err, "cannot read %s: %s", input->name,
				 err == -ENODATA ? "it has shrunk" : strerror(-err))
		   : 0;
}

static int stop_at_flaw(struct source *source, enum source_flaw flaw)
{
	if (source->flaw != FLAW_UNFINISHED || flaw == FLAW_DAMAGED)
		source->flaw = flaw;
	return 0;
}

/* Returns the size of the record at the start of `bytes`, or 0 if not all of it is there. */
static ssize_t parse_record(struct cursor bytes, struct record *ret)
{
	size_t size;

	ret->type = cursor_u32(&bytes);
	ret->misc = cursor_u16(&bytes);
	size = cursor_u16(&bytes);
	if (cursor_failed(&bytes))
		return 0;
	if (size < RECORD_HEADER_BYTES || !ret->type || ret->type > UINT8_MAX)
		return -EBADMSG;
	ret->body = cursor_slice(&bytes, size - RECORD_HEADER_BYTES);
	return cursor_failed(&bytes) ? 0 : (ssize_t)size;
}

static struct cursor at_hand(const struct source *source)
{
	return cursor_new(source->input->data.items + source->at, bytes_at_hand(source));
}

static int next_written(struct source *source, struct record *ret)
{
	ssize_t size = parse_record(at_hand(source), ret);
	int err = size ? 0 : fill(source, UINT16_MAX);

	if (err)
		return err;
	size = size ?: parse_record(at_hand(source), ret);
	if (size < 0)
		return stop_at_flaw(source, FLAW_DAMAGED);
	if (!size)
		return bytes_at_hand(source) || source->unpacked_at < source->unpacked.count
			       ? stop_at_flaw(source, FLAW_CUT)
			       : 0;
	source->at += size;
	source->offset += size;
	return 1;
}

/*
 * All compressed records together are one stream, and a record in it may begin in one and end in
 * the next. Returns 1, or 0 if it needs the next, or -EBADMSG.
 */
static int next_unpacked(struct source *source, struct record *ret)
{
	byte_vec *bytes = &source->unpacked;

	for (;;) {
		struct cursor all = cursor_over(bytes);
		struct cursor rest = cursor_at(&all, source->unpacked_at);
		ssize_t size = parse_record(cursor_slice(&rest, cursor_left(&rest)), ret);
		ZSTD_outBuffer out = { .size = BLOCK_BYTES };

		source->unpacked_at += MAX(size, 0);
		if (size)
			return size < 0 || ret->type >= RECORD_ATTR ? -EBADMSG : 1;
		if (!source->zstd_has_more)
			return 0;
		bytes->count -= source->unpacked_at;
		if (bytes->count)
			memmove(bytes->items, bytes->items + source->unpacked_at, bytes->count);
		source->unpacked_at = 0;
		out.dst = vec_extend(bytes, out.size);
		if (ZSTD_isError(ZSTD_decompressStream(source->zstd, &out, &source->packed)))
			return -EBADMSG;
		bytes->count -= out.size - out.pos;
		source->zstd_has_more =
			source->packed.pos < source->packed.size || out.pos == out.size;
	}
}

static void begin_unpacking(struct source *source, struct record *record)
{
	struct cursor *c = &record->body;
	struct cursor packed = cursor_slice(
		c, record->type == RECORD_COMPRESSED_PADDED ? cursor_u64(c) : cursor_left(c));

	source->zstd = source->zstd ?: ZSTD_createDStream();
	source->packed = (ZSTD_inBuffer){ packed.data, packed.size };
	source->zstd_has_more = source->zstd && packed.size;
}

/* For the bytes that follow some records, and that their sizes do not include. */
static int skip(struct source *source, uint64_t size)
{
	while (size) {
		int err = fill(source, 1);
		size_t step = MIN(size, bytes_at_hand(source));

		if (err || !step)
			return err ?: stop_at_flaw(source, FLAW_CUT);
		source->at += step;
		source->offset += step;
		size -= step;
	}
	return 0;
}

static int add_piped_event(struct source *source, struct cursor *c)
{
	struct cursor size = cursor_at(c, offsetof(struct perf_event_attr, size));
	struct cursor attr = cursor_slice(c, cursor_u32(&size) ?: PERF_ATTR_SIZE_VER0);

	if (cursor_failed(c))
		return refuse_header(source);
	return add_event(source, attr, cursor_slice(c, cursor_left(c)));
}

static int on_own_record(struct source *source, struct record *record)
{
	struct cursor *c = &record->body;
	uint64_t word;

	switch (record->type) {
	case RECORD_ATTR:
		return add_piped_event(source, c);
	case RECORD_TRACING_DATA:
		return skip(source, cursor_u32(c));
	case RECORD_BUILD_ID:
		header_add_build_id(source->header, record->misc, *c);
		return 0;
	case RECORD_AUXTRACE:
		source->header->has_trace = true;
		return skip(source, cursor_u64(c));
	case RECORD_STAT:
		source->header->has_counts = true;
		return 0;
	case RECORD_EVENT_UPDATE:
		if (cursor_u64(c) != UPDATE_OF_NAME)
			return 0;
		word = cursor_u64(c);
		header_name_event(source->header, word, cursor_string(c));
		return 0;
	case RECORD_FEATURE:
		word = cursor_u64(c);
		header_add_feature(source->header, word, cursor_slice(c, cursor_left(c)));
		return 0;
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED_PADDED:
		begin_unpacking(source, record);
		return 0;
	default:
		return 0;
	}
}

int source_next(struct source *source, struct record *ret)
{
	for (;;) {
		int result = source->zstd ? next_unpacked(source, ret) : 0;

		if (result)
			return result < 0 ? stop_at_flaw(source, FLAW_DAMAGED) : 1;
		result = next_written(source, ret);
		if (result <= 0 || ret->type < RECORD_ATTR || ret->type == RECORD_FINISHED_ROUND)
			return result;
		result = on_own_record(source, ret);
		if (result)
			return result;
	}
}

void source_warn(const struct source *source)
{
	const char *name = source->input->name;

	if (source->flaw == FLAW_UNFINISHED)
		log_warning(
			"%s is unfinished, so its last samples may be missing; end perf record with SIGINT, and wait for it",
			name);
	else if (source->flaw == FLAW_CUT)
		log_warning("%s is cut short, so samples after byte %" PRIu64
			    " may be missing; copy it again",
			    name, source->offset);
	else if (source->flaw == FLAW_DAMAGED)
		log_warning("%s is damaged at byte %" PRIu64
			    ", so the samples after that are missing; copy it again",
			    name, source->offset);
}
