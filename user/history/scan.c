#include "history/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "history/interval_cut.h"
#include "history/selection.h"

#define MAX_NAMED_FILES 20
#define MAX_NAMES_SHOWN 8

struct scan {
	const struct history_query *query;
	struct coverage coverage;
	struct interval interval;
	stamp_vec stamps;		  /* in the range, by time */
	const struct open_interval *open; /* the query's, unless it has a file by now */
	int directory_fd;
};

static void scan_free(struct scan *scan)
{
	interval_free(&scan->interval);
	vec_free(&scan->stamps);
	close_p(&scan->directory_fd);
}

static void widen(struct time_span *span, const struct interval_stamp *stamp)
{
	span->start_ms =
		span->nr_intervals++ ? MIN(span->start_ms, stamp->start_ms) : stamp->start_ms;
	span->end_ms = MAX(span->end_ms, stamp_end_ms(stamp));
}

/* A range of no length is a moment, which one interval holds. */
static bool overlaps(const struct history_query *query, const struct interval_stamp *stamp)
{
	return stamp_end_ms(stamp) > query->since_ms &&
	       stamp->start_ms < MAX(query->until_ms, query->since_ms + 1);
}

static int compare_starts(const void *a, const void *b)
{
	const struct interval_stamp *x = a, *y = b;

	return COMPARE(x->start_ms, y->start_ms) ?: COMPARE(x->number, y->number);
}

static bool is_open(const struct open_interval *open, const struct interval_stamp *stamp)
{
	return open && stamp->start_ms == open->stamp.start_ms &&
	       stamp->number >= open->stamp.number;
}

