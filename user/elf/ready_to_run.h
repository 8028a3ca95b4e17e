/* The machine code that an assembly may hold beside its IL, in the format called ReadyToRun. */
#pragma once

#include "dotnet_abi.h"
#include "elf/pe_file.h"

struct precompiled_function {
	struct dotnet_function code;
	uint32_t row;  /* of its method, in the assembly's metadata; 0 if that is unknown */
	bool is_entry; /* or else it is an exception handler of the method before it */
};

struct ready_to_run {
	VEC(struct precompiled_function) functions; /* by address, unless the file is damaged */
	struct pe_range debug_info;
	bool has_packed_bounds;
	bool is_damaged;
};

/* It has no functions unless the code is for Linux on x86-64 or arm64. pe must outlive it. */
struct ready_to_run ready_to_run_load(struct pe_file *pe);
void ready_to_run_free(struct ready_to_run *code);

/* The offset in the file of the list of dotnet_bounds.h for an entry; beyond it if there is none.
 */
uint64_t ready_to_run_bounds(struct pe_file *pe, const struct ready_to_run *code, uint32_t nth);
