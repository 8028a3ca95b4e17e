#include "runtime/loop.h"

#include "base/map.h"
#include "runtime/interpreter.h"

#define MAX_LOOP_BYTES (1 << 20)
#define LEAST_JUMPS_TO_COLD_PART 8

const struct symbol *loop_find_function(const struct binary *binary, const char *name)
{
	vec_for_each(symbol, &binary->symbols.list)
		if (symbol->is_sized && symbols_is_named(&binary->symbols, symbol, name))
			return symbol;
	return NULL;
}

struct jump_count {
	uint64_t piece_start;
	size_t count;
};

/* x86's jumps with 32 bits: E9, and 0F 8x. Most bytes that only look like one lead nowhere. */
static uint64_t jump_target(const byte_vec *code, size_t at, uint64_t vaddr)
{
	struct cursor all = cursor_over(code), c = cursor_at(&all, at);
	uint8_t opcode = cursor_u8(&c);
	int64_t distance;

	if (opcode != 0xe9 && (opcode != 0x0f || cursor_u8(&c) >> 4 != 8))
		return 0;
	distance = cursor_int(&c, 4);
	return cursor_failed(&c) ? 0 : vaddr + c.at + distance;
}

/* gcc moves the rare cases away, into code that a stripped file has no name for. */
static const struct code_piece *find_cold_part(const struct binary *binary,
					       const struct symbol *loop)
{
	struct map jumps = MAP_OF(struct jump_count, piece_start);
	struct jump_count most = { 0, LEAST_JUMPS_TO_COLD_PART - 1 };
	scoped(vec_free) byte_vec code = { 0 };

	if (!binary->elf->is_arm64)
		elf_read_vaddr(binary->elf, loop->vaddr, MIN(loop->size, MAX_LOOP_BYTES), &code);
	for (size_t at = 0; at < code.count; at++) {
		uint64_t target = jump_target(&code, at, loop->vaddr);
		const struct code_piece *piece = target && target - loop->vaddr >= loop->size
							 ? code_map_piece_at(&binary->code, target)
							 : NULL;
		/* A tail call goes to a function's start. */
		struct jump_count *jump = piece && target != piece->start
						  ? map_insert(&jumps, &piece->start, NULL)
						  : NULL;

		if (jump && ++jump->count > most.count)
			most = *jump;
	}
	map_free(&jumps);
	return most.piece_start ? code_map_piece_at(&binary->code, most.piece_start) : NULL;
}

void loop_locate(const struct binary *binary, const struct symbol *loop, struct interpreter *ret)
{
	const struct code_piece *cold = find_cold_part(binary, loop);

	ret->loop[0] = interpreter_code_range(binary, loop->vaddr, loop->size);
	if (cold)
		ret->loop[1] = interpreter_code_range(binary, cold->start, cold->end - cold->start);
}
