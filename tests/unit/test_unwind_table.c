#include "code/compressed_table.h"
#include "host_table.h"
#include "unit.h"
#include "unwind/code_map.h"

#define VADDR 0x400000 /* of the file's first byte */
#define FILE_BYTES 0x10000

/* A code map, and beside it the cfa_off that each byte should have; 0 for no rule. */
struct model {
	struct elf_file elf;
	struct code_map map;
	int expected[FILE_BYTES];
};

static struct model *model_new(void)
{
	struct model *m = mem_zalloc(sizeof(*m));

	m->elf = (struct elf_file){ .size = FILE_BYTES, .word_size = 8 };
	vec_push(&m->elf.segments, { VADDR, 0, FILE_BYTES, PT_LOAD, PF_X });
	code_map_init(&m->map, &m->elf, true);
	return m;
}

static void add_piece(struct model *m, int start, int size, int row_bytes, bool is_kept)
{
	struct unwind_rule rule = RULE_AT_ENTRY;

	assert_true(code_map_begin_piece(&m->map, VADDR + start, size, VADDR + start));
	for (int i = 0; i < size; i++) {
		rule.cfa_off = 1 + size % 3 + i / row_bytes;
		code_map_add_row(&m->map, VADDR + start + i, &rule);
		if (is_kept)
			m->expected[start + i] = rule.cfa_off;
	}
}

/* A search takes long, so a large table is searched only at every so many bytes. */
static void check_compressed(const u32_vec *table)
{
	scoped(vec_free) byte_vec compressed = compressed_table_from(
		cursor_new(table->items, table->count * sizeof(*table->items)));

	for (size_t at = 0; at < FILE_BYTES + 0x2000; at += 1 + table->count / 16) {
		struct unwind_rule found = compressed_table_find_rule(cursor_over(&compressed), at);
		struct unwind_rule original = host_table_find(table, at);

		assert_memory_equal(&found, &original, sizeof(found));
	}
	assert_int_equal(
		compressed_table_find_rule(cursor_over(&compressed), (1ULL << 32) + 0x2010).kind,
		UNWIND_NONE);
}

static void check_and_free(struct model *m)
{
	scoped(vec_free) u32_vec table = { 0 };

	code_map_settle(&m->map);
	table = code_map_to_table(&m->map);
	for (int at = 0; at < FILE_BYTES; at++)
		if (host_table_find(&table, at).cfa_off != m->expected[at])
			fail_msg("wrong rule at %#x", at);
	assert_int_equal(host_table_find(&table, (1ULL << 32) + 0x2000).kind, UNWIND_NONE);
	assert_int_equal(host_table_find(&table, UINT64_MAX).kind, UNWIND_NONE);
	check_compressed(&table);
	code_map_free(&m->map);
	vec_free(&m->elf.segments);
	free(m);
}

TEST(malformed_table_is_compressed_within_its_bounds)
{
	for (size_t count = 0; count < 200; count++) {
		scoped(free_p) uint32_t *words = mem_resize(NULL, count + 1, sizeof(*words));
		scoped(vec_free) byte_vec compressed = { 0 };

		for (size_t i = 0; i < count; i++)
			words[i] = (i * count) % 7 ? (i * 37 + count) % 211 : UINT32_MAX;
		compressed = compressed_table_from(cursor_new(words, count * sizeof(*words)));
		assert_in_range(compressed.count, sizeof(struct unwind_table_header),
				64 + 16 * count);
		for (uint64_t page = 0; page < 500; page++)
			compressed_table_find_rule(cursor_over(&compressed),
						   page << UNWIND_PAGE_SHIFT);
	}
}

TEST(empty_table_has_no_rule)
{
	check_and_free(model_new());
}

TEST(no_row_leaks_across_a_gap)
{
	struct model *m = model_new();

	add_piece(m, 0x2010, 0x10, 4, true);
	add_piece(m, 0x2021, 0x10, 4, true);
	add_piece(m, 0x9000, 0x10, 4, true);
	check_and_free(m);
}

TEST(rows_hold_at_and_across_page_edges)
{
	struct model *m = model_new();

	add_piece(m, 0x1fff, 1, 1, true);
	add_piece(m, 0x2000, 0x1000, 1, true);
	add_piece(m, 0x4ff0, 0x3020, 0x3020, true);
	add_piece(m, 0xf000, 0x1000, 0xfff, true);
	check_and_free(m);
}

TEST(table_agrees_with_random_pieces_at_every_byte)
{
	for (unsigned int round = 0; round < 8; round++) {
		struct model *m = model_new();
		unsigned int seed = round;
		int unit = round % 2 ? 1 : 512;

		for (int at = unit; at < FILE_BYTES - 8 * unit;) {
			int size = (1 + rand_r(&seed) % 8) * unit;

			add_piece(m, at, size, (1 + rand_r(&seed) % 8) * unit, true);
			at += size + rand_r(&seed) % 2 * unit;
		}
		check_and_free(m);
	}
}

TEST(later_source_cannot_overlap_an_earlier_one)
{
	struct model *m = model_new();

	add_piece(m, 0x2000, 0x100, 8, true);
	code_map_settle(&m->map);
	add_piece(m, 0x1000, 0x10, 8, true);
	add_piece(m, 0x1ff0, 0x11, 8, false);
	add_piece(m, 0x20ff, 0x10, 8, false);
	add_piece(m, 0x2100, 0x10, 8, true);
	assert_false(code_map_begin_piece(&m->map, VADDR + FILE_BYTES - 1, 2, 0));
	check_and_free(m);
}
