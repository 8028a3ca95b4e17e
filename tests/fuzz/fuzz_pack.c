/* Bytes as a pack, as the streams of one, and as lines to pack, which must come back as they were.
 */
#include <sys/mman.h>

#include "base/io.h"
#include "fuzz.h"
#include "history/pack/merger.h"
#include "history/pack/writer.h"

#define MAX_NODES 10000
#define MAX_LINES 200 /* of a member, as a few bytes can stand for much text */
#define FACTS "event\tcpu-clock\nperiod\t1\n"

struct reading {
	struct stack_reader by_text, by_id;
	char_vec lines;
	size_t nr_lines;
};

static uint32_t base_in(struct profile *profile, const char *process)
{
	return profile_child(profile, PROFILE_ROOT, profile_frame(profile, FRAME_GROUP, process));
}

static uint32_t find_base(void *reading, const char *process)
{
	return base_in(((struct reading *)reading)->by_id.profile, process);
}

static void note_line(char_vec *lines, const char *stack, size_t size, uint64_t samples,
		      const second_count_vec *seconds)
{
	vec_append(lines, stack, size);
	vec_append(lines, &samples, sizeof(samples));
	vec_for_each(each, seconds)
		vec_append(lines, ((uint64_t[]){ each->second, each->samples }),
			   2 * sizeof(uint64_t));
}

static void take_line(void *context, const char *stack, size_t size, uint64_t samples,
		      const second_count_vec *seconds)
{
	struct reading *r = context;
	scoped(free_p) char *text = mem_format("%.*s", (int)size, stack);
	char *rest = text, *process;
	uint32_t node;

	note_line(&r->lines, stack, size, samples, seconds);
	strsep(&rest, ";");
	process = strsep(&rest, ";");
	if (!rest)
		return;
	node = stack_reader_find(&r->by_text, base_in(r->by_text.profile, process), rest,
				 strlen(rest));
	if (node != PROFILE_FULL)
		profile_count(r->by_text.profile, node, samples);
}

static void read_cgroup(struct interval *interval, struct stored_cgroup *cgroup, struct reading *r)
{
	scoped(vec_free) second_count_vec totals = { 0 };
	struct pack *pack = pack_of(interval);

	interval_second_totals(interval, cgroup, &totals);
	if (interval_load_only(interval, -1, cgroup) ||
	    (r->nr_lines += pack_block_of(pack, cgroup)
				    ->block.members.items[pack_row_of(pack, cgroup)->member]
				    .nr_lines) > MAX_LINES)
		return;
	require(interval->source->visit_stacks(interval, cgroup, take_line, r) == 0);
	pack_merge(pack, cgroup, &(struct merge_target){ &r->by_id, 1, find_base, r });
}

/* `lines` is NULL, or what it must hold. Then merging by ID must give what merging the text does.
 */
static void read_pack(const void *data, size_t size, const char_vec *lines)
{
	scoped(profile_free_p) struct profile *by_text = profile_new(MAX_NODES);
	scoped(profile_free_p) struct profile *by_id = profile_new(MAX_NODES);
	scoped(interval_free) struct interval interval = { 0 };
	scoped(pack_free_p) struct pack *pack = NULL;
	int fd = memfd_create("pack", MFD_CLOEXEC);
	struct reading r = { 0 };

	require(fd >= 0 && io_write(fd, data, size) == 0);
	if (pack_open(fd, &pack)) {
		require(!lines);
		return;
	}
	require(pack_is_ours(fd) && (pack_verify(pack) == 0 || !lines));
	stack_reader_init(&r.by_text, by_text);
	stack_reader_init(&r.by_id, by_id);
	vec_for_each(each, &pack->index.intervals)
		if (pack_read_interval(pack, &each->stamp, &interval) == 0)
			vec_for_each(cgroup, &interval.cgroups)
				read_cgroup(&interval, cgroup, &r);
	if (lines) {
		require(r.lines.count == lines->count);
		require(!lines->count || memcmp(r.lines.items, lines->items, lines->count) == 0);
		require(by_id->nodes.count == by_text->nodes.count);
		require(memcmp(by_id->nodes.items, by_text->nodes.items,
			       by_id->nodes.count * sizeof(struct profile_node)) == 0);
	}
	stack_reader_free(&r.by_text);
	stack_reader_free(&r.by_id);
	vec_free(&r.lines);
}

/* Each line of the input is a stack. Its last byte gives it seconds, and may end a member. */
static void add_members(struct pack_writer *writer, struct block_writer *block, struct cursor c,
			char_vec *lines)
{
	for (uint64_t number = 0; number < 2 || (cursor_left(&c) && block->lines.count < MAX_LINES);
	     number++) {
		block_writer_begin_member(block, true, "");
		for (uint8_t last = 1;
		     last % 4 && cursor_left(&c) && block->lines.count < MAX_LINES;) {
			const char *stack = (const char *)c.data + c.at;
			size_t size = (const char *)(memchr(stack, '\n', cursor_left(&c))
							     ?: c.data + c.size - 1) -
				      stack;
			second_count_vec seconds;

			cursor_take(&c, size + 1);
			last = size ? stack[size - 1] : 0;
			seconds = (second_count_vec){
				(struct second_count[]){ { last, 1 + last % 3 }, { 300, 1 } }, 2
			};
			block_writer_add_line(block, stack, size, 2 + last % 3, &seconds);
			note_line(lines, stack, size, 2 + last % 3, &seconds);
		}
		block_writer_end_member(block);
		pack_writer_add_interval(
			writer, &(struct interval_stamp){ number * 400000, 400000, number }, 1,
			FACTS, 1);
		pack_writer_add_row(writer, &(struct pack_row){ 0 }, "");
	}
}

/* No mutation gets past the checksums, so this changes streams before they are summed. */
static void spoil(byte_vec *streams, size_t count, struct cursor changes)
{
	while (cursor_left(&changes) >= 3) {
		uint8_t which = cursor_u8(&changes), at = cursor_u8(&changes),
			byte = cursor_u8(&changes);

		if (which < count && at < streams[which].count)
			streams[which].items[at] = byte;
		else if (which < count)
			vec_push(&streams[which], byte);
	}
}

static void write_and_read(struct cursor text, struct cursor changes)
{
	scoped(block_writer_free) struct block_writer block;
	scoped(pack_writer_free) struct pack_writer writer;
	scoped(vec_free) char_vec lines = { 0 };
	scoped(vec_free) byte_vec file = { 0 };

	block_writer_init(&block);
	pack_writer_init(&writer);
	add_members(&writer, &block, text, &lines);
	if (block.has_failed)
		return;
	block_writer_finish(&block, &writer.names);
	spoil(block.streams, NR_BLOCK_STREAMS, cursor_slice(&changes, changes.size / 2));
	pack_writer_add_block(&writer, &block, "db\t/db");
	spoil(writer.index, NR_INDEX_STREAMS, changes);
	require(pack_writer_finish(&writer, &file) == 0);
	read_pack(file.items, file.count, changes.size ? NULL : &lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t length = strnlen((const char *)data, size);

	read_pack(data, size, NULL);
	write_and_read(cursor_new(data, length),
		       length < size ? cursor_new(data + length + 1, size - length - 1)
				     : cursor_new(data, 0));
	return 0;
}
