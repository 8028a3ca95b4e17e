/* The bytes are a jit-PID.dump. Read as it grows, it must give the names that it gives at once. */
#include "base/blob.h"
#include "fuzz.h"
#include "runtime/jit_dump.h"
#include "runtime/jit_map.h"

#define ROOM (1 << 20)

static int read_up_to(int fd, uint64_t size, uint64_t *offset, byte_vec *entries)
{
	scoped(vec_free) byte_vec added = { 0 };
	int err = jit_dump_read(fd, size, offset, ROOM, &added);

	require(*offset <= size);
	jit_map_append(entries, cursor_over(&added), (struct jit_range){ 0 }, ROOM);
	return err;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint64_t addresses[] = { 0, 0x1000, 0x1001, 0x9001, UINT64_MAX };
	const char *names[ARRAY_SIZE(addresses)] = { NULL };
	scoped(vec_free) byte_vec at_once = { 0 }, in_parts = { 0 };
	scoped(close_p) int fd = blob_from(data, size);
	uint64_t end = 0, offset = 0;
	int err = read_up_to(fd, size, &end, &at_once);

	read_up_to(fd, size ? data[size - 1] * size / 256 : 0, &offset, &in_parts);
	require(read_up_to(fd, size, &offset, &in_parts) == err);
	require(offset == end && in_parts.count == at_once.count);
	require(!at_once.count || memcmp(in_parts.items, at_once.items, at_once.count) == 0);
	jit_map_find(cursor_over(&at_once), addresses, ARRAY_SIZE(addresses), names);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		require(!names[i] || (*names[i] && !strchr(names[i], '\n')));
	return 0;
}
