#include <errno.h>

#include "base/clock.h"
#include "code/jit_process.h"
#include "runtime/jit_map.h"
#include "unit.h"

static const char *name_at(const byte_vec *entries, uint64_t address)
{
	uint64_t addresses[] = { 0, address, UINT64_MAX };
	const char *names[] = { "", "", "" };

	jit_map_find(cursor_over(entries), addresses, ARRAY_SIZE(addresses), names);
	return names[1];
}

TEST(jit_entry_covers_its_size_and_the_newest_wins)
{
	scoped(vec_free) byte_vec entries = { 0 };
	const char text[] = "100 100 outer one\n0x140 0X10\tinner \r\n300 0 empty\n400 10\n"
			    "zz 10 bad\n11111111111111111 10 long\n500 10 half";

	assert_int_equal(jit_map_parse(BYTES(text), &entries),
			 strlen(text) - strlen("500 10 half"));
	assert_string_equal(name_at(&entries, 0xff), "");
	assert_string_equal(name_at(&entries, 0x100), "outer one");
	assert_string_equal(name_at(&entries, 0x14f), "inner");
	assert_string_equal(name_at(&entries, 0x150), "outer one");
	for (uint64_t address = 0x200; address <= 0x500; address += 0x100)
		assert_string_equal(name_at(&entries, address), "");

	jit_map_keep_newest(&entries, entries.count - 1);
	assert_string_equal(name_at(&entries, 0x100), "");
	assert_string_equal(name_at(&entries, 0x140), "inner");
}

TEST(jit_entries_wholly_in_the_unwanted_range_are_left_out)
{
	scoped(vec_free) byte_vec parsed = { 0 }, entries = { 0 };
	const char text[] = "f0 20 before\n120 10 inside\n1f0 10 last\n1f8 10 across\n";

	jit_map_parse(BYTES(text), &parsed);
	jit_map_append(&entries, cursor_over(&parsed), (struct jit_range){ 0x100, 0x200 },
		       SIZE_MAX);
	assert_string_equal(name_at(&entries, 0x100), "before");
	assert_string_equal(name_at(&entries, 0x120), "");
	assert_string_equal(name_at(&entries, 0x1f0), "");
	assert_string_equal(name_at(&entries, 0x200), "across");
}

TEST(jit_map_that_has_long_been_missing_is_still_sought_within_seconds)
{
	struct load_reply missing = { LOAD_DONE, .error = -ENOENT };
	struct jit_process jit = { 0 };

	for (int i = 0; i < 100; i++)
		jit_process_on_reply(&jit, &missing, -1, JIT_MAX_BYTES);
	assert_true(jit.next_read_ns <= clock_now_ns() + 8 * NS_PER_S);
}
