#include <errno.h>

#include "base/log.h"
#include "base/signals.h"
#include "cli/cli.h"
#include "cli/options/serve.h"
#include "history/catalog.h"

#define DEFAULT_PORT "7071" /* beside a daemon's usual one */

static const char help[] =
	"Usage: agent serve [--dir DIR] [--listen ADDR] [OPTIONS]\n"
	"\n"
	"Serves a page to browse the history that `agent daemon` keeps, or a copy of it:\n"
	"CPU by container over time, and the flame graph of any range. It needs no root.\n"
	"\n"
	"Options:\n"
	"      --dir DIR           the history (default " HISTORY_DIRECTORY ")\n"
	"      --listen ADDR       a bare port is on loopback (default " DEFAULT_PORT
	")\n" SERVE_HELP "  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent serve\n"
	"  rsync -a web1:" HISTORY_DIRECTORY "/ web1/ && agent serve --dir web1\n";

struct serve {
	struct serve_options options;
	const char *directory;
	bool wants_help;
};

PLAIN_OPTION(set_directory, ((struct serve *)context)->directory = value)
PLAIN_OPTION(want_help, ((struct serve *)context)->wants_help = true)

static const struct option_spec specs[] = {
	{ "dir", 0, true, set_directory },
	{ "help", 'h', false, want_help },
};

static int check_directory(const char *path)
{
	scoped(closedir_p) DIR *directory = opendir(path);
	int error = errno;

	if (directory)
		return 0;
	return log_failure(-error, "cannot read the history in %s: %s; %s", path, strerror(error),
			   error == EACCES
				   ? "join the group that owns it"
				   : "start `agent daemon`, or name its directory with --dir");
}

static void on_health(struct evhttp_request *request, void *context)
{
	answer_text(request, HTTP_OK, "ok");
}

DEFINE_CLEANUP(struct server *, server_free)

static int run(struct serve *serve)
{
	struct page_settings *page = &serve->options.page;
	scoped(server_free_p) struct server *server = NULL;
	sigset_t signals = signals_for_exit();
	int err, number;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	err = check_directory(serve->directory) ?: server_open(&serve->options.listen, &server);
	err = err ?: token_load(page->token_path, &page->token);
	if (err)
		return err;
	history_page_add(server, serve->directory, page);
	server_add_open_route(server, "/healthz", on_health, NULL);
	return server_start(server) ?: -sigwait(&signals, &number);
}

int serve_main(int argc, char **argv)
{
	struct serve serve = { .directory = HISTORY_DIRECTORY };
	const struct option_table tables[] = { serve_options_table(&serve.options),
					       OPTION_TABLE(specs, &serve) };
	int end;

	listen_address_parse(DEFAULT_PORT, &serve.options.listen);
	end = arguments_parse("agent serve", argc, argv, tables, ARRAY_SIZE(tables));
	if (end < 0)
		return EXIT_USAGE;
	if (serve.wants_help)
		return arguments_show_help(help);
	if (end < argc)
		return log_failure(EXIT_USAGE, "unexpected '%s'; name the history with --dir",
				   argv[end]);
	return run(&serve) ? EXIT_FAILURE : EXIT_SUCCESS;
}
