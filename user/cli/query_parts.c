#include "cli/query_parts.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/variable.h"
#include "format/folded.h"
#include "profile/regroup.h"

#define PART_NODES (2 << 20)
#define PICTURE_NODES (1 << 20) /* about what a browser can hold */
/* Of the address space, for each node of a part: its tables as they grow, and the sum's too. */
#define BYTES_FOR_NODE 512
/* Likewise for a range that is merged whole. At 1G, what is resident fits in the unit's limit. */
#define BYTES_FOR_WHOLE_NODE 128

enum use {
	USE_WHOLE,
	USE_FOLDED,
	USE_PPROF,
	USE_PICTURE,
	USE_TEXT,
};

static enum use use_of(const struct query_parts *parts)
{
	const struct query_options *options = parts->options;
	enum format format = parts->results->format;

	if (format == FORMAT_HTML || format == FORMAT_SVG)
		return USE_PICTURE;
	if (options->wants_difference || options->output.split)
		return USE_WHOLE;
	if (format == FORMAT_TEXT)
		return options->output.text.callers ? USE_WHOLE : USE_TEXT;
	return format == FORMAT_FOLDED	? USE_FOLDED
	       : format == FORMAT_PPROF ? USE_PPROF
					: USE_WHOLE;
}

static size_t address_space(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_AS, &limit) ? SIZE_MAX : limit.rlim_cur;
}

static size_t nodes_in_memory(size_t usual)
{
	return MIN(usual, address_space() / BYTES_FOR_NODE);
}

void query_parts_free(struct query_parts *parts)
{
	folded_runs_free(parts->runs);
	pprof_stream_free(parts->pprof);
	abridger_free(&parts->abridger);
	profile_free(parts->functions);
	vec_free(&parts->rows);
}

static void regroup(const struct query_options *options, struct recording *recording)
{
	if (options->merge.groups != &options->output.groups)
		recording_regroup(recording, &options->output.groups, options->output.split,
				  &(enum group){ 0 });
}

int query_parts_filter(const struct query_parts *parts, struct recording *recording)
{
	wall_options_filter(&parts->options->wall, recording);
	return view_options_apply_quietly(&parts->options->view, recording);
}

static int log_sorting_failure(const struct query_parts *parts, int err)
{
	return log_failure(
		err,
		"cannot sort the stacks through a file in %s: %s; free some space, or name another directory in TMPDIR",
		parts->runs_directory, strerror(-err));
}

/* Under the unit, and in its container, only the history's directory can be written to. */
static void open_runs(struct query_parts *parts)
{
	const char *temporary = variable_temporary_directory();
	int err = folded_runs_open(parts->runs_directory = temporary, &parts->runs);

	if (err &&
	    folded_runs_open(parts->runs_directory = parts->options->query.directory, &parts->runs))
		log_warning(
			"cannot make a file in %s: %s. So the lines are sorted in parts, and a stack may have one in each",
			temporary, strerror(-err));
}

static int add_folded(struct query_parts *parts, const struct profile *part)
{
	int err;

	if (!parts->count)
		open_runs(parts);
	if (!parts->runs) {
		folded_write(part, parts->results->profile);
		return 0;
	}
	err = folded_runs_add(parts->runs, part);
	return err ? log_sorting_failure(parts, err) : 0;
}

static uint32_t copy_frame(struct profile *to, const struct profile *from, uint32_t frame)
{
	struct frame_info info = profile_frame_info(from, frame);

	return profile_add_frame(to, &info);
}

static void add_rows(struct query_parts *parts, const struct recording *part)
{
	scoped(vec_free) function_weight_vec rows = weights_of_functions(part);

	parts->functions = parts->functions ?: profile_new(1);
	vec_for_each(row, &rows) {
		uint32_t frame = copy_frame(parts->functions, part->profile, row->frame);

		while (parts->rows.count <= frame)
			vec_push(&parts->rows, { parts->rows.count });
		weight_add(&parts->rows.items[frame].self, row->self);
		weight_add(&parts->rows.items[frame].total, row->total);
	}
}

