#include <errno.h>

#include "base/log.h"
#include "cli/cli.h"
#include "cli/gate.h"
#include "cli/report_options.h"
#include "profile/frame_text.h"
#include "profile/regroup.h"

static const char help[] =
	"Usage: agent diff BEFORE AFTER [OPTIONS]\n"
	"\n"
	"Shows what grew, what shrank and what vanished between two profiles, which are\n"
	"folded stacks or pprof files. It compares CPU per second where both tell it, and\n"
	"else shares. Pods are renamed by each deploy, so the cgroup frame is left out\n"
	"unless --group-by asks for it.\n"
	"Either may also be perf.data, or any other file that `agent report` reads.\n"
	"\n"
	"Two commands that ran to their end are compared by total CPU. The table has only\n"
	"the changes that are beyond sampling noise, each at the function that explains it.\n"
	"\n"
	"Options:\n" REPORT_HELP ABSOLUTE_HELP
	"      --all               every change, also those within noise\n"
	"      --fail-above P      exit with 3 if the whole, or what --focus keeps, grew by\n"
	"                          more than P percent, beyond noise\n"
	"  -h, --help              show this\n"
	"\n"
	"Examples:\n"
	"  agent diff old.pb.gz new.pb.gz\n"
	"  agent diff old.folded new.folded -o change.html\n"
	"  agent diff old.folded new.folded --focus parse --tree --absolute\n"
	"  agent diff main.pb.gz branch.pb.gz --fail-above 5\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage.\n"
	"With --fail-above, 3 if it grew by more.\n";

#define MAX_ALLOWED_PERCENT 100000

struct diff_options {
	struct report_options report;
	bool has_gate;
	double allowed_percent;
};

static void diff_options_free(struct diff_options *options)
{
	report_options_free(&options->report);
}

#define OPTIONS ((struct diff_options *)context)

OPTION(set_gate)
{
	OPTIONS->has_gate = true;
	return view_options_take_percent(spelled, value, MAX_ALLOWED_PERCENT,
					 &OPTIONS->allowed_percent);
}

PLAIN_OPTION(want_all, OPTIONS->report.output.text.all_changes = true)

static const struct option_spec specs[] = {
	{ "all", 0, false, want_all },
	{ "fail-above", 0, true, set_gate },
};

static bool is_at_level(const struct profile *profile, uint32_t node, size_t level)
{
	while (level-- && node != PROFILE_ROOT)
		node = profile_node_at(profile, node)->key.parent;
	return node != PROFILE_ROOT && profile_node_at(profile, node)->key.parent == PROFILE_ROOT;
}

/* Whether some name stands at that level, counted from 0, in both. */
static bool share_a_name(const struct profile *a, const struct profile *b, size_t level)
{
	scoped(string_pool_free) struct string_pool names;

	string_pool_init(&names);
	for (uint32_t i = 1; i < a->nodes.count; i++)
		if (is_at_level(a, i, level))
			string_pool_add(&names,
					frame_text(a, profile_node_at(a, i)->key.frame).text);
	for (uint32_t i = 1; i < b->nodes.count; i++)
		if (is_at_level(b, i, level) &&
		    string_pool_find(&names,
				     frame_text(b, profile_node_at(b, i)->key.frame).text) !=
			    UINT32_MAX)
			return true;
	return false;
}

/*
 * Folded stacks with no FILE.json may not show what their first frame is: a container's name can be
 * any word. It is taken for one if the other side has one, or has none of these first frames; and
 * if the frames after it do match.
 */
static void find_cgroup_frames(struct recording *a, struct recording *b)
{
	struct recording *known = a->groups ? a : b, *unknown = a->groups ? b : a;
	group_vec only_cgroup = { usual_groups.items, 1 };

	if (unknown->groups)
		return;
	if (known->groups && known->groups->count &&
	    share_a_name(a->profile, b->profile, known->groups->count - 1))
		recording_assume_groups(unknown, known->groups);
	if (known->groups || share_a_name(a->profile, b->profile, 0) ||
	    !share_a_name(a->profile, b->profile, 1))
		return;
	if (recording_assume_groups(a, &only_cgroup) && recording_assume_groups(b, &only_cgroup))
		log_line(
			"The first frames all differ, so they are taken for containers and left out; --group-by cgroup,process keeps them");
	else
		recording_assume_groups(a, NULL);
}

static int compare(const struct report_options *options, struct recording *before,
		   struct recording *after)
{
	int err = report_options_regroup(options, before) ?: report_options_regroup(options, after);

	if (err)
		return err;
	if (!options->output.groups_were_given) {
		find_cgroup_frames(before, after);
		recording_drop_cgroups(before);
		recording_drop_cgroups(after);
	}
	if (!recording_align_groups(before, after))
		log_line(
			"The two have different root frames, so only those that both have are kept");
	view_options_compare(&options->view, after, before);
	return 0;
}

int diff_main(int argc, char **argv)
{
	scoped(diff_options_free) struct diff_options own = { 0 };
	scoped(results_free) struct results results = { 0 };
	scoped(recording_free) struct recording before = { 0 };
	scoped(recording_free) struct recording after = { 0 };
	const struct report_options *options = &own.report;

	if (report_options_parse("agent diff", argc, argv, OPTION_TABLE(specs, &own), &own.report))
		return EXIT_USAGE;
	if (options->wants_help)
		return arguments_show_help(help);
	if (options->files.count != 2)
		return log_failure(EXIT_USAGE, "give two profiles: agent diff BEFORE AFTER");
	if (results_open(&results, &options->output, true) ||
	    report_options_read(options, options->files.items[0], &before) ||
	    report_options_read(options, options->files.items[1], &after) ||
	    compare(options, &before, &after) || report_options_write(options, &results, &after))
		return EXIT_FAILURE;
	return own.has_gate ? gate_judge(&after, own.allowed_percent) : EXIT_SUCCESS;
}
