/*
 * rules ASSEMBLY: for one with arm64 code, prints a line for each function. It has, for each
 * instruction, its word and its rule: whether the CFA is found by fp, its offset, and that of fp.
 */
#include <fcntl.h>

#include "code/table_store.h"
#include "symbols/assembly.h"

int main(int argc, char **argv)
{
	scoped(assembly_free_p) struct assembly *assembly = NULL;
	scoped(vec_free) u32_vec words = { 0 };
	struct stored_table table;

	if (assembly_open(open(argv[argc - 1], O_RDONLY | O_CLOEXEC), &assembly))
		return 1;
	words = assembly_unwind_table(assembly);
	table = (struct stored_table){ .words = words.items,
				       .size = words.count * sizeof(uint32_t) };
	memcpy(&table.header, words.items, sizeof(table.header));
	vec_for_each(function, &assembly->code.functions) {
		struct pe_range range = { function->code.start,
					  function->code.end - function->code.start };
		uint64_t file_off = pe_file_off(&assembly->pe, range);

		for (struct cursor c = pe_read_range(&assembly->pe, range); cursor_left(&c);) {
			struct unwind_rule rule = stored_table_find_rule(&table, file_off + c.at);

			printf("%u,%d,%d,%d ", cursor_u32(&c), rule.cfa_reg == UNWIND_FP,
			       rule.cfa_off, rule.fp_off);
		}
		puts("");
	}
	return assembly->is_damaged;
}
