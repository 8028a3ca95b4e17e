#include "history/scan.h"

#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "history/interval_cut.h"
#include "history/reader.h"
#include "history/selection.h"

struct scan {
	const struct history_query *query;
	struct history_reader reader;
	const struct open_interval *open; /* unless it has ended since it was fetched */
	bool is_quiet;
	struct coverage coverage;
	struct interval interval;
};

static void scan_free(struct scan *scan)
{
	interval_free(&scan->interval);
	history_reader_free(&scan->reader);
}

static void widen(struct time_span *span, const struct interval_stamp *stamp)
{
	span->start_ms =
		span->nr_intervals++ ? MIN(span->start_ms, stamp->start_ms) : stamp->start_ms;
	span->end_ms = MAX(span->end_ms, stamp_end_ms(stamp));
}

static void survey(struct scan *scan)
{
	const struct open_interval *open = scan->query->open;
	const struct history_file *pack = NULL;

	vec_for_each(file, &scan->reader.files) {
		if (pack && history_file_may_hold(pack, &file->stamp) && file->nr_packed <= 1)
			continue;
		pack = file->nr_packed ? file : pack;
		widen(&scan->coverage.history, &file->stamp);
		scan->coverage.history.nr_intervals += history_file_nr_intervals(file) - 1;
		if (open && file->last_number >= open->stamp.number &&
		    file->stamp.start_ms == open->stamp.start_ms)
			open = NULL;
	}
	scan->open = open;
	if (open)
		widen(&scan->coverage.history, &open->stamp);
}

static int scan_open(struct scan *scan, const struct history_query *query)
{
	int err;

	*scan = (struct scan){ query,
			       { open(query->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) } };
	err = scan->reader.directory_fd < 0 ? -errno : history_reader_list(&scan->reader);
	if (err)
		return log_failure(
			err, "cannot read the history in %s: %s; %s", query->directory,
			strerror(-err),
			err == -EACCES ? "join the group that owns it"
				       : "start `agent daemon`, or name its directory with --dir");
	survey(scan);
	return 0;
}

static struct history_walk walk_range(struct scan *scan, bool is_backwards)
{
	struct history_walk walk = history_walk_new(&scan->reader, scan->query->since_ms,
						    scan->query->until_ms, is_backwards);

	if (scan->open)
		history_walk_add(&walk, scan->open->stamp);
	return walk;
}

static bool is_open(const struct scan *scan, const struct interval_stamp *stamp)
{
	return scan->open && stamp_is_same(stamp, &scan->open->stamp);
}

/* Returns a descriptor or a negative errno. */
static int read_index(struct scan *scan, const struct interval_stamp *stamp)
{
	scoped(close_p) int fd = -1;
	int err;

	if (!is_open(scan, stamp))
		return history_reader_read(&scan->reader, stamp, &scan->interval);
	fd = fcntl(scan->open->fd, F_DUPFD_CLOEXEC, 0);
	err = fd < 0 ? -errno : interval_read_index(&scan->interval, fd);
	scan->interval.stamp = *stamp;
	scan->reader.last = history_file_of(stamp);
	return err ?: take_fd(&fd);
}

/* Reads the next index that can be read. False at the end. */
static bool read_next_index(struct scan *scan, struct history_walk *walk)
{
	struct interval_stamp stamp;

	for (int result; (result = history_walk_next(walk, &stamp));) {
		scoped(close_p) int fd = result < 0 ? result : read_index(scan, &stamp);

		if (fd >= 0)
			return true;
	}
	return false;
}

static void choose_event(struct scan *scan)
{
	scoped(history_walk_free) struct history_walk walk = walk_range(scan, true);
	const char *event = scan->query->event;

	if (!event && read_next_index(scan, &walk))
		event = scan->interval.accounting.type.name;
	snprintf(scan->coverage.event, sizeof(scan->coverage.event), "%s", event ?: "");
}

static int settle_selection(struct scan *scan, struct selection *selection)
{
	scoped(history_walk_free) struct history_walk walk = walk_range(scan, true);

	while (selection_is_in_doubt(selection) && read_next_index(scan, &walk))
		vec_for_each(cgroup, &scan->interval.cgroups)
			selection_learn(selection, &cgroup->owner);
	return selection_settle(selection);
}

/* About the file that was read last. */
static void warn_of_loss(struct scan *scan, const char *lead, const char *problem)
{
	struct interval_name name = catalog_file_name(&scan->reader.last);
	scoped(free_p) char *text = mem_format("%s: %s", name.text, problem);

	if (!scan->coverage.nr_damaged)
		text_clean(scan->coverage.first_damaged, sizeof(scan->coverage.first_damaged),
			   text);
	scan->coverage.has_damaged_pack |= scan->reader.last.nr_packed > 0;
	if (scan->coverage.nr_damaged++ < MAX_NAMED_FILES && !scan->is_quiet)
		log_warning("skipping %s%s/%s", lead, scan->query->directory, text);
}

/* Only a lack of rights ends the scan. */
static int skip_file(struct scan *scan, int err)
{
	if (err == -ENOENT) /* the daemon has just deleted it */
		return 0;
	if (err == -EACCES)
		return log_failure(err, "cannot read %s/%s: %s; join the group that owns it",
				   scan->query->directory,
				   catalog_file_name(&scan->reader.last).text, strerror(-err));
	warn_of_loss(scan, "",
		     err == -EBADMSG ? "it is damaged; delete it, or restore it from a copy"
		     : err == -EPROTONOSUPPORT ? "a later release wrote it; use that one"
					       : strerror(-err));
	return 0;
}

