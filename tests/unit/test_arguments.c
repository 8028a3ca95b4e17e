#include "cli/options/arguments.h"
#include "unit.h"

static int note(void *seen, const char *spelled, const char *value)
{
	fprintf(seen, "%s(%s) ", spelled, value ?: "");
	return value && strcmp(value, "bad") == 0 ? -ERANGE : 0;
}

static const struct option_spec specs[] = {
	{ "all", 'a', false, note },
	{ NULL, 'g', false, note },
	{ "cgroup", 0, true, note },
	{ "duration", 'd', true, note },
};

/* The options that were applied, then what was logged, then the result. */
static const char *parsed(const char *line)
{
	scoped(free_p) char *copy = mem_strdup(line);
	int argc = 0, saved_fd = stream_divert(STDERR_FILENO, "log"), result;
	char *argv[16] = { 0 };

	for (char *rest = copy; rest;)
		argv[argc++] = strsep(&rest, " ");
	result = arguments_parse("agent", argc, argv, &OPTION_TABLE(specs, stderr), 1);
	if (result < 0)
		fputs(strerrorname_np(-result), stderr);
	else
		fprintf(stderr, "%d", result);
	stream_restore(STDERR_FILENO, saved_fd);
	return read_file("log");
}

TEST(value_may_be_attached_or_follow)
{
	assert_string_equal(parsed("-d 1 -d2 --duration 3 --duration=a=b --cgroup="),
			    "-d(1) -d(2) --duration(3) --duration(a=b) --cgroup() 7");
	assert_string_equal(parsed("-agd -"), "-a() -g() -d(-) 2");
}

TEST(options_end_at_a_word_or_two_dashes)
{
	assert_string_equal(parsed("-a make -g"), "-a() 1");
	assert_string_equal(parsed("-a -- -g"), "-a() 1");
	assert_string_equal(parsed("- -g"), "0");
}

TEST(missing_unwanted_or_refused_value_stops_the_parse)
{
	assert_string_equal(parsed("-d"), "agent: -d needs a value; see `agent --help`\nEINVAL");
	assert_non_null(strstr(parsed("--cgroup -- make"), "--cgroup needs a value"));
	assert_string_equal(parsed("--all=1"), "agent: --all takes no value\nEINVAL");
	assert_string_equal(parsed("-d bad -a"), "-d(bad) ERANGE");
}

TEST(mistyped_option_suggests_only_a_near_one)
{
	assert_non_null(strstr(parsed("--cgruop x"), "did you mean --cgroup?"));
	assert_non_null(strstr(parsed("--dur 1"), "did you mean --duration?"));
	assert_non_null(strstr(parsed("-duration 1"), "did you mean --duration?"));
	assert_non_null(strstr(parsed("--banana"), "unknown option --banana; see"));
	assert_non_null(strstr(parsed("-c"), "unknown option -c; see"));
}
