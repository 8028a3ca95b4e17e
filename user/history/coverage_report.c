#include "history/coverage_report.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"

#define MAX_NAMES_SHOWN 8

struct known_name {
	uint32_t id;
	unsigned int distance;
};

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

	string_pool_init(&names);
	history_list_names(query, &names);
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
