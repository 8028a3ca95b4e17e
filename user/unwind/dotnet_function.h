/*
 * The rules of one precompiled function, for each machine. Each adds a piece to the map, unless the
 * function's unwind codes cannot be read.
 */
#pragma once

#include "elf/ready_to_run.h"
#include "unwind/code_map.h"

/* The part of the file whose code is being looked at. */
struct pe_window {
	byte_vec bytes;
	uint64_t file_off;
};

/* Functions must come in order. *window begins zeroed, and the caller frees its bytes. */
void dotnet_x86_add_function(struct code_map *map, struct pe_file *pe,
			     const struct dotnet_function *code, struct pe_window *window);

void dotnet_arm64_add_function(struct code_map *map, struct pe_file *pe,
			       const struct dotnet_function *code);
