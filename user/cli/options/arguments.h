/*
 * Reading options from a table. Unlike getopt, it takes no abbreviations, which a later
 * option could make ambiguous and so break a script.
 */
#pragma once

#include "base/vec.h"

struct option_spec {
	const char *name; /* without its dashes; NULL if it has only a letter */
	char letter;	  /* or 0 */
	bool has_value;
	/* Logs why it fails. `spelled` is the option as the user wrote it. */
	int (*apply)(void *options, const char *spelled, const char *value);
};

/* Commands share tables, each of which has its own options to fill. */
struct option_table {
	const struct option_spec *specs;
	size_t count;
	void *options;
};
#define OPTION_TABLE(specs, options) ((struct option_table){ specs, ARRAY_SIZE(specs), options })

/*
 * Stops at the first word that is no option, or at `--`, and returns its index. On a mistake
 * logs one line, and returns a negative errno. `command` is such as "agent stat".
 */
int arguments_parse(const char *command, int argc, char **argv, const struct option_table *tables,
		    size_t count);

/* Reads the options wherever they stand, and adds the other words to *words. */
typedef VEC(const char *) word_vec;
int arguments_parse_mixed(const char *command, int argc, char **argv,
			  const struct option_table *tables, size_t count, word_vec *words);

/* For the value of an option. Logs why it fails. */
int arguments_take_duration(const char *spelled, const char *value, uint64_t *ret_ns);

/* Writes it to stdout, and returns the exit status. */
int arguments_show_help(const char *help);

/* These define a function for option_spec.apply. */
#define OPTION(name) static int name(void *context, const char *spelled, const char *value)
#define PLAIN_OPTION(name, statement) \
	OPTION(name)                  \
	{                             \
		statement;            \
		return 0;             \
	}
