/*
 * Finding the files that hold what was stripped from another. A file from another build is passed
 * over. Each function returns NULL, or a file that the caller frees.
 */
#pragma once

#include "elf/debug_paths.h"

/*
 * By build ID, then by .gnu_debuglink; none is looked for if `elf` has symbols and DWARF. If all
 * that were found are rejected, or the best is in doubt, `elf` gets a warning.
 */
struct elf_file *debug_file_find(struct elf_file *elf, const struct debug_search *search);

/*
 * The DWARF that dwz has moved out of `holder`, by .gnu_debugaltlink or .debug_sup. If there should
 * be such a file and is none, `program` gets a warning, and notes its ID.
 */
struct elf_file *debug_file_find_supplement(struct elf_file *program, struct elf_file *holder,
					    const struct debug_search *search);

/* The MiniDebugInfo in .gnu_debugdata. */
struct elf_file *debug_file_embedded(struct elf_file *elf);
