#include "cli/options/debug.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/variable.h"
#include "workers/fetch_cache.h"

#define URLS_VARIABLE "DEBUGINFOD_URLS"
#define DEFAULT_MAX_BYTES (2ULL << 30)
#define DEFAULT_MAX_NS (300 * NS_PER_S)
#define DEFAULT_STEP_NS (30 * NS_PER_S)
#define LONGEST_NS (86400 * NS_PER_S)

#define OPTIONS ((struct debug_options *)context)

OPTION(add_urls)
{
	vec_push(&OPTIONS->urls, value);
	OPTIONS->ignores_variable = true;
	return 0;
}

OPTION(drop_urls)
{
	OPTIONS->urls.count = 0;
	OPTIONS->ignores_variable = true;
	return 0;
}

PLAIN_OPTION(add_directory, vec_push(&OPTIONS->sources.directories, mem_strdup(value)))

static const struct option_spec specs[] = {
	{ "debug-dir", 0, true, add_directory },
	{ "debuginfod", 0, true, add_urls },
	{ "no-debuginfod", 0, false, drop_urls },
};

struct option_table debug_options_table(struct debug_options *options)
{
	return OPTION_TABLE(specs, options);
}

/* Returns what is wrong with it, or NULL. */
static const char *add_server(struct debug_sources *sources, const char *word)
{
	struct fetch_settings *fetch = sources->fetch;
	scoped(free_p) char *text = mem_format("%s%s", strstr(word, "://") ? "" : "http://", word);
	struct url url;

	/* Such a tree is laid out as the cache is, one level down. */
	if (text_after(word, "file:///")) {
		vec_push(&sources->directories, mem_format("%s/buildid", word + strlen("file://")));
		return NULL;
	}
	if (url_parse(text, &url))
		return "it is no URL of the form http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]";
	for (size_t i = 0; i < fetch->nr_servers; i++)
		if (fetch->servers[i].port == url.port &&
		    strcmp(fetch->servers[i].host, url.host) == 0 &&
		    strcmp(fetch->servers[i].path, url.path) == 0)
			return NULL;
	if (fetch->nr_servers == MAX_DEBUG_SERVERS)
		return "the limit is 8 servers";
	fetch->servers[fetch->nr_servers++] = url;
	return NULL;
}

/*
 * After ima:enforcing, elfutils takes only signed files. It trusts what is in its cache, so files
 * that are not checked must not be put there unless the user says so.
 */
static int add_servers(struct debug_sources *sources, const char *list, bool is_option)
{
	scoped(free_p) char *words = mem_strdup(list);
	bool needs_signatures = false;
	char *rest = NULL;

	for (char *word = strtok_r(words, " \t\n", &rest); word;
	     word = strtok_r(NULL, " \t\n", &rest)) {
		const char *shown = strrchr(word, '@') ?: word, *problem = NULL;

		if (text_after(word, "ima:"))
			needs_signatures = strcmp(word, "ima:enforcing") == 0;
		else if (needs_signatures)
			problem =
				"signatures cannot be checked for ima:enforcing; to do without, give --debuginfod the URL alone";
		else
			problem = add_server(sources, word);
		if (problem && is_option)
			return log_failure(-EINVAL, "bad --debuginfod '%s': %s", shown, problem);
		if (problem)
			log_warning("'%s' in " URLS_VARIABLE " is left out: %s", shown, problem);
	}
	return 0;
}

/* As for elfutils, 0 lifts a limit. */
static uint64_t read_limit(const char *name, int (*parse)(const char *, uint64_t *),
			   uint64_t initial, uint64_t most)
{
	const char *text = variable_get(name);
	uint64_t value = 0;

	if (!text)
		return initial;
	if (strcmp(text, "0") != 0 && parse(text, &value)) {
		log_warning("%s='%s' is not a number, and is left out", name, text);
		return initial;
	}
	return MIN(value ?: most, most);
}

