/* Finding and reading the source file that a profile names. */
#pragma once

#include "cli/options/arguments.h"

struct source_file {
	char *path;	      /* where it was found; NULL if it was not */
	bool may_be_namesake; /* it was not in the directory that the path or the package names */
	char_vec text;
	u32_vec line_starts;   /* in the text, in which each line ends with a NUL */
	VEC(char *) looked_at; /* each path that was tried in vain, perhaps with the reason */
};

/*
 * Tries the path below each directory, with ever fewer of its own directories; then the path
 * itself; then anywhere below each directory, if only one file there has the name. `function` may
 * tell a Java file from its namesakes, by its package.
 */
struct source_file source_file_find(const char *path, const char *function,
				    const word_vec *directories);
void source_file_free(struct source_file *file);

/* From 1. NULL past the end. It may hold any bytes. */
const char *source_file_line(const struct source_file *file, uint32_t line);