static int scan_open(struct scan *scan, const struct history_query *query)
{
	scoped(vec_free) stamp_vec all = { 0 };
	int err;

	*scan = (struct scan){ query, .directory_fd = open(query->directory,
							   O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	err = scan->directory_fd < 0 ? -errno : catalog_list(scan->directory_fd, &all);
	if (err)
		return log_failure(
			err, "cannot read the history in %s: %s; %s", query->directory,
			strerror(-err),
			err == -EACCES ? "join the group that owns it"
				       : "start `agent daemon`, or name its directory with --dir");
	scan->open = query->open;
	vec_for_each(stamp, &all)
		scan->open = is_open(scan->open, stamp) ? NULL : scan->open;
	if (scan->open)
		vec_push(&all, scan->open->stamp);
	vec_for_each(stamp, &all) {
		widen(&scan->coverage.history, stamp);
		if (overlaps(query, stamp))
			vec_push(&scan->stamps, *stamp);
	}
	vec_sort(&scan->stamps, compare_starts);
	return 0;
}

/* Returns a descriptor or a negative errno. */
static int open_interval(struct scan *scan, const struct interval_stamp *stamp)
{
	scoped(close_p) int fd = is_open(scan->open, stamp)
					 ? fcntl(scan->open->fd, F_DUPFD_CLOEXEC, 0)
					 : openat(scan->directory_fd, catalog_name(stamp).text,
						  O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int err = fd < 0 ? -errno : interval_read_index(&scan->interval, fd);

	scan->interval.stamp = *stamp;
	return err ?: take_fd(&fd);
}

static bool has_index(struct scan *scan, const struct interval_stamp *stamp)
{
	scoped(close_p) int fd = open_interval(scan, stamp);

	return fd >= 0;
}

static void choose_event(struct scan *scan)
{
	const char *event = scan->query->event;

	for (size_t i = scan->stamps.count; !event && i--;)
		if (has_index(scan, &scan->stamps.items[i]))
			event = scan->interval.accounting.type.name;
	snprintf(scan->coverage.event, sizeof(scan->coverage.event), "%s", event ?: "");
}

static int settle_selection(struct scan *scan, struct selection *selection)
{
	for (size_t i = scan->stamps.count; i-- && selection_is_in_doubt(selection);)
		if (has_index(scan, &scan->stamps.items[i]))
			vec_for_each(cgroup, &scan->interval.cgroups)
				selection_learn(selection, &cgroup->owner);
	return selection_settle(selection);
}

static void warn_of_file(struct scan *scan, const struct interval_stamp *stamp, int err)
{
	const char *problem = err == -EBADMSG
				      ? "it is damaged; delete it, or restore it from a copy"
			      : err == -EPROTONOSUPPORT ? "a later release wrote it; use that one"
							: strerror(-err);

	if (!scan->coverage.nr_damaged)
		snprintf(scan->coverage.first_damaged, sizeof(scan->coverage.first_damaged),
			 "%s: %s", catalog_name(stamp).text, problem);
	if (scan->coverage.nr_damaged++ < MAX_NAMED_FILES)
		log_warning("skipping %s/%s: %s", scan->query->directory, catalog_name(stamp).text,
			    problem);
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

static int visit_interval(struct scan *scan, const struct interval_stamp *stamp,
			  const struct selection *selection, const struct scan_visitor *visitor)
{
	scoped(close_p) int fd = open_interval(scan, stamp);
	const struct history_query *query = scan->query;
	struct interval *interval = &scan->interval;
	int err = MIN(fd, 0);

	if (err == -ENOENT) /* the daemon has just deleted it */
		return 0;
	if (err == -EACCES)
		return log_failure(err, "cannot read %s/%s: %s; join the group that owns it",
				   scan->query->directory, catalog_name(stamp).text,
				   strerror(-err));
	if (!err && strcmp(interval->accounting.type.name, scan->coverage.event) != 0) {
		note_other_event(&scan->coverage, interval->accounting.type.name);
		return 0;
	}
	vec_for_each(cgroup, &interval->cgroups)
		cgroup->is_selected = !err && selection_covers(selection, &cgroup->owner);
	if (!err && visitor->wants_stacks)
		err = interval_load_selected(interval, fd);
	if (!err && query->is_exact)
		err = interval_cut(interval, query->since_ms, query->until_ms,
				   visitor->wants_stacks);
	if (!err && (err = visitor->visit(visitor->context, interval)) && err != -EBADMSG)
		return err;
	if (err) {
		warn_of_file(scan, stamp, err);
		return 0;
	}
	scan->coverage.has_open |= is_open(scan->open, stamp);
	stamp = &interval->stamp;
	widen(&scan->coverage.covered, stamp);
	scan->coverage.covered_ms += stamp->duration_ms;
	scan->coverage.nr_uncut += query->is_exact && (stamp->start_ms < query->since_ms ||
						       stamp_end_ms(stamp) > query->until_ms);
	return 0;
}

int history_scan(const struct history_query *query, const struct scan_visitor *visitor,
		 struct coverage *ret)
{
	scoped(selection_free) struct selection selection = selection_new(query);
	scoped(scan_free) struct scan scan;
	int err = scan_open(&scan, query) ?: settle_selection(&scan, &selection);

	if (err)
		return err;
	choose_event(&scan);
	for (size_t i = 0; i < scan.stamps.count && !err; i++)
		err = visit_interval(&scan, &scan.stamps.items[i], &selection, visitor);
	*ret = scan.coverage;
	return err;
}

struct known_name {
	uint32_t id;
	unsigned int distance;
};

static int note_names(void *names, struct interval *interval)
{
	vec_for_each(cgroup, &interval->cgroups)
		string_pool_add(names, cgroup->owner.labels[OWNER_NAME]);
	return 0;
}

static int compare_nearest_first(const void *a, const void *b)
{
	const struct known_name *x = a, *y = b;

	return COMPARE(x->distance, y->distance) ?: COMPARE(x->id, y->id);
}

static void suggest_names(const struct history_query *query)
{
	const char *wanted =
		query->nr_selectors ? query->selectors[0].pattern : query->cgroup_paths[0];
	scoped(vec_free) VEC(struct known_name) known = { 0 };
	scoped(string_pool_free) struct string_pool names;
	scoped(scan_free) struct scan scan;

	string_pool_init(&names);
	if (scan_open(&scan, query))
		return;
	vec_for_each(stamp, &scan.stamps)
		if (has_index(&scan, stamp))
			note_names(&names, &scan.interval);
	for (uint32_t id = 0; id < names.by_hash.count; id++)
		vec_push(&known, { id, text_distance(string_pool_get(&names, id), wanted) });
	vec_sort(&known, compare_nearest_first);
	for (size_t i = 0; i < MIN(known.count, MAX_NAMES_SHOWN); i++) {
		if (!i)
			log_line("%s in that range:",
				 known.count > MAX_NAMES_SHOWN
					 ? "The nearest names (--timeline has all)"
					 : "The names");
		log_line("  %s", string_pool_get(&names, known.items[i].id));
	}
}

static void report_span(const char *lead, const struct time_span *span, const char *tail)
{
	log_line("%s %s to %s, in %zu interval%s%s", lead, timestamp_local(span->start_ms).text,
		 timestamp_local(span->end_ms).text, span->nr_intervals,
		 span->nr_intervals == 1 ? "" : "s", tail);
}

void history_report_coverage(const struct history_query *query, const struct coverage *coverage,
			     uint64_t nr_samples)
{
	uint64_t span_ms = coverage->covered.end_ms - coverage->covered.start_ms;
	bool has_targets = query->nr_selectors || query->nr_cgroup_paths;
	char gaps[64] = "";

	if (coverage->nr_damaged > MAX_NAMED_FILES)
		log_warning("%zu more files were skipped", coverage->nr_damaged - MAX_NAMED_FILES);
	if (coverage->nr_of_other_events)
		log_warning(
			"leaving out %zu interval%s of another event than %s; choose one with -e, such as -e %s",
			coverage->nr_of_other_events, coverage->nr_of_other_events == 1 ? "" : "s",
			coverage->event, coverage->other_event);
	if (span_ms >= coverage->covered_ms + MS_PER_S)
		snprintf(gaps, sizeof(gaps), ", with %" PRIu64 " s of gaps",
			 (uint64_t)((span_ms - coverage->covered_ms) / MS_PER_S));
	if (coverage->covered.nr_intervals)
		report_span("Covered", &coverage->covered, gaps);
	if (coverage->has_open)
		log_line("The last of those is still open, and its throttling is not known yet");
	if (coverage->nr_uncut)
		log_warning(
			"%zu interval%s not keep each sample's second, so more than the range is covered",
			coverage->nr_uncut, coverage->nr_uncut == 1 ? " does" : "s do");
	if (nr_samples)
		return;
	if (!coverage->history.nr_intervals) {
		log_warning(
			"no samples: the history in %s is empty; `agent daemon` writes to it at the end of each interval",
			query->directory);
		return;
	}
	log_warning("no samples %s", coverage->covered.nr_intervals && has_targets
					     ? "of that target in that range"
					     : "in that range");
	report_span("The history covers", &coverage->history, "");
	if (has_targets)
		suggest_names(query);
}
