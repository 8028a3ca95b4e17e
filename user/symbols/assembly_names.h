/*
 * From a frame in a .NET assembly to its method and line, using only the blocks that assembly.h has
 * made. A frame has an offset in precompiled code, or else a position: see dotnet_abi.h.
 *
 *   names:  header | the name of each method, by row | the row of each precompiled function
 *   lines:  the offset in the IL of each part of precompiled code | the PDB
 */
#pragma once

#include "elf/metadata.h"
#include "symbols/source_frame.h"
#include "symbols/span_list.h"

#define ASSEMBLY_MAGIC UINT64_MAX /* no name table of an ELF file begins so */
#define ASSEMBLY_VALUE_BYTES 3	  /* of a row, or an offset in the IL */

struct assembly_header {
	uint64_t magic;
	uint32_t nr_methods;
	uint32_t age; /* of the file at its last change: see dotnet_age_ms() */
};

struct assembly_names {
	uint32_t nr_methods, age;
	struct span_reader methods, functions, il_offsets;
	struct metadata pdb;
	char_vec path;
};

/* NULL unless the names are an assembly's. Any bytes are safe, and they must outlive the result. */
struct assembly_names *assembly_names_new(struct cursor names, struct cursor lines);
void assembly_names_free(struct assembly_names *names);

struct found_method {
	struct source_frame frame; /* valid until the next search */
	uint64_t stand_in; /* for a missing name: the method's token, or the function's offset */
	uint64_t same_from, same_to; /* the offsets that have the same answer */
};

struct found_method assembly_names_find(struct assembly_names *names, uint64_t offset);
