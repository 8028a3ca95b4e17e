#include "symbols/assembly_names.h"

#include "dotnet_abi.h"
#include "symbols/portable_pdb.h"

struct assembly_names *assembly_names_new(struct cursor names, struct cursor lines)
{
	struct assembly_names *opened;

	if (cursor_u64(&names) != ASSEMBLY_MAGIC)
		return NULL;
	opened = mem_zalloc(sizeof(*opened));
	opened->nr_methods = cursor_u32(&names);
	opened->age = cursor_u32(&names);
	opened->methods = span_reader_new(&names);
	opened->functions = span_reader_new(&names);
	opened->il_offsets = span_reader_new(&lines);
	metadata_open(cursor_slice(&lines, cursor_left(&lines)), &opened->pdb);
	return opened;
}

void assembly_names_free(struct assembly_names *names)
{
	if (!names)
		return;
	span_reader_free(&names->methods);
	span_reader_free(&names->functions);
	span_reader_free(&names->il_offsets);
	vec_free(&names->path);
	free(names);
}

/* The position of precompiled code. Its row is 0 if that is unknown. */
static uint64_t find_position(struct assembly_names *names, uint64_t file_off,
			      struct found_method *found)
{
	uint32_t row, il_offset = DOTNET_NO_IL;
	struct found_span function, part;

	found->stand_in = file_off;
	if (!span_reader_find(&names->functions, file_off, &function))
		return 0;
	row = cursor_uint(&function.value, ASSEMBLY_VALUE_BYTES);
	if (span_reader_find(&names->il_offsets, file_off, &part))
		il_offset = cursor_uint(&part.value, ASSEMBLY_VALUE_BYTES);
	found->stand_in = function.start;
	found->same_from = MAX(function.start, part.start);
	found->same_to = MIN(function.end, part.end);
	return dotnet_position(names->nr_methods, row, il_offset);
}

/* Whether the file is still what the runtime has compiled this method from. */
static bool is_as_loaded(const struct assembly_names *names, uint64_t position)
{
	uint64_t age = dotnet_age_of(position),
		 same = dotnet_position(names->nr_methods, dotnet_row_of(position),
					position & DOTNET_NO_IL);

	return position == (same | age << DOTNET_AGE_SHIFT) && (!age || names->age <= age);
}

struct found_method assembly_names_find(struct assembly_names *names, uint64_t offset)
{
	struct found_method found = { .stand_in =
					      (uint32_t)TABLE_METHOD << 24 | dotnet_row_of(offset),
				      .same_from = offset,
				      .same_to = offset + 1 };
	uint64_t position =
		offset & DOTNET_IS_POSITION ? offset : find_position(names, offset, &found);
	uint32_t row = dotnet_row_of(position), il_offset = position & DOTNET_NO_IL;
	struct found_span name;

	if (!is_as_loaded(names, position) || !span_reader_find(&names->methods, row, &name))
		return found;
	found.frame.name = cursor_string(&name.value);
	if (il_offset != DOTNET_NO_IL)
		found.frame.line =
			portable_pdb_find_line(&names->pdb, row, il_offset, &names->path);
	if (found.frame.line)
		found.frame.file = names->path.items;
	return found;
}
