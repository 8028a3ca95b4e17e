#include "unwind/dotnet_rules.h"

#include "unwind/dotnet_function.h"

u32_vec dotnet_rules_table(struct pe_file *pe, const struct ready_to_run *code)
{
	struct elf_file segments = { .size = pe->size }; /* all that a map asks of its file */
	scoped(code_map_free) struct code_map map;
	struct pe_window window = { 0 };
	uint32_t covered_to = 0;
	u32_vec table;

	vec_for_each(section, &pe->sections)
		if (section->is_code)
			vec_push(&segments.segments,
				 { section->rva, section->file_off, section->size, PT_LOAD, PF_X });
	code_map_init(&map, &segments, true);
	vec_for_each(function, &code->functions) {
		if (function->code.start < covered_to || function->code.end < function->code.start)
			continue;
		if (pe->machine == PE_LINUX_ARM64)
			dotnet_arm64_add_function(&map, pe, &function->code);
		else
			dotnet_x86_add_function(&map, pe, &function->code, &window);
		covered_to = function->code.end;
	}
	vec_free(&window.bytes);
	code_map_settle(&map);
	table = code_map_to_table(&map);
	vec_free(&segments.segments);
	return table;
}
