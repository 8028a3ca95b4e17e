#include <fcntl.h>
#include <stamp.h>

#include "backend/wall/visitor.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/options/arguments.h"
#include "server/confinement.h"
#include "workers/fetcher.h"
#include "workers/loader.h"
#include "workers/namer.h"
#include "workers/resolver.h"
#include "workload/command.h"

#if !__GLIBC_PREREQ(2, 36)
#error "glibc 2.36 or later is needed: an older one cannot apply packed relocations"
#endif

/* Or a file opened later would take a closed stream's number, and get its output. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) < 0)
			_exit(EXIT_FAILURE);
}

static int run_worker(const char *role, char **arguments)
{
	if (strcmp(role, LOADER_ROLE) == 0 && arguments[0])
		return loader_main(arguments[0], arguments + 1);
	if (strcmp(role, RESOLVER_ROLE) == 0 && arguments[0])
		return resolver_main(arguments[0]);
	if (strcmp(role, FETCHER_ROLE) == 0)
		return fetcher_main();
	if (strcmp(role, VISITOR_ROLE) == 0)
		return visitor_main();
	return strcmp(role, NAMER_ROLE) == 0 ? namer_main() : EXIT_USAGE;
}

static int named_record_main(int argc, char **argv)
{
	return record_main(argc, argv, true);
}

static int help_main(int argc, char **argv);

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "record", named_record_main }, { "daemon", daemon_main }, { "query", query_main },
	{ "serve", serve_main },	 { "report", report_main }, { "diff", diff_main },
	{ "stat", stat_main },		 { "list", list_main },	    { "doctor", doctor_main },
	{ "annotate", annotate_main },	 { "top", top_main },	    { "help", help_main },
};

static int help_main(int argc, char **argv)
{
	char *option[] = { "--help", NULL };

	if (!argc || **argv == '-' || strcmp(*argv, "help") == 0)
		return record_main(1, option, false);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(*argv, commands[i].name) == 0)
			return commands[i].main(1, option);
	return log_failure(EXIT_USAGE, "unknown command '%s'; `agent help` lists them", *argv);
}

static int run_command(int argc, char **argv)
{
	const char *word = argc ? argv[0] : "";

	if (strcmp(word, "--version") == 0)
		return arguments_show_help("stackfold " STAMP_VERSION " (commit " STAMP_COMMIT
					   ")\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(word, commands[i].name) == 0)
			return commands[i].main(argc - 1, argv + 1);
	for (size_t i = 0; i < ARRAY_SIZE(commands) && *word != '-'; i++)
		if (text_distance(word, commands[i].name) == 1 && command_find(word, NULL))
			return log_failure(EXIT_USAGE,
					   "unknown command '%s'; did you mean `agent %s`?", word,
					   commands[i].name);
	return record_main(argc, argv, false);
}

int main(int argc, char **argv)
{
	fill_standard_streams();
	if (argc > 2 && strcmp(argv[1], WORKER_OPTION) == 0)
		return run_worker(argv[2], argv + 3);
	if (argc > 3 && strcmp(argv[1], CONFINEMENT_OPTION) == 0) {
		confinement_enter(argv[2]);
		return run_command(argc - 3, argv + 3);
	}
	return run_command(MAX(argc - 1, 0), argv + 1);
}
