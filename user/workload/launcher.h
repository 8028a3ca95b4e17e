/* Guessing which files hold the runtime of a command, so that they can be read before it begins. */
#pragma once

#include <glob.h>

#define MAX_LAUNCHED_LIBRARIES 12

/*
 * The real path of the program that a script's first line names, also by way of env. NULL if the
 * file is no script, or there is no such program. The caller frees it.
 */
char *launcher_find_interpreter(const char *script);

/*
 * Of a program that only launches a runtime, given by its real path: the libraries that are
 * installed beside it. Free them with globfree().
 */
glob_t launcher_find_libraries(const char *program);
