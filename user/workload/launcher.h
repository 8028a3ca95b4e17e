/* Guessing which files hold the runtime of a command, so that they can be read before it begins. */
#pragma once

#include <glob.h>

#define MAX_LAUNCHED_LIBRARIES 12

/*
 * The word of a script's first line that names its program, also by way of env. It lies in `text`,
 * which is changed. NULL if there is none.
 */
const char *launcher_cut_interpreter(char *text);

/* That program's real path, which the caller frees. NULL if there is no such word or program. */
char *launcher_find_interpreter(const char *script);

/*
 * Of a program that only launches a runtime, given by its real path: the libraries that are
 * installed beside it. Free them with globfree().
 */
glob_t launcher_find_libraries(const char *program);
