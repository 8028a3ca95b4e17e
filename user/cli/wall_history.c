#include "cli/wall_history.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/log.h"

/* Files get their directory's group, and whoever may query the first history may query this. */
static void inherit_group(const char *directory, const char *parent)
{
	struct stat status;

	if (stat(parent, &status) || lchown(directory, -1, status.st_gid))
		log_warning(
			"cannot give %s the group of %s; to let that group query it, use `chgrp`",
			directory, parent);
}

static const char *directory_of(const struct daemon_options *options)
{
	static char directory[PATH_MAX]; /* a thread that is left behind may still use it */

	if (!*directory)
		snprintf(directory, sizeof(directory), "%s/" WALL_HISTORY,
			 options->store.directory);
	return directory;
}

const char *wall_history_left_behind(const struct daemon_options *options)
{
	const char *directory = directory_of(options);
	scoped(close_p) int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(vec_free) history_file_vec files = { 0 };

	if (options->settings.wall.mode || fd < 0 || catalog_list_files(fd, &files))
		return NULL;
	/* A directory of that name may be another daemon's history of CPU time. */
	vec_for_each(file, &files)
		if (!file->stamp.is_wall)
			return NULL;
	return files.count ? directory : NULL;
}

int wall_history_open(struct wall_history *history, const struct daemon_options *options)
{
	const char *directory = directory_of(options);
	struct store_settings settings = options->store;
	struct push_plan plan = options->push;
	int err;

	if (!options->settings.wall.mode)
		return 0;
	settings.directory = history->directory = directory;
	settings.retention.max_bytes = options->wall_disk_bytes;
	err = store_open(&settings, &history->store);
	if (err)
		return err;
	inherit_group(directory, options->store.directory);
	plan.shared.is_wall = true;
	return pushers_start(&history->pushers, &plan, history->store, directory,
			     options->interval_ms);
}

int wall_history_serve(struct wall_history *history, struct server *server, struct sampler *sampler,
		       const struct daemon_options *options)
{
	if (!history->store) {
		scrapes_refuse_wall(server);
		return 0;
	}
	return scrapes_add_wall(server, sampler, options->settings.limits.profile_nodes,
				&history->scrapes);
}

uint64_t wall_history_run(struct wall_history *history)
{
	return history->scrapes ? scrapes_run(history->scrapes) : NEVER;
}

void wall_history_keep(struct wall_history *history, struct sampler *sampler,
		       const struct interval_facts *facts)
{
	scoped(recording_free) struct recording interval = { 0 };
	struct interval_stamp stamp = facts->stamp;

	if (!history->store)
		return;
	interval = sampler_take_wall(sampler);
	if (history->scrapes)
		scrapes_add_interval(history->scrapes, &interval);
	stamp.is_wall = true;
	store_submit(history->store, stamp, interval_encode(&interval, facts),
		     interval.accounting.samples);
}

int wall_history_close(struct wall_history *history)
{
	int err = history->store ? store_close(history->store) : 0;

	pushers_close(&history->pushers);
	*history = (struct wall_history){ 0 };
	return err;
}
