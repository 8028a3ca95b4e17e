#include "cli/options/arguments.h"

#include <errno.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"

struct option {
	const struct option_spec *spec;
	void *options;
};

struct parser {
	const char *command;
	VEC(struct option) known;
	char **next;
};

static int refuse_unknown(const struct parser *p, const char *spelled)
{
	const char *name = spelled + strspn(spelled, "-"), *nearest = NULL;
	unsigned int least = strlen(name) / 3 + 1;

	for (size_t i = 0; i < p->known.count && strlen(name) > 1; i++) {
		const char *candidate = p->known.items[i].spec->name;
		unsigned int distance = !candidate ? least
					: text_after(candidate, name)
						? 0
						: text_distance(candidate, name);

		if (distance < least) {
			least = distance;
			nearest = candidate;
		}
	}
	if (nearest)
		return log_failure(-EINVAL, "unknown option %s; did you mean --%s?", spelled,
				   nearest);
	return log_failure(-EINVAL, "unknown option %s; see `%s --help`", spelled, p->command);
}

static int apply(struct parser *p, const struct option *option, const char *spelled,
		 const char *attached)
{
	const struct option_spec *spec = option->spec;

	if (!spec->has_value && attached)
		return log_failure(-EINVAL, "%s takes no value", spelled);
	if (spec->has_value && !attached && (!*p->next || strcmp(*p->next, "--") == 0))
		return log_failure(-EINVAL, "%s needs a value; see `%s --help`", spelled,
				   p->command);
	return spec->apply(option->options, spelled,
			   spec->has_value ? attached ?: *p->next++ : NULL);
}

static const struct option *find(const struct parser *p, const char *name, char letter)
{
	vec_for_each(option, &p->known)
		if (name ? option->spec->name && strcmp(option->spec->name, name) == 0
			 : option->spec->letter == letter)
			return option;
	return NULL;
}

static int parse_long(struct parser *p, const char *word)
{
	const char *equals = strchr(word, '=');
	scoped(free_p) char *spelled = mem_format("%.*s", (int)strcspn(word, "="), word);
	const struct option *option = find(p, spelled + 2, 0);

	return option ? apply(p, option, spelled, equals ? equals + 1 : NULL)
		      : refuse_unknown(p, spelled);
}

static int parse_letters(struct parser *p, const char *word)
{
	/* -duration would otherwise be -d with the value "uration". */
	if (word[2] && find(p, word + 1, 0))
		return refuse_unknown(p, word);
	for (const char *at = word + 1; *at; at++) {
		const struct option *option = find(p, NULL, *at);
		char spelled[] = { '-', *at, '\0' };
		int err;

		if (!option)
			return refuse_unknown(p, word);
		err = apply(p, option, spelled, option->spec->has_value && at[1] ? at + 1 : NULL);
		if (err || option->spec->has_value)
			return err;
	}
	return 0;
}

int arguments_parse(const char *command, int argc, char **argv, const struct option_table *tables,
		    size_t count)
{
	struct parser p = { .command = command, .next = argv };
	int err = 0;

	for (const struct option_table *table = tables; table < tables + count; table++)
		for (size_t i = 0; i < table->count; i++)
			vec_push(&p.known, { &table->specs[i], table->options });
	while (!err && p.next < argv + argc && **p.next == '-' && (*p.next)[1] &&
	       strcmp(*p.next, "--") != 0) {
		const char *word = *p.next++;

		err = word[1] == '-' ? parse_long(&p, word) : parse_letters(&p, word);
	}
	vec_free(&p.known);
	return err ?: (int)(p.next - argv);
}

int arguments_parse_mixed(const char *command, int argc, char **argv,
			  const struct option_table *tables, size_t count, word_vec *words)
{
	bool options_have_ended = false;

	for (int at = 0; at < argc; at++) {
		int used = options_have_ended
				   ? 0
				   : arguments_parse(command, argc - at, argv + at, tables, count);

		if (used < 0)
			return used;
		at += used;
		if (at < argc && !options_have_ended && strcmp(argv[at], "--") == 0)
			options_have_ended = true;
		else if (at < argc)
			vec_push(words, argv[at]);
	}
	return 0;
}

int arguments_take_duration(const char *spelled, const char *value, uint64_t *ret_ns)
{
	if (quantity_parse_duration(value, ret_ns) || !*ret_ns)
		return log_failure(
			-EINVAL,
			"bad duration '%s' for %s: give a time above zero, such as 30, 30s, 1.5m, 2h or 7d",
			value, spelled);
	return 0;
}

int arguments_show_help(const char *help)
{
	return fputs(help, stdout) < 0 || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
