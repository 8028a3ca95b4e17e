/*
 * How offsets in a program's file relate to its addresses. A debug file has symbols by address and
 * not the program's offsets, so it can name frames by itself only if this is known from elsewhere.
 */
#pragma once

#include "elf/elf_file.h"

enum layout_kind {
	LAYOUT_UNKNOWN,
	LAYOUT_BIASED, /* an address is its offset plus the bias */
	LAYOUT_USUAL,  /* as linkers lay a file out. Its user must check the names that result. */
};

struct code_layout {
	uint64_t vaddr_bias;
	uint32_t kind;
};

/* Of a program. It is unknown unless all its code has one bias. */
struct code_layout code_layout_of(const struct elf_file *elf);

/* False for a debug file. */
bool code_layout_has_code(const struct elf_file *elf);

/* Gives a debug file's segments the offsets and sizes of its program's. None may be read then. */
void code_layout_impose(struct elf_file *debug, struct code_layout layout);