static int take_part(void *context, struct recording *part)
{
	struct query_parts *parts = context;
	enum use use = use_of(parts);
	int err;

	regroup(parts->options, part);
	err = query_parts_filter(parts, part);
	if (err)
		return err;
	if (use == USE_FOLDED) {
		err = add_folded(parts, part->profile);
	} else if (use == USE_PPROF) {
		parts->pprof = parts->pprof ?: pprof_stream_new(parts->results->profile);
		pprof_stream_add(parts->pprof, part);
	} else {
		if (!parts->count)
			parts->abridger = abridger_new(nodes_in_memory(PICTURE_NODES));
		abridger_add(&parts->abridger, part->profile);
	}
	if (use == USE_TEXT && !parts->options->output.text.tree)
		add_rows(parts, part);
	parts->count++;
	parts->samples += part->profile->samples;
	parts->filtered += part->filtered;
	return err;
}

/* The last part has the accounting of them all, and so becomes their sum. */
static void sum_up(struct query_parts *parts, struct recording *last)
{
	profile_free(last->profile);
	last->filtered = parts->filtered;
	if (!parts->abridger.profile) {
		last->profile = profile_new(1);
		last->profile->samples = parts->samples;
		return;
	}
	last->profile = abridger_finish(&parts->abridger);
	last->accounting.most_merged = parts->abridger.most_missing;
	vec_for_each(row, &parts->rows)
		row->frame = copy_frame(last->profile, parts->functions, row->frame);
	if (last->accounting.most_merged && !parts->rows.count)
		log_line(
			"There are too many stacks to show, so the smallest are merged into their callers. A frame may lack up to %" PRIu64
			" of its samples; folded stacks and pprof are exact",
			last->accounting.most_merged);
}

static int refuse_part(void *context, struct recording *part)
{
	return log_failure(
		-E2BIG,
		"this output needs all stacks in memory at once, and the range has too many for %zu MiB; choose a shorter range or fewer containers, or ask for a flame graph, which takes any range",
		address_space() >> 20);
}

/* How many trees of a range's size its output takes. */
static size_t count_copies(const struct query_parts *parts)
{
	if (parts->options->wants_difference)
		return 3;
	return parts->results->format == FORMAT_SPEEDSCOPE ? 2 : 1;
}

static struct part_taker taker_for(struct query_parts *parts)
{
	size_t most_whole = address_space() / BYTES_FOR_WHOLE_NODE / count_copies(parts);
	enum use use = use_of(parts);

	if (use == USE_WHOLE)
		return (struct part_taker){ most_whole, refuse_part };
	return (struct part_taker){
		nodes_in_memory(use == USE_PICTURE ? PICTURE_NODES : PART_NODES), take_part, parts
	};
}

int query_parts_merge(struct query_parts *parts, const struct history_query *range,
		      struct recording *ret, struct coverage *coverage)
{
	struct merge_settings settings = parts->options->merge;
	int err;

	settings.parts = taker_for(parts);
	err = history_merge(range, &settings, ret, coverage);
	if (!err && !parts->count)
		regroup(parts->options, ret);
	if (err || !parts->count)
		return err;
	err = take_part(parts, ret);
	if (!err)
		sum_up(parts, ret);
	return err;
}

void query_parts_restore_totals(struct recording *difference, uint64_t all_before)
{
	struct baseline *baseline = difference->baseline;

	baseline->all_after += (double)difference->filtered;
	if (baseline->basis == BASIS_SHARES && all_before && baseline->all_after > 0) {
		double change = baseline->all_after / (double)all_before / baseline->factor;

		for (size_t i = 0; i < difference->profile->nodes.count; i++)
			baseline->samples[i] *= change;
		baseline->total *= change;
		baseline->factor *= change;
	}
	baseline->all_before = (double)all_before * baseline->factor;
}

int query_parts_write(struct query_parts *parts, const struct recording *recording)
{
	enum use use = parts->count ? use_of(parts) : USE_WHOLE;
	int err = parts->runs ? folded_runs_write(parts->runs, parts->results->profile) : 0;

	if (err)
		return log_sorting_failure(parts, err);
	if (parts->pprof)
		pprof_stream_finish(parts->pprof, recording);
	if (use == USE_FOLDED || use == USE_PPROF)
		return results_commit_profile(parts->results, recording);
	parts->results->rows = parts->rows.count ? &parts->rows : NULL;
	return results_write_profile(parts->results, recording);
}
