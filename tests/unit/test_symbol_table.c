#include "elf/elf_symbols.h"
#include "fixture.h"

#define NR_OBJECTS 12000 /* whose entries and names each fill several pieces */

TEST(symbols_that_lie_across_the_pieces_of_their_table_are_found)
{
	static const char *const prefixes[] = { "an_object_with", "and_the_last", NULL };
	struct binary *binary = fixture_build(
		"", FUNCTION("f", "ret"),
		".data; .macro object; .type an_object_with_a_rather_long_name_\\@,@object\n"
		"an_object_with_a_rather_long_name_\\@: .byte 0; .endm\n"
		".rept 12000; object; .endr\n"
		".type and_the_last,@object; and_the_last: .byte 0");
	scoped(data_symbols_free) data_symbol_vec list = { 0 };

	elf_symbols_list_data(binary->elf, SHT_SYMTAB, prefixes, SIZE_MAX, &list);
	assert_int_equal(list.count, NR_OBJECTS + 1);
	for (size_t i = 0; i < NR_OBJECTS; i++) {
		scoped(free_p) char *name = mem_format("an_object_with_a_rather_long_name_%zu", i);

		assert_string_equal(list.items[i].name, name);
		assert_int_equal(list.items[i].vaddr, list.items[0].vaddr + i);
	}
	assert_int_equal(elf_symbols_find_data(binary->elf, "and_the_last"),
			 list.items[0].vaddr + NR_OBJECTS);
	assert_int_equal(elf_symbols_find_data(binary->elf, "and_the"), 0);
	assert_int_equal(elf_symbols_find_data(binary->elf, "the_last"), 0);
}