static void read_headers(struct fetch_settings *fetch)
{
	const char *path = variable_get("DEBUGINFOD_HEADERS_FILE");
	scoped(vec_free) char_vec text = { 0 };
	int err = path ? io_read_text(AT_FDCWD, path, sizeof(fetch->headers) / 2, &text) : 0;
	size_t length = 0;

	if (err)
		log_warning("cannot read %s: %s; check DEBUGINFOD_HEADERS_FILE", path,
			    strerror(-err));
	for (char *rest = err ? NULL : text.items; rest;) {
		const char *line = strsep(&rest, "\r\n");

		if (isalpha((unsigned char)*line) && strchr(line, ':'))
			length += snprintf(fetch->headers + length, sizeof(fetch->headers) - length,
					   "%s\r\n", line);
	}
}

/* Copies the variables that a download needs, since workers are started with none. */
static int copy_environment(struct fetch_settings *fetch)
{
	static const char *const names[] = { "https_proxy",  "HTTPS_PROXY",  "http_proxy",
					     "HTTP_PROXY",   "no_proxy",     "NO_PROXY",
					     "SSL_CERT_DIR", "SSL_CERT_FILE" };
	size_t length = 0, size = sizeof(fetch->environment);

	for (size_t i = 0; i < ARRAY_SIZE(names) && length < size; i++)
		if (getenv(names[i]))
			length += 1 + snprintf(fetch->environment + length, size - length, "%s=%s",
					       names[i], getenv(names[i]));
	return length < size
		       ? 0
		       : log_failure(
				 -E2BIG,
				 "the variables for proxies are over the limit of 32 KiB; shorten no_proxy, or give --no-debuginfod");
}

static int complete(struct debug_sources *sources)
{
	struct fetch_settings *fetch = sources->fetch;
	char *cache = fetch_cache_path();

	vec_push(&sources->directories, cache);
	snprintf(fetch->cache, sizeof(fetch->cache), "%s", cache);
	fetch->limits = (struct download_limits){
		read_limit("DEBUGINFOD_MAXSIZE", quantity_parse_size, DEFAULT_MAX_BYTES, INT64_MAX),
		read_limit("DEBUGINFOD_MAXTIME", quantity_parse_duration, DEFAULT_MAX_NS,
			   LONGEST_NS),
		read_limit("DEBUGINFOD_TIMEOUT", quantity_parse_duration, DEFAULT_STEP_NS,
			   LONGEST_NS),
	};
	fetch->longest_wait_ns = fetch->limits.max_ns;
	read_headers(fetch);
	return copy_environment(fetch);
}

int debug_options_finish(struct debug_options *options)
{
	struct debug_sources *sources = &options->sources;
	const char *variable = options->ignores_variable ? NULL : getenv(URLS_VARIABLE);
	int err = 0;

	options->nr_given_directories = sources->directories.count;
	if (variable || options->urls.count)
		sources->fetch = mem_zalloc(sizeof(*sources->fetch));
	if (variable)
		add_servers(sources, variable, false);
	vec_for_each(list, &options->urls)
		err = err ?: add_servers(sources, *list, true);
	if (!err && sources->fetch && sources->fetch->nr_servers)
		err = complete(sources);
	else
		free(take(sources->fetch));
	vec_push(&sources->directories, NULL);
	return err;
}

int debug_options_check(const struct debug_options *options)
{
	for (size_t i = 0; i < options->nr_given_directories; i++) {
		const char *path = options->sources.directories.items[i];
		scoped(closedir_p) DIR *directory = opendir(path);

		if (!directory)
			return log_failure(
				-errno,
				"cannot read --debug-dir %s: %s; give a directory of debug files",
				path, strerror(errno));
	}
	return 0;
}

void debug_options_free(struct debug_options *options)
{
	vec_for_each(directory, &options->sources.directories)
		free(*directory);
	vec_free(&options->sources.directories);
	free(take(options->sources.fetch));
	vec_free(&options->urls);
}
