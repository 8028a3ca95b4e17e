#include <fcntl.h>

#include "base/blob.h"
#include "code/table_store.h"
#include "symbols/assembly.h"
#include "symbols/assembly_names.h"
#include "symbols/symbolizer.h"
#include "unit.h"

/* Of tests/fuzz/seeds/dotnet.S */
#define NR_METHODS 3
#define LAMBDA 0x180
#define HANDLER (LAMBDA + 14)
#define INSTANCE (HANDLER + 1)

static void close_seed(struct assembly **assembly)
{
	close((*assembly)->pe.fd);
	assembly_free(*assembly);
}

static struct assembly *open_seed_with(const char *flags)
{
	struct assembly *assembly = NULL;

	shell("$CC %s -c $SEEDS/dotnet.S && objcopy -O binary -j .data dotnet.o Shop.dll", flags);
	assert_int_equal(assembly_open(open("Shop.dll", O_RDONLY | O_CLOEXEC), &assembly), 0);
	return assembly;
}

static struct assembly *open_seed(void)
{
	return open_seed_with("");
}

static void assert_frame(struct assembly *assembly, uint64_t offset, const char *name,
			 uint32_t line)
{
	scoped(close_p) int fd = assembly_lines(assembly, NULL, UINT32_MAX);
	scoped(vec_free) byte_vec names = assembly_name_table(assembly);
	scoped(symbolizer_free) struct symbolizer symbolizer;
	scoped(blob_unmap) struct cursor lines = { 0 };

	assert_int_equal(blob_map(fd, &lines), 0);
	symbolizer_init(&symbolizer, cursor_over(&names), lines, (struct name_settings){ 0 });
	symbolizer_find(&symbolizer, offset);
	assert_string_equal(symbolizer.frames.items->name ?: "", name);
	assert_int_equal(symbolizer.frames.items->line, line);
	assert_string_equal(symbolizer.frames.items->file ?: "", line ? "src/Shop.cs" : "");
}

TEST(assembly_names_methods_as_their_source_does)
{
	scoped(close_seed) struct assembly *a = open_seed();

	assert_frame(a, dotnet_position(NR_METHODS, 1, 0), "Shop.Shelf<T>.Pick<U>", 0);
	assert_frame(a, dotnet_position(NR_METHODS, 2, 3), "Shop.Shelf<T>.Pick.<lambda1>", 10);
	assert_frame(a, dotnet_position(NR_METHODS, 2, 4), "Shop.Shelf<T>.Pick.<lambda1>", 8);
	assert_frame(a, dotnet_position(NR_METHODS, 3, 0), "Shop.Shelf<T>.Total.Add", 0);
}

TEST(assembly_with_other_methods_than_were_loaded_gives_no_name)
{
	scoped(close_seed) struct assembly *a = open_seed();

	assert_frame(a, dotnet_position(NR_METHODS + 1, 1, 0), "", 0);
	assert_frame(a, dotnet_position(NR_METHODS, NR_METHODS + 1, 0), "", 0);
}

TEST(assembly_that_has_changed_is_named_only_for_a_process_that_is_older)
{
	scoped(close_seed) struct assembly *a = open_seed();
	scoped(vec_free) byte_vec table = assembly_name_table(a);
	uint64_t method = dotnet_position(NR_METHODS, 1, 0);
	struct assembly_names *names =
		assembly_names_new(cursor_over(&table), (struct cursor){ 0 });

	names->age = dotnet_age_of(dotnet_process_age(128));
	assert_non_null(assembly_names_find(names, method | dotnet_process_age(0)).frame.name);
	assert_null(assembly_names_find(names, method | dotnet_process_age(127)).frame.name);
	assert_non_null(assembly_names_find(names, method | dotnet_process_age(128)).frame.name);
	names->age = DOTNET_MAX_AGE + 1;
	assert_null(assembly_names_find(names, method | dotnet_process_age(UINT32_MAX)).frame.name);
	assembly_names_free(names);
}

