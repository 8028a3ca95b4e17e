#include "symbols/kallsyms.h"
#include "unit.h"

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
			      "0000000000001000 T _stext\n"
			      "0000000000001000 T startup\n"
			      "0000000000001100 T __sched_text_start\n"
			      "0000000000001100 t schedule\n"
			      "not a line\n"
			      "0000000000001200 W weak\n"
			      "0000000000001300 T _etext\n"
			      "0000000000002000 D data\n"
			      "0000000000009000 t later\t[ext4]\n"
			      "0000000000008000 t earlier\t[xfs]\n";

static FILE *open_text(const char *text)
{
	write_file("kallsyms", text);
	return fopen("kallsyms", "r");
}

TEST(kallsyms_names_code_and_nothing_else)
{
	static const struct {
		uint64_t address;
		const char *name, *module;
	} cases[] = {
		{ 0xfff, "", "" },
		{ 0x1000, "startup", "" },
		{ 0x10ff, "startup", "" },
		{ 0x1100, "schedule", "" },
		{ 0x1101, "schedule", "" },
		{ 0x1250, "weak", "" },
		{ 0x1300, "", "" },
		{ 0x2008, "", "" },
		{ 0x8001, "earlier", "xfs" },
		{ 0x9001, "later", "ext4" },
		{ 0x9002, "later", "ext4" },
	};
	struct kernel_symbol symbols[ARRAY_SIZE(cases)] = { 0 };
	scoped(fclose_p) FILE *file = open_text(listing);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		symbols[i].address = cases[i].address;
	kallsyms_find(file, symbols, ARRAY_SIZE(symbols));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_string_equal(symbols[i].name ?: "", cases[i].name);
		assert_string_equal(symbols[i].module ?: "", cases[i].module);
		free(symbols[i].name);
		free(symbols[i].module);
	}
	assert_int_equal(symbols[ARRAY_SIZE(cases) - 1].start, 0x9000);
}

TEST(table_of_kallsyms_answers_as_one_pass_does)
{
	scoped(kallsyms_table_free) struct kallsyms_table table = { 0 };
	scoped(fclose_p) FILE *file = open_text(listing);

	kallsyms_table_read(&table, file);
	for (uint64_t address = 0; address < 0xa000; address += 0x80) {
		struct kernel_symbol passed = { address }, kept = { address };

		rewind(file);
		kallsyms_find(file, &passed, 1);
		kallsyms_table_find(&table, &kept, 1);
		assert_int_equal(kept.start, passed.start);
		assert_string_equal(kept.name ?: "", passed.name ?: "");
		assert_string_equal(kept.module ?: "", passed.module ?: "");
		free(passed.name);
		free(passed.module);
		free(kept.name);
		free(kept.module);
	}
}

static bool is_hidden(const char *text)
{
	scoped(fclose_p) FILE *file = open_text(text);

	return kallsyms_is_hidden(file);
}

TEST(kallsyms_of_zeros_or_nothing_is_hidden)
{
	assert_false(is_hidden(listing));
	assert_true(is_hidden("0000000000000000 T _stext\n"));
	assert_true(is_hidden(""));
}
