/*
 * The walk of a V8 whose memory is damaged. It starts as a sound one, with every tier, inlined
 * calls and strings in pieces. The input's first byte picks the leaf, and the rest overwrites
 * words.
 */
#include "../unit/made_up_v8.h"
#include "damaged_walk.h"

static struct made_up_process *make_process(uint8_t mode)
{
	struct made_up_process *p = made_up_v8_new();
	uint64_t flat = made_up_v8_text(p, "a\0\x3d\xd8\0\xde", 6, 2), c = SHARED(p, "c");
	uint64_t name = made_up_v8_cons(p, OBJECT(p, V8_STRING_SLICED, SMI(2), flat, SMI(1)), flat);
	uint64_t code = made_up_v8_optimised(p, c, (uint64_t[]){ SHARED(p, "d"), c }, 2);

	p->settings.with_lines = mode & 0x80;
	made_up_v8_interpret(p, made_up_v8_shared(p, name), 2);
	made_up_v8_call(p, SHARED(p, "b"), made_up_v8_baseline(p) + 80);
	made_up_call(p, FILE_C, AT_HELPER);
	made_up_v8_call(p, c, code + MADE_UP_EXITS);
	made_up_v8_call(p, c, code + 50);
	made_up_v8_call(p, mode & 1 ? c : SHARED(p, "e"), code + (mode & 0x7e));
	if ((mode & 0x7e) == 0x7e)
		made_up_v8_match(p, name, 16);
	return p;
}

/* A word at or just after a used one gets another's value, with or without its tag, or a number. */
static void damage(struct made_up_process *p, struct cursor input)
{
	scoped(vec_free) u64_vec used = made_up_used_words(p);

	while (used.count && cursor_left(&input)) {
		uint8_t how = cursor_u8(&input);
		uint64_t to = used.items[cursor_u16(&input) % used.count] + how % 4 * sizeof(to);
		uint64_t value =
			how & 0x80 ? cursor_uint(&input, (how >> 4 & 7) + 1) << (how & 4) * 8
				   : made_up_get(p, used.items[cursor_u16(&input) % used.count]) ^
					     !!(how & 4);

		if (to < MEMORY_START + MEMORY_BYTES)
			made_up_put(p, to, value);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_new(data, size);
	scoped(made_up_free_p) struct made_up_process *p = make_process(cursor_u8(&input));

	damage(p, input);
	check_damaged_walk(p, 0);
	return 0;
}
