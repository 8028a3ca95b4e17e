#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "cli/cli.h"
#include "cli/doctor_capture.h"
#include "cli/doctor_checks.h"
#include "cli/options/arguments.h"
#include "kernel/rights.h"

/* A sample may land between two calls of the child's, or in its start. */
#define LEAST_GOOD_PERCENT 90

static const char help[] =
	"Usage: agent doctor [--json] [--btf FILE] [--host-root DIR]\n"
	"\n"
	"Tries everything that a capture needs, and says what to type for each fault. It samples\n"
	"only a child of its own, for a second with each sampler, and changes nothing. The exit\n"
	"status is 0 if a capture works, and 1 if none does.\n"
	"\n"
	"Options:\n"
	"      --json              write JSON\n"
	"      --btf FILE          the kernel's types, where it has none of its own\n"
	"      --host-root DIR     where the host's / is mounted, when in a container\n"
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  sudo agent doctor\n"
	"  agent doctor --json | jq '.checks[] | select(.remedy)'\n";

struct doctor_options {
	const char *btf_path;
	const char *host_root;
	bool as_json;
	bool wants_help;
};

#define OPTIONS ((struct doctor_options *)context)

PLAIN_OPTION(want_json, OPTIONS->as_json = true)
PLAIN_OPTION(set_btf, OPTIONS->btf_path = value)
PLAIN_OPTION(set_host_root, OPTIONS->host_root = value)
PLAIN_OPTION(want_help, OPTIONS->wants_help = true)

static const struct option_spec specs[] = {
	{ "json", 0, false, want_json },
	{ "btf", 0, true, set_btf },
	{ "host-root", 0, true, set_host_root },
	{ "help", 'h', false, want_help },
};

static bool is_most(uint64_t part, uint64_t all)
{
	return all && 100 * part >= LEAST_GOOD_PERCENT * all;
}

static bool judge_trial(struct checklist *list, const char *name, const struct trial *trial,
			enum check_status if_bad)
{
	bool works = is_most(trial->whole, trial->samples) &&
		     (trial->is_stripped || is_most(trial->named, trial->samples));
	scoped(free_p) char *names =
		trial->is_stripped ? mem_strdup("names not checked, as this agent is stripped")
				   : mem_format("%" PRIu64 " rightly named", trial->named);

	checklist_add(
		list, name, works ? CHECK_OK : if_bad,
		works ? NULL
		      : "run it again on a calm machine, and if it stays so, pick the other with --sampler",
		"%" PRIu64 " samples in 1 s: %" PRIu64 " whole, %s", trial->samples, trial->whole,
		names);
	return works;
}

static void check_sampler(struct checklist *list, const struct doctor_options *options, bool is_bpf)
{
	const char *sampler = is_bpf ? "bpf" : "perf",
		   *name = is_bpf ? "bpf_sampler" : "perf_sampler";
	enum check_status if_bad = is_bpf || list->sampler ? CHECK_WARN : CHECK_FAIL;
	const char *btf_path = is_bpf ? options->btf_path : NULL;
	struct trial trial = { 0 };
	struct fault fault;
	/* --sampler bpf would go ahead even on a kernel that it can hang. */
	int err = is_bpf ? diagnose_bpf_support(btf_path, false, &fault)
			 : diagnose_event_support(&fault);

	if (err || doctor_capture(sampler, btf_path, options->host_root, &trial, &fault))
		checklist_add(list, name, if_bad, fault.remedy, "%s", fault.cause);
	else if (judge_trial(list, name, &trial, if_bad) && !list->sampler)
		list->sampler = sampler;
}

static char *make_verdict(const struct checklist *list)
{
	const char *targets =
		host_shows_all_processes() ? "any target" : "any target in this PID namespace";

	if (!list->sampler) {
		vec_for_each(check, &list->checks)
			if (check->status == CHECK_FAIL)
				return mem_format("No capture works here: %s.", check->finding);
		return mem_strdup("No capture works here.");
	}
	return mem_format("Captures work here, with the %s sampler, for %s%s.",
			  strcmp(list->sampler, "bpf") == 0 ? "BPF" : "perf",
			  list->reaches_all ? targets : "your own commands and processes",
			  rights_try_own_event(true) ? ", without time in the kernel" : "");
}

static int write_checklist(const struct checklist *list, bool as_json)
{
	scoped(output_free_p) struct output *output = NULL;
	int err = output_open("-", 0, &output);

	if (!err) {
		(as_json ? checklist_write_json : checklist_write_text)(list, output);
		err = output_commit(output);
	}
	return err ? log_failure(err, "cannot write to stdout: %s", strerror(-err)) : 0;
}

static int examine(const struct doctor_options *options)
{
	scoped(checklist_free) struct checklist list = { 0 };
	scoped(host_free) struct host host = { 0 };
	int err = host_open(&host, options->host_root);

	/* An unusable /proc is a finding, and a bad --host-root a mistake. */
	if (err && err != -ESRCH)
		return EXIT_FAILURE;
	doctor_check_machine(&list, options->btf_path, err ? NULL : &host);
	if (!err) {
		check_sampler(&list, options, true);
		check_sampler(&list, options, false);
	}
	list.verdict = make_verdict(&list);
	return write_checklist(&list, options->as_json) || !list.sampler ? EXIT_FAILURE
									 : EXIT_SUCCESS;
}

int doctor_main(int argc, char **argv)
{
	struct doctor_options options = { 0 };
	scoped(vec_free) word_vec words = { 0 };

	if (arguments_parse_mixed("agent doctor", argc, argv, &OPTION_TABLE(specs, &options), 1,
				  &words))
		return EXIT_USAGE;
	if (words.count)
		return log_failure(EXIT_USAGE, "unexpected '%s'; see `agent doctor --help`",
				   words.items[0]);
	return options.wants_help ? arguments_show_help(help) : examine(&options);
}
