#include "unwind/fiber_start.h"

#include "elf/arm64_decode.h"
#include "elf/x86_decode.h"

#define MAX_FUNCTION_BYTES 256

/*
 * Where what follows the function's return begins, or its size. On arm64 the return address is
 * there, and since a caller is looked up just before that, the return itself is included.
 */
static size_t find_ending(const byte_vec *code, bool is_arm64)
{
	struct cursor words = cursor_over(code);
	struct x86_instruction in;

	while (is_arm64 && cursor_left(&words) >= sizeof(uint32_t))
		if (arm64_decode(cursor_u32(&words)).effect == ARM64_RETURN)
			return words.at - sizeof(uint32_t);
	for (size_t at = 0;
	     !is_arm64 && at < code->count && x86_decode(code->items + at, code->count - at, &in);
	     at += in.length)
		if (in.effect == X86_RETURN)
			return at + in.length;
	return code->count;
}

void fiber_start_add(struct code_map *map, const struct symbols *symbols)
{
	vec_for_each(symbol, &symbols->list) {
		scoped(vec_free) byte_vec code = { 0 };
		size_t ending;

		if (!symbol->is_sized || symbol->size > MAX_FUNCTION_BYTES ||
		    !symbols_is_named(symbols, symbol, "make_fcontext"))
			continue;
		elf_read_vaddr(map->elf, symbol->vaddr, symbol->size, &code);
		ending = find_ending(&code, map->elf->is_arm64);
		if (ending < code.count && code_map_begin_piece(map, symbol->vaddr + ending,
								code.count - ending, symbol->vaddr))
			code_map_add_row(map, symbol->vaddr + ending,
					 &(struct unwind_rule){ .kind = UNWIND_END });
		code_map_settle(map);
		return;
	}
}
