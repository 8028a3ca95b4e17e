/* The options that say what to profile or count. */
#pragma once

#include "cli/options/arguments.h"
#include "targets/host.h"
#include "targets/targets.h"

struct target_options {
	struct targets *targets; /* set these two before parsing */
	struct host *host;
	VEC(const char *) cgroup_paths;
	const char *host_root; /* NULL if not given */
	char **command;	       /* likewise */
};

#define TARGET_HELP                                                                     \
	"  -a, --all               the whole host (the default)\n"                      \
	"      --cgroup PATH       a cgroup and all below it\n"                         \
	"      --container NAME    a container, by name, glob or the start of its ID\n" \
	"      --pod [NS/]NAME     a Kubernetes pod, by name or glob\n"                 \
	"      --unit NAME         a systemd unit, by name or glob\n"                   \
	"  -p, --pid PID[,PID...]  a process and its descendants\n"

#define THREAD_HELP "  -t, --tid TID           one thread, and no other target\n"

struct option_table target_options_table(struct target_options *options);

/* --tid, for the commands that sample. Call the check after parsing; it logs a mistake. */
struct option_table target_options_thread_table(struct target_options *options);
int target_options_check_thread(const struct target_options *options);

/*
 * Takes the words after the options. `prefix` is how the user began, such as "agent stat"; only
 * after a plain "agent" is the `--` needed. Logs a mistake.
 */
int target_options_take_command(struct target_options *options, char **words, const char *prefix);

/* Opens the host, and finds the targets on it. Logs why it fails. */
int target_options_find(struct target_options *options);

/* Such as "the whole host" or "container web". The caller frees it. */
char *target_options_describe(const struct target_options *options);

/* Frees the targets and the host too. */
void target_options_free(struct target_options *options);