static void note_other_event(struct coverage *coverage, const char *event)
{
	size_t i = 0;

	snprintf(coverage->other_event, sizeof(coverage->other_event), "%s", event);
	coverage->nr_of_other_events++;
	while (i + 1 < MAX_OTHER_EVENTS && *coverage->other_events[i] &&
	       strcmp(coverage->other_events[i], event) != 0)
		i++;
	memcpy(coverage->other_events[i], coverage->other_event, sizeof(coverage->other_event));
}

enum need {
	NEEDS_INDEX,
	NEEDS_SECONDS,
	NEEDS_STACKS,
};

static void load_block(struct scan *scan, struct stored_cgroup *cgroup, enum need need)
{
	struct pack *pack = pack_of(&scan->interval);
	int err = need == NEEDS_STACKS ? interval_load_only(&scan->interval, -1, cgroup)
				       : pack_load_totals(pack, cgroup);
	scoped(free_p) char *problem = NULL;

	if (!err)
		return;
	cgroup->is_selected = pack_block_of(pack, cgroup)->is_selected = false;
	problem = mem_format("%s the stacks of %s",
			     err == -EBADMSG ? "damage has cost" : "a read has failed for",
			     cgroup->owner.labels[OWNER_NAME]);
	warn_of_loss(scan, "a part of ", problem);
}

/* A cgroup whose block is damaged is named once, and the others are returned. */
static void select_packed(struct scan *scan, struct pack *pack, const struct selection *selection,
			  enum need need)
{
	vec_for_each(cgroup, &scan->interval.cgroups) {
		struct held_block *block = pack_block_of(pack, cgroup);

		if (!block->is_judged)
			block->is_selected = selection_covers(selection, &cgroup->owner);
		block->is_judged = true;
		cgroup->is_selected = block->is_selected;
		if (cgroup->is_selected && need != NEEDS_INDEX)
			load_block(scan, cgroup, need);
	}
	if (pack->has_bad_copy && !pack->is_reported && !scan->is_quiet)
		log_warning(
			"%s/%s is damaged where it has a second copy, so nothing is lost there; check the disk",
			scan->query->directory, catalog_file_name(&scan->reader.last).text);
	pack->is_reported = pack->has_bad_copy;
}

static bool reaches_beyond(const struct history_query *query, const struct interval_stamp *stamp)
{
	return stamp->start_ms < query->since_ms || stamp_end_ms(stamp) > query->until_ms;
}

static int select_and_load(struct scan *scan, int fd, const struct selection *selection,
			   const struct scan_visitor *visitor)
{
	const struct history_query *query = scan->query;
	struct interval *interval = &scan->interval;
	bool cuts = query->is_exact && reaches_beyond(query, &interval->stamp);
	int err = 0;

	if (pack_of(interval)) {
		select_packed(scan, pack_of(interval), selection,
			      visitor->wants_stacks	       ? NEEDS_STACKS
			      : visitor->wants_seconds || cuts ? NEEDS_SECONDS
							       : NEEDS_INDEX);
	} else {
		vec_for_each(cgroup, &interval->cgroups)
			cgroup->is_selected = selection_covers(selection, &cgroup->owner);
		err = visitor->wants_stacks ? interval_load_selected(interval, fd) : 0;
	}
	if (!err && cuts)
		err = interval_cut(interval, query->since_ms, query->until_ms,
				   visitor->wants_stacks);
	return err;
}

static int visit_interval(struct scan *scan, const struct interval_stamp *stamp,
			  const struct selection *selection, const struct scan_visitor *visitor)
{
	scoped(close_p) int fd = read_index(scan, stamp);
	struct interval *interval = &scan->interval;
	struct coverage *coverage = &scan->coverage;
	int err = MIN(fd, 0);

	if (!err && strcmp(interval->accounting.type.name, coverage->event) != 0) {
		note_other_event(coverage, interval->accounting.type.name);
		return 0;
	}
	err = err ?: select_and_load(scan, fd, selection, visitor);
	if (!err && (err = visitor->visit(visitor->context, interval)) && err != -EBADMSG)
		return err;
	if (err)
		return skip_file(scan, err);
	widen(&coverage->covered, &interval->stamp);
	coverage->covered_ms += interval->stamp.duration_ms;
	coverage->nr_uncut +=
		scan->query->is_exact && reaches_beyond(scan->query, &interval->stamp);
	coverage->has_open |= is_open(scan, stamp);
	return 0;
}

int history_scan(const struct history_query *query, const struct scan_visitor *visitor,
		 struct coverage *ret)
{
	scoped(selection_free) struct selection selection = selection_new(query);
	scoped(history_walk_free) struct history_walk walk = { 0 };
	scoped(scan_free) struct scan scan;
	struct interval_stamp stamp;
	int err = scan_open(&scan, query);

	if (err)
		return err;
	scan.is_quiet = visitor->is_quiet;
	walk = walk_range(&scan, false); /* before the others, which may list the files anew */
	err = settle_selection(&scan, &selection);
	if (err)
		return err;
	choose_event(&scan);
	for (int result; !err && (result = history_walk_next(&walk, &stamp));)
		err = result < 0 ? skip_file(&scan, result)
				 : visit_interval(&scan, &stamp, &selection, visitor);
	*ret = scan.coverage;
	return err;
}

void history_list_names(const struct history_query *query, struct string_pool *names)
{
	scoped(history_walk_free) struct history_walk walk = { 0 };
	scoped(scan_free) struct scan scan;

	if (scan_open(&scan, query))
		return;
	for (walk = walk_range(&scan, false); read_next_index(&scan, &walk);)
		vec_for_each(cgroup, &scan.interval.cgroups)
			string_pool_add(names, cgroup->owner.labels[OWNER_NAME]);
}
