#include "cli/options/target.h"

#include <errno.h>

#include "base/log.h"
#include "base/quantity.h"
#include "targets/named_targets.h"
#include "workload/command.h"

#define OPTIONS ((struct target_options *)context)

OPTION(add_pids)
{
	scoped(free_p) char *list = mem_strdup(value);
	uint64_t pid;

	for (char *rest = list; rest;) {
		if (quantity_parse_count(strsep(&rest, ","), &pid) || !pid || pid > INT32_MAX)
			return log_failure(
				-EINVAL,
				"bad PID '%s' for %s: give a process's number, as `pgrep NAME` shows it",
				value, spelled);
		vec_push(&OPTIONS->targets->processes, (pid_t)pid);
	}
	return 0;
}

static void add_selector(struct target_options *options, enum selector_kind kind,
			 const char *pattern)
{
	vec_push(&options->targets->selectors, { kind, pattern, false });
}

PLAIN_OPTION(add_cgroup, vec_push(&OPTIONS->cgroup_paths, value))
PLAIN_OPTION(add_container, add_selector(context, SELECT_CONTAINER, value))
PLAIN_OPTION(add_pod, add_selector(context, SELECT_POD, value))
PLAIN_OPTION(add_unit, add_selector(context, SELECT_UNIT, value))
PLAIN_OPTION(set_host_root, OPTIONS->host_root = value)
PLAIN_OPTION(set_whole_host, OPTIONS->targets->whole_host = true)

static const struct option_spec specs[] = {
	{ "all", 'a', false, set_whole_host },	 { "cgroup", 0, true, add_cgroup },
	{ "container", 0, true, add_container }, { "pod", 0, true, add_pod },
	{ "unit", 0, true, add_unit },		 { "host-root", 0, true, set_host_root },
	{ "pid", 'p', true, add_pids },
};

struct option_table target_options_table(struct target_options *options)
{
	return OPTION_TABLE(specs, options);
}

OPTION(set_thread)
{
	uint64_t tid;

	if (OPTIONS->targets->only_thread || quantity_parse_count(value, &tid) || !tid ||
	    tid > INT32_MAX)
		return log_failure(
			-EINVAL,
			"bad thread '%s' for %s: give one thread's number, as `ps -T -p PID` shows it",
			value, spelled);
	OPTIONS->targets->only_thread = (pid_t)tid;
	return 0;
}

struct option_table target_options_thread_table(struct target_options *options)
{
	static const struct option_spec thread_specs[] = { { "tid", 't', true, set_thread } };

	return OPTION_TABLE(thread_specs, options);
}

int target_options_check_thread(const struct target_options *options)
{
	const struct targets *targets = options->targets;

	if (targets->only_thread && (targets->whole_host || targets->processes.count ||
				     targets->selectors.count || options->cgroup_paths.count))
		return log_failure(
			-EINVAL,
			"--tid takes no other target beside it; to tell several threads apart, add --group-by thread in its place");
	return 0;
}

int target_options_take_command(struct target_options *options, char **words, const char *prefix)
{
	bool has_dashes = strcmp(*words, "--") == 0;

	if (!has_dashes && strcmp(prefix, "agent") == 0)
		return log_failure(
			-EINVAL, "unexpected '%s'; to profile it as a command, write `agent -- %s`",
			*words, *words);
	options->command = words + has_dashes;
	if (!*options->command)
		return log_failure(-EINVAL, "no command follows `--`; add one, as in `%s -- make`",
				   prefix);
	if (strpbrk(*options->command, " \t") && command_find(*options->command, NULL) == -ENOENT)
		return log_failure(
			-EINVAL,
			"no program is called \"%s\"; leave out the quotes, as in `%s -- %s`, or use a shell: `%s -- sh -c '%s'`",
			*options->command, prefix, *options->command, prefix, *options->command);
	return 0;
}

int target_options_find(struct target_options *options)
{
	struct targets *targets = options->targets;
	struct host *host = options->host;
	int err = host_open(host, options->host_root);
	struct process process;

	if (err)
		return err;
	vec_for_each(path, &options->cgroup_paths) {
		struct cgroup cgroup = { 0 };
		struct target_path lasting;

		err = cgroup_resolve(&host->hierarchies, host->root, *path, &cgroup);
		if (err)
			return err;
		vec_push(&targets->cgroups, cgroup);
		err = target_path_find(&cgroup, &lasting);
		if (err)
			return err;
		vec_push(&targets->paths, lasting);
	}
	if (targets->only_thread && process_of_thread(targets->only_thread) < 0)
		return log_failure(
			-ESRCH, "no thread has the ID %d; find the right one with `ps -T -p PID`",
			targets->only_thread);
	if (targets->only_thread)
		vec_push(&targets->processes, targets->only_thread);
	vec_for_each(pid, &targets->processes) {
		pid_t owner = process_of_thread(*pid);

		if (owner < 0 || process_read(owner, &process) || process.has_exited)
			return log_failure(
				-ESRCH,
				"no process has PID %d; find the right one with `pgrep NAME`",
				*pid);
		*pid = owner;
	}
	err = options->command ? command_find(options->command[0], &targets->program) : 0;
	if (err)
		return log_failure(err,
				   "cannot run %s: %s; check its name, its permissions and PATH",
				   options->command[0], strerror(-err));

	err = named_targets_find(targets, host);
	if (err)
		return err;

	if (!targets->whole_host && !targets->cgroups.count && !targets->processes.count) {
		targets->is_command = options->command;
		targets->whole_host = !options->command;
	}
	return 0;
}

char *target_options_describe(const struct target_options *options)
{
	const struct targets *targets = options->targets;
	size_t count =
		options->cgroup_paths.count + targets->selectors.count + targets->processes.count;

	if (targets->whole_host || (!count && !targets->is_command))
		return mem_strdup("the whole host");
	if (targets->is_command)
		return mem_strdup(options->command[0]);
	if (targets->only_thread)
		return mem_format("thread %d", targets->only_thread);
	if (count > 1)
		return mem_format("%zu targets", count);
	if (targets->selectors.count)
		return mem_format("%s %s", selector_noun(targets->selectors.items),
				  targets->selectors.items[0].pattern);
	if (options->cgroup_paths.count)
		return mem_format("cgroup %s", options->cgroup_paths.items[0]);
	return mem_format("process %d", targets->processes.items[0]);
}

void target_options_free(struct target_options *options)
{
	vec_for_each(cgroup, &options->targets->cgroups) {
		free(cgroup->directory);
		free(cgroup->container);
	}
	vec_free(&options->targets->cgroups);
	vec_for_each(path, &options->targets->paths)
		free(path->below_top);
	vec_free(&options->targets->paths);
	vec_free(&options->targets->selectors);
	vec_free(&options->targets->newest_cgroups);
	vec_free(&options->targets->processes);
	free(options->targets->program);
	host_free(options->host);
	vec_free(&options->cgroup_paths);
}
