#include "symbols/assembly.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/blob.h"
#include "dotnet_bounds.h"
#include "elf/pe_memory.h"
#include "symbols/assembly_names.h"
#include "symbols/method_name.h"
#include "symbols/portable_pdb.h"
#include "unwind/dotnet_rules.h"

#define TYPE_FIRST_METHOD 5 /* a column */
#define COMPRESSED_FROM_METHODS 1024

int assembly_open(int fd, struct assembly **ret)
{
	scoped(assembly_free_p) struct assembly *assembly = mem_zalloc(sizeof(*assembly));
	int err = pe_file_open(fd, &assembly->pe);

	if (err)
		return err;
	assembly->code = ready_to_run_load(&assembly->pe);
	assembly->is_damaged = assembly->code.is_damaged;
	*ret = take(assembly);
	return 0;
}

void assembly_free(struct assembly *assembly)
{
	if (!assembly)
		return;
	ready_to_run_free(&assembly->code);
	pe_file_free(&assembly->pe);
	free(assembly);
}

u32_vec assembly_unwind_table(struct assembly *assembly)
{
	return dotnet_rules_table(&assembly->pe, &assembly->code);
}

/* A type has the methods from its first to the next type's, unless a table reorders them. */
static void write_methods(const struct metadata *m, byte_vec *table)
{
	uint32_t nr_types = m->tables[TABLE_METHOD_POINTER].count ? 0 : m->tables[TABLE_TYPE].count;
	uint32_t nr_methods = m->tables[TABLE_METHOD].count, row = 1;
	struct span_writer writer = { .compressed_piece_bytes =
					      nr_methods >= COMPRESSED_FROM_METHODS
						      ? SPAN_MAX_PIECE_BYTES
						      : 0 };
	scoped(vec_free) char_vec name = { 0 };
	struct type_name type = { 0 };

	for (uint32_t i = 1; i <= nr_types; i++) {
		uint32_t end = metadata_cell(m, TABLE_TYPE, i + 1, TYPE_FIRST_METHOD) ?: UINT32_MAX;

		if (row < end)
			type_name_read(m, i, &type);
		for (; row < end && row <= nr_methods && writer.nr_value_bytes < PE_MAX_BYTES;
		     row++) {
			method_name_read(m, &type, row, &name);
			vec_push(&name, '\0');
			span_writer_add(&writer, row, row + 1, name.items, name.count);
		}
	}
	span_writer_finish(&writer, table);
	vec_free(&type.text);
}

/* Adds the code from one address to another, unless that would put the list out of order. */
static void add_code(struct span_writer *writer, const struct pe_file *pe, uint32_t start,
		     uint32_t end, uint32_t value)
{
	uint64_t file_off = pe_file_off(pe, (struct pe_range){ start, end - start });

	if (start < end && file_off < pe->size && file_off >= writer->last_end)
		span_writer_add(writer, file_off, file_off + (end - start), &value,
				ASSEMBLY_VALUE_BYTES);
}

/*
 * See dotnet_age_ms(). An assembly that was loaded from bytes is in a file with no name, for which
 * old kernels keep no birth.
 */
static uint32_t find_age(int fd)
{
	struct statx_timestamp changed;
	struct statx status;
	uint32_t age = 1;
	double ms;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status))
		return DOTNET_MAX_AGE + 1;
	if (!(status.stx_mask & STATX_BTIME))
		return status.stx_nlink ? DOTNET_MAX_AGE + 1 : age;
	changed = status.stx_nlink ? status.stx_ctime : status.stx_mtime;
	ms = ((double)changed.tv_sec - (double)status.stx_btime.tv_sec) * 1e3 +
	     ((double)changed.tv_nsec - status.stx_btime.tv_nsec) / 1e6;
	while (age <= DOTNET_MAX_AGE && (double)dotnet_age_ms(age) < ms)
		age++;
	return age;
}

byte_vec assembly_name_table(struct assembly *assembly)
{
	struct assembly_header header = { ASSEMBLY_MAGIC, .age = find_age(assembly->pe.fd) };
	struct metadata metadata;
	struct span_writer writer = { 0 };
	byte_vec table = { 0 };

	assembly->is_damaged |=
		!metadata_open(pe_read_range(&assembly->pe, assembly->pe.metadata), &metadata);
	header.nr_methods = metadata.tables[TABLE_METHOD].count;
	vec_append(&table, &header, sizeof(header));
	write_methods(&metadata, &table);
	vec_for_each(function, &assembly->code.functions)
		add_code(&writer, &assembly->pe, function->code.start, function->code.end,
			 MIN(function->row, DOTNET_MAX_ROW));
	span_writer_finish(&writer, &table);
	return table;
}

/* For the method whose entry is the nth function. Returns how many entries it has read. */
static size_t add_il_offsets(struct span_writer *writer, struct assembly *assembly, size_t nth)
{
	const struct ready_to_run *code = &assembly->code;
	uint64_t list_off = ready_to_run_bounds(&assembly->pe, code, nth);
	uint32_t start = code->functions.items[nth].code.start, size;
	struct dotnet_bounds bounds;
	size_t count = 0;

	while (nth + 1 < code->functions.count && !code->functions.items[nth + 1].is_entry)
		nth++;
	size = code->functions.items[nth].code.end - start;
	dotnet_bounds_begin(&bounds, &assembly->pe, list_off, code->has_packed_bounds);
	for (bool has_more = true; has_more; count++) {
		struct dotnet_bounds last = bounds;

		has_more = dotnet_bounds_next(&bounds, &assembly->pe, size);
		if (last.il_offset < DOTNET_NO_IL)
			add_code(writer, &assembly->pe, start + last.native_offset,
				 start + (has_more ? bounds.native_offset : size), last.il_offset);
	}
	return count;
}

int assembly_lines(struct assembly *assembly, const struct debug_search *search, uint64_t max_bytes)
{
	scoped(vec_free) byte_vec pdb = { 0 }, lines = { 0 };
	int err = portable_pdb_read(&assembly->pe, search, max_bytes, &pdb);
	struct span_writer writer = { 0 };
	size_t nr_read = 0;

	if (err)
		return err;
	/* Methods can share a list, but a sound file has fewer entries than bytes. */
	for (size_t i = 0; i < assembly->code.functions.count && nr_read < assembly->pe.size; i++)
		if (assembly->code.functions.items[i].is_entry)
			nr_read += add_il_offsets(&writer, assembly, i);
	span_writer_finish(&writer, &lines);
	vec_append(&lines, pdb.items, pdb.count);
	return lines.count > max_bytes ? -EFBIG : blob_from(lines.items, lines.count);
}
