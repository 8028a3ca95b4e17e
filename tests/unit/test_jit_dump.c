#include <errno.h>

#include "base/blob.h"
#include "runtime/jit_dump.h"
#include "runtime/jit_map.h"
#include "unit.h"

#define ROOM (1 << 20)

struct dump {
	byte_vec bytes;
	uint64_t offset;
	byte_vec entries;
};

static void dump_free(struct dump *dump)
{
	vec_free(&dump->bytes);
	vec_free(&dump->entries);
}

static struct dump dump_new(void)
{
	const uint32_t header[JIT_DUMP_HEADER_BYTES / 4] = { 0x4a695444, 1, sizeof(header) };
	struct dump dump = { 0 };

	vec_append(&dump.bytes, header, sizeof(header));
	return dump;
}

static void add_load(struct dump *dump, uint64_t start, uint64_t size, const char *name)
{
	uint64_t words[] = { (56 + strlen(name) + 1 + size) << 32, 0, 0, start, start, size, 0 };

	vec_append(&dump->bytes, words, sizeof(words));
	vec_append(&dump->bytes, name, strlen(name) + 1);
	memset(vec_extend(&dump->bytes, size), 0x90, size);
}

static void add_move(struct dump *dump, uint64_t from, uint64_t to, uint64_t size)
{
	uint64_t words[] = { 64ULL << 32 | 1, 0, 0, to, from, to, size, 0 };

	vec_append(&dump->bytes, words, sizeof(words));
}

static int read_up_to(struct dump *dump, size_t size, size_t room)
{
	scoped(close_p) int fd = blob_from(dump->bytes.items, size);
	scoped(vec_free) byte_vec added = { 0 };
	int err = jit_dump_read(fd, size, &dump->offset, room, &added);

	jit_map_append(&dump->entries, cursor_over(&added), (struct jit_range){ 0 }, room);
	return err;
}

static const char *dump_name(const struct dump *dump, uint64_t address)
{
	const char *name = "";

	jit_map_find(cursor_over(&dump->entries), &address, 1, &name);
	return name;
}

TEST(jit_dump_follows_moves_and_replacements_however_it_is_cut)
{
	for (size_t step = 1; step < 1000; step *= 3) {
		scoped(dump_free) struct dump dump = dump_new();

		add_load(&dump, 0x100, 16, "first");
		add_load(&dump, 0x500, 16, "overwritten");
		add_load(&dump, 0x600, 0, "empty");
		add_move(&dump, 0x100, 0x200, 16);
		add_load(&dump, 0x100, 16, "\n200");
		add_move(&dump, 0x200, 0x300, 16);
		add_move(&dump, 0x900, 0x500, 16);
		add_move(&dump, 0x300, 0x700, 8);
		for (size_t size = 0; size < dump.bytes.count + step; size += step)
			assert_int_equal(read_up_to(&dump, MIN(size, dump.bytes.count), ROOM), 0);

		assert_int_equal(dump.offset, dump.bytes.count);
		assert_string_equal(dump_name(&dump, 0x100), " 200");
		assert_string_equal(dump_name(&dump, 0x30f), "first");
		assert_string_equal(dump_name(&dump, 0x310), "");
		for (uint64_t address = 0x500; address <= 0x700; address += 0x100)
			assert_string_equal(dump_name(&dump, address), "");
	}
}

TEST(jit_dump_skips_long_code_and_keeps_the_newest_names)
{
	scoped(dump_free) struct dump dump = dump_new();

	add_load(&dump, 1 << 20, 200000, "oldest");
	for (uint64_t i = 0; i < 3000; i++)
		add_load(&dump, 16 * i, 16, "one of many");
	add_load(&dump, 2 << 20, 16, "newest");

	assert_int_equal(read_up_to(&dump, dump.bytes.count, 1000), 0);
	assert_in_range(dump.entries.count, 1, 1000);
	assert_string_equal(dump_name(&dump, 1 << 20), "");
	assert_string_equal(dump_name(&dump, 2 << 20), "newest");
}

TEST(jit_dump_is_read_up_to_zeros_or_damage)
{
	scoped(dump_free) struct dump dump = dump_new();
	size_t end;

	add_load(&dump, 0x100, 16, "sound");
	end = dump.bytes.count;
	memset(vec_extend(&dump.bytes, 100), 0, 100);
	assert_int_equal(read_up_to(&dump, dump.bytes.count, ROOM), 0);
	for (int size = 1; size < 56; size++) {
		dump.bytes.items[end + 4] = size;
		assert_int_equal(read_up_to(&dump, dump.bytes.count, ROOM), -EBADMSG);
	}
	assert_int_equal(dump.offset, end);
	assert_string_equal(dump_name(&dump, 0x100), "sound");

	dump.offset = 0;
	dump.bytes.items[0]++;
	assert_int_equal(read_up_to(&dump, dump.bytes.count, ROOM), -EBADMSG);
}
