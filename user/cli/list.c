#include "base/log.h"
#include "cli/cli.h"
#include "cli/options/arguments.h"
#include "cli/print/event_table.h"
#include "cli/print/target_list.h"
#include "counters/availability.h"
#include "kernel/diagnosis.h"

static const char help[] =
	"Usage: agent list targets [--json] [--host-root DIR]\n"
	"       agent list events [--json]\n"
	"\n"
	"Lists the containers, systemd units and other cgroups that have processes, busiest\n"
	"first, with their CPU use, limit and throttling over half a second. Or lists the\n"
	"events for -e, and tries each to see whether it counts here.\n"
	"\n"
	"Options:\n"
	"      --json              write JSON\n"
	"      --all               on a terminal, also the events that this machine lacks\n"
	"      --host-root DIR     where the host's / is mounted, when in a container\n"
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent list targets | head\n"
	"  agent list events | grep works\n"
	"  agent list targets --json | jq -r '.targets[] | select(.throttled > 0).name'\n";

struct list_options {
	const char *host_root;
	bool as_json;
	bool wants_all;
	bool wants_help;
};

#define OPTIONS ((struct list_options *)context)

PLAIN_OPTION(want_json, OPTIONS->as_json = true)
PLAIN_OPTION(want_all, OPTIONS->wants_all = true)
PLAIN_OPTION(set_host_root, OPTIONS->host_root = value)
PLAIN_OPTION(want_help, OPTIONS->wants_help = true)

static const struct option_spec specs[] = {
	{ "json", 0, false, want_json },
	{ "all", 0, false, want_all },
	{ "host-root", 0, true, set_host_root },
	{ "help", 'h', false, want_help },
};

static int commit(int open_err, struct output *output)
{
	int err = open_err ?: output_commit(output);

	return err ? log_failure(EXIT_FAILURE, "cannot write to stdout: %s", strerror(-err))
		   : EXIT_SUCCESS;
}

static void explain_events(const event_vec *events, const int *found)
{
	struct fault fault;

	for (enum availability each = MISSING; each <= KERNEL_FORBIDDEN; each++) {
		scoped(free_p) char *note = availability_explain(each, events, found);

		if (note)
			log_line("Note: %s", note);
	}
	for (size_t i = 0; i < events->count; i++) {
		if (found[i] < 0) {
			diagnose_event_failure(found[i], SCOPE_OWN, &fault);
			log_warning("%s; %s", fault.cause, fault.remedy);
			break;
		}
	}
}

static int list_events(const struct list_options *options)
{
	scoped(output_free_p) struct output *output = NULL;
	scoped(vec_free) event_vec events = event_list();
	scoped(vec_free) VEC(int) found = { 0 };
	struct fault fault;
	int err = diagnose_event_support(&fault), status;

	if (err)
		return fault_log(EXIT_FAILURE, &fault);
	err = output_open("-", 0, &output);
	vec_for_each(event, &events)
		vec_push(&found, availability_of(event));
	if (!err && options->as_json)
		event_table_write_json(&events, found.items, output);
	else if (!err)
		event_table_write(&events, found.items,
				  options->wants_all || !isatty(STDOUT_FILENO), output);
	status = commit(err, output);
	explain_events(&events, found.items);
	return status;
}

static int list_targets(const struct list_options *options)
{
	scoped(inventory_free) inventory_vec inventory = { 0 };
	scoped(output_free_p) struct output *output = NULL;
	scoped(host_free) struct host host = { 0 };
	int err;

	if (host_open(&host, options->host_root))
		return EXIT_FAILURE;
	host_warn_of_blind_spots(&host);
	inventory = inventory_take(&host);
	if (!inventory.count)
		log_warning(
			"no cgroup with a process was found; check that /sys/fs/cgroup is mounted");
	err = output_open("-", 0, &output);
	if (!err)
		(options->as_json ? target_list_write_json : target_list_write_table)(&inventory,
										      output);
	return commit(err, output);
}

int list_main(int argc, char **argv)
{
	struct list_options options = { 0 };
	scoped(vec_free) word_vec words = { 0 };

	if (arguments_parse_mixed("agent list", argc, argv, &OPTION_TABLE(specs, &options), 1,
				  &words))
		return EXIT_USAGE;
	if (words.count > 1)
		return log_failure(EXIT_USAGE, "unexpected '%s'; see `agent list --help`",
				   words.items[1]);
	if (options.wants_help)
		return arguments_show_help(help);
	if (words.count && strcmp(words.items[0], "events") == 0)
		return list_events(&options);
	if (!words.count || strcmp(words.items[0], "targets") != 0)
		return log_failure(EXIT_USAGE,
				   "say what to list: `agent list targets` or `agent list events`");
	return list_targets(&options);
}