TEST(assembly_names_precompiled_code_with_its_lines)
{
	scoped(close_seed) struct assembly *a = open_seed();

	assert_frame(a, LAMBDA + 5, "Shop.Shelf<T>.Pick.<lambda1>", 10);
	assert_frame(a, LAMBDA + 6, "Shop.Shelf<T>.Pick.<lambda1>", 8);
	assert_frame(a, HANDLER, "Shop.Shelf<T>.Pick.<lambda1>", 8);
	assert_frame(a, INSTANCE, "Shop.Shelf<T>.Pick<U>", 0);
	assert_frame(a, INSTANCE + 1, "", 0);
}

TEST(assembly_has_a_rule_for_each_instruction_of_prologue_and_epilogue)
{
	static const int cfa_at[][2] = { { 0, 8 },   { 1, 16 },	 { 2, 24 }, { 6, 32 }, { 7, 32 },
					 { 11, 24 }, { 12, 16 }, { 13, 8 }, { 14, 8 } };
	scoped(close_seed) struct assembly *assembly = open_seed();
	scoped(vec_free) u32_vec words = assembly_unwind_table(assembly);
	struct stored_table table = { .words = words.items,
				      .size = words.count * sizeof(uint32_t) };

	memcpy(&table.header, words.items, sizeof(table.header));
	for (size_t i = 0; i < ARRAY_SIZE(cfa_at); i++) {
		struct unwind_rule rule = stored_table_find_rule(&table, LAMBDA + cfa_at[i][0]);

		assert_int_equal(rule.cfa_off, cfa_at[i][1]);
		assert_int_equal(rule.fp_off, rule.cfa_off > 8 ? -16 : UNWIND_SAME);
	}
}

TEST(assembly_for_arm64_has_names_and_a_rule_for_each_instruction)
{
	enum {
		SP = UNWIND_SP,
		FP = UNWIND_FP,
		IN_LR = UNWIND_SAME
	};
	/* The CFA's register and offset, and where the frame record lies from there. */
	static const int rules[][3] = {
		{ SP, 0, IN_LR }, { SP, 32, -32 },   { SP, 32, -32 },
		{ FP, 32, -32 },				       /* prologue */
		{ SP, 32, -32 },  { SP, 32, -32 },   { SP, 0, IN_LR }, /* epilogue */
		{ FP, 32, -32 },  { FP, 32, -32 },		       /* body */
		{ FP, 32, -32 },  { SP, 32, -32 },   { SP, 32, -32 },
		{ SP, 0, IN_LR }, /* epilogue */
		{ FP, 32, -32 },  /* body */
		{ SP, 0, IN_LR }, { SP, 48, IN_LR }, { SP, 48, IN_LR },
		{ SP, 48, -16 }, /* handler */
		{ SP, 48, -16 },  { SP, 48, IN_LR }, { SP, 48, IN_LR },
		{ SP, 0, IN_LR }, /* epilogue */
		{ SP, 0, IN_LR }, /* the instance */
	};
	scoped(close_seed) struct assembly *assembly = open_seed_with("-DARM64");
	scoped(vec_free) u32_vec words = assembly_unwind_table(assembly);
	struct stored_table table = { .words = words.items,
				      .size = words.count * sizeof(uint32_t) };

	memcpy(&table.header, words.items, sizeof(table.header));
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		struct unwind_rule rule = stored_table_find_rule(&table, LAMBDA + 4 * i);

		assert_int_equal(rule.cfa_reg, rules[i][0]);
		assert_int_equal(rule.cfa_off, rules[i][1]);
		assert_int_equal(rule.fp_off, rules[i][2]);
		assert_int_equal(rule.ra_off, rule.flags ? UNWIND_LR : rule.fp_off + 8);
	}
	assert_frame(assembly, LAMBDA + 4 * 21, "Shop.Shelf<T>.Pick.<lambda1>", 8);
	assert_frame(assembly, LAMBDA + 4 * 22, "Shop.Shelf<T>.Pick<U>", 0);
	assert_frame(assembly, LAMBDA + 4 * 23, "", 0);
}
