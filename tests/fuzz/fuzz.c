#include "fuzz.h"

#include "../unit/host_table.h"
#include "code/compressed_table.h"
#include "unwind_step.h"

void fuzz_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
	abort();
}

static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	memset(to, (uint8_t)(address >> 3), size);
	return 0;
}

/* Else a walk could go round in one place. */
static void check_progress(const struct unwind_rule *rule)
{
	const uint64_t sp = 0x7000;
	struct unwind_state state = { .regs = { [UNWIND_SP] = sp, [UNWIND_FP] = sp + 64 } };

	unwind_begin(&state);
	if (unwind_step(&state, NULL, rule) == STOP_NOT_YET && rule->kind != UNWIND_SIGNAL &&
	    !(rule->flags & (UNWIND_NEW_STACK | UNWIND_RA_IN_REG)))
		require(state.regs[UNWIND_SP] > sp);
}

static void check_piece(const struct code_map *map, const struct code_piece *piece,
			const u32_vec *table, uint64_t file_off)
{
	for (uint32_t i = 0; i < piece->nr_rows; i++) {
		const struct code_row *row = &map->rows.items[piece->first_row + i];
		uint64_t end =
			i + 1 < piece->nr_rows ? row[1].from_start : piece->end - piece->start;
		struct unwind_rule first = host_table_find(table, file_off + row->from_start);
		struct unwind_rule last = host_table_find(table, file_off + end - 1);

		require(memcmp(&first, map_at(&map->rules, row->rule), sizeof(first)) == 0);
		require(memcmp(&first, &last, sizeof(first)) == 0);
		require(first.kind == UNWIND_NONE ||
			first.cfa_reg <
				(map->elf->is_arm64 ? UNWIND_NR_ARM64_REGS : UNWIND_NR_X86_REGS));
		check_progress(&first);
	}
}

/* At a few places, as a search takes long. */
static void check_compressed(const u32_vec *table)
{
	const struct unwind_table_header *header = (const void *)table->items;
	scoped(vec_free) byte_vec compressed = compressed_table_from(
		cursor_new(table->items, table->count * sizeof(*table->items)));

	for (uint64_t i = 0; i <= 16; i++) {
		uint64_t file_off = (16ULL * header->first_page + i * header->nr_pages)
				    << (UNWIND_PAGE_SHIFT - 4);
		struct unwind_rule found =
			compressed_table_find_rule(cursor_over(&compressed), file_off);
		struct unwind_rule original = host_table_find(table, file_off);

		require(memcmp(&found, &original, sizeof(found)) == 0);
	}
}

void fuzz_require_same_rule(const u32_vec *table, const u32_vec *other, uint64_t file_off)
{
	struct unwind_rule one = host_table_find(table, file_off),
			   two = host_table_find(other, file_off);

	require(memcmp(&one, &two, sizeof(one)) == 0);
}

void fuzz_check_table(const struct code_map *map)
{
	scoped(vec_free) u32_vec table = code_map_to_table(map);
	uint64_t checked_to = 0;

	vec_for_each(piece, &map->pieces) {
		const struct elf_segment *segment = elf_segment_at(map->elf, piece->start, PF_X);
		uint64_t file_off = piece->start - segment->vaddr + segment->file_off;

		if (file_off < checked_to)
			continue;
		if (file_off > checked_to) {
			require(host_table_find(&table, checked_to).kind == UNWIND_NONE);
			require(host_table_find(&table, file_off - 1).kind == UNWIND_NONE);
		}
		check_piece(map, piece, &table, file_off);
		checked_to = file_off + piece->end - piece->start;
	}
	require(host_table_find(&table, checked_to).kind == UNWIND_NONE);
	check_compressed(&table);
}
