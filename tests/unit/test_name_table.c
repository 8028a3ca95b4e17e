#include "fixture.h"
#include "runtime/loop.h"

#define ALIAS(name) ".type " name ",@function; .size " name ",1; " name ":\n"

TEST(symbol_names_only_its_own_bytes)
{
	fixture_build("", "nop", FUNCTION("f", "nop; nop; ret"), "nop; nop", FUNCTION("g", "ret"));
	assert_name("f", -1, "");
	assert_name("f", 0, "f");
	assert_name("f", 2, "f");
	assert_name("f", 3, "");
	assert_name("g", 0, "g");
	assert_name("g", 1, "");
}

TEST(unsized_symbol_ends_with_its_unwind_entry)
{
	fixture_build("", "unsized: .cfi_startproc; nop; ret; .cfi_endproc\n"
			  ".cfi_startproc; nop; ret; .cfi_endproc");
	assert_name("unsized", 1, "unsized");
	assert_name("unsized", 2, "");
}

TEST(outer_symbol_goes_on_after_a_nested_one)
{
	fixture_build("", FUNCTION("outer", "nop\n" FUNCTION("inner", "nop") "nop; label: ret"));
	assert_name("inner", -1, "outer");
	assert_name("inner", 0, "inner");
	assert_name("inner", 1, "outer");
	assert_name("label", 0, "outer");
}

TEST(plainest_alias_is_shown)
{
	fixture_build("", ".globl __write, write, write_alias", ALIAS("w"), ALIAS("__write"),
		      ALIAS("write_alias"), ALIAS("write"), "ret");
	assert_name("w", 0, "write");
}

TEST(stripped_function_is_known_by_its_start)
{
	fixture_build("", ".globl exported", WITH_CFI("exported", "ret"),
		      WITH_CFI("hidden", "nop; nop; ret"));
	shell("strip -o stripped fixture");
	fixture_load("stripped");
	assert_name("exported", 0, "exported");
	assert_name("hidden", 2, "");
	assert_int_equal(fixture_name("hidden", 2).function_off, fixture_offset("hidden"));
}

TEST(dynamic_symbols_are_found_without_section_headers)
{
	static const char *const flags[] = { "-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv" };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		fixture_build(flags[i], ".globl f, g", FUNCTION("f", "ret"), FUNCTION("g", "ret"));
		fixture_drop_sections("bare");
		fixture_load("bare");
		assert_name("f", 0, "f");
		assert_name("g", 0, "g");
	}
}

TEST(stub_is_named_for_its_target)
{
	fixture_build("", FUNCTION("f", "jmp puts@plt"));
	assert_name("f", -16, "puts@plt");
}

TEST(cut_name_table_gives_no_name)
{
	scoped(vec_free) byte_vec table =
		binary_name_table(fixture_build("", FUNCTION("f", "ret")), 0);
	uint64_t file_off = fixture_offset("f");

	for (size_t size = 0; size < table.count; size++) {
		scoped(name_table_close) struct name_table cut =
			name_table_open(cursor_new(table.items, size));

		assert_null(name_table_find(&cut, file_off).symbol);
	}
}

TEST(names_that_are_left_in_a_large_file_are_read_again)
{
	scoped(free_p) char *ballast = mem_format(
		".macro long_name; x%02000d\\@: int3; .endm; .rept 1100; long_name; .endr", 0);
	struct binary *binary = fixture_build(
		"", ".globl __write, write, exported", ALIAS("__write"), ALIAS("write"), "ret",
		FUNCTION("exported", "jmp puts@plt"), FUNCTION("local", "ret"), ballast);

	assert_true(binary->symbols.left_in_file.size > 2 << 20);
	assert_true(binary->symbols.names.count < 4096);
	assert_name("__write", 0, "write");
	assert_name("exported", 0, "exported");
	assert_name("local", 0, "local");
	assert_name("write", -16, "puts@plt");
	assert_non_null(loop_find_function(binary, "local"));
	assert_null(loop_find_function(binary, "lokal"));
}

TEST(stub_is_named_from_a_table_too_large_to_read_whole)
{
	scoped(free_p) char *ballast = mem_format(
		".macro long_name; .globl x%01000d\\@; x%01000d\\@: int3; .endm; .rept 300; long_name; .endr",
		0, 0);
	struct binary *binary = fixture_build("", FUNCTION("f", "jmp puts@plt"), ballast);

	assert_true(elf_find_section(binary->elf, ".dynstr")->size > 256 << 10);
	assert_name("f", -16, "puts@plt");
}

TEST(many_names_are_compressed_unless_they_may_stay_plain)
{
	struct binary *binary = fixture_build(
		"", ".macro one; a_rather_long_name_\\@: int3; .endm; .rept 9000; one; .endr");
	scoped(vec_free) byte_vec small = binary_name_table(binary, 0);
	scoped(vec_free) byte_vec plain = binary_name_table(binary, 1 << 20);
	scoped(name_table_close) struct name_table table = name_table_open(cursor_over(&plain));

	assert_true(small.count < plain.count / 3);
	assert_name("a_rather_long_name_77", 0, "a_rather_long_name_77");
	assert_string_equal(name_table_find(&table, fixture_offset("a_rather_long_name_77")).symbol,
			    "a_rather_long_name_77");
}
