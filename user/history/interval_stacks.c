/* The part of interval_reader.h that gives a cgroup's lines and their seconds. */
#include <errno.h>
#include <zlib.h>

#include "history/interval_format.h"
#include "history/interval_reader.h"

#define MAX_LINE_BYTES (16 << 20)
#define INFLATE_STEP 65536

/* One pass over a cgroup's lines. It has either kind of visitor. */
struct pass {
	struct interval *interval;
	stack_visitor *visit;
	timed_stack_visitor *visit_timed;
	void *context;
	bool reads_seconds;
	struct seconds_reader reader;
	second_count_vec stored, kept;
};

static void pass_free(struct pass *pass)
{
	vec_free(&pass->stored);
	vec_free(&pass->kept);
}

/*
 * Keeps the seconds within a cut, counted from its start, and returns their samples. A file may
 * have been given the name of a shorter interval, so nothing is left beyond the stamp.
 */
static uint64_t narrow(const struct interval *interval, const second_count_vec *stored,
		       second_count_vec *kept)
{
	struct interval_part part = { 0, stamp_nr_seconds(&interval->stamp) };
	uint32_t last = interval->is_cut ? interval->cut.last_of_whole : part.end - 1;
	size_t count = stored->count; /* the two may be one */
	uint64_t samples = 0;

	part = interval->is_cut ? interval->cut : part;
	kept->count = 0;
	for (size_t i = 0; i < count; i++) {
		struct second_count each = stored->items[i];

		each.second = MIN(each.second, last);
		if (each.second < part.first || each.second >= part.end)
			continue;
		seconds_append(kept, each.second - part.first, each.samples);
		samples += each.samples;
	}
	return samples;
}

static void pass_on(void *context, const char *stack, size_t size, uint64_t samples,
		    const second_count_vec *seconds)
{
	struct pass *pass = context;

	if (pass->reads_seconds && !(samples = narrow(pass->interval, seconds, &pass->kept)))
		return;
	if (pass->visit)
		pass->visit(pass->context, stack, size, samples);
	if (pass->visit_timed)
		pass->visit_timed(pass->context, stack, size, samples, &pass->kept);
}

/* Leaves only the last line, which is not yet whole. */
static int visit_whole_lines(struct pass *pass)
{
	char_vec *lines = &pass->interval->lines;
	char *at = lines->items, *limit = lines->items + lines->count;

	for (char *end; (end = memchr(at, '\n', limit - at)); at = end + 1) {
		const char *space = memrchr(at, ' ', end - at);
		uint64_t samples;

		if (!space)
			return -EBADMSG;
		*end = '\0';
		samples = strtoull(space + 1, NULL, 10);
		if (pass->reads_seconds &&
		    seconds_read(&pass->reader, samples, pass->interval->nr_seconds, &pass->stored))
			return -EBADMSG;
		pass_on(pass, at, space - at, samples, &pass->stored);
	}
	lines->count = limit - at;
	memmove(lines->items, at, lines->count);
	return lines->count > MAX_LINE_BYTES ? -EBADMSG : 0;
}

static int visit_member(struct pass *pass, const struct stored_cgroup *cgroup)
{
	struct interval *interval = pass->interval;
	z_stream *stream =
		interval_reset_inflater(interval, GZIP_WINDOW_BITS,
					interval->loaded.items + cgroup->loaded_at, cgroup->size);
	int status = Z_OK, err = 0;

	pass->reader = cgroup->seconds;
	if (pass->reads_seconds) /* to get past the totals */
		err = seconds_read(&pass->reader, cgroup->stored_samples, interval->nr_seconds,
				   &pass->stored);
	interval->lines.count = 0;
	while (status == Z_OK && !err) {
		stream->next_out = (Bytef *)vec_extend(&interval->lines, INFLATE_STEP);
		stream->avail_out = INFLATE_STEP;
		status = inflate(stream, Z_NO_FLUSH);
		interval->lines.count -= stream->avail_out;
		err = visit_whole_lines(pass);
	}
	return err || status != Z_STREAM_END || interval->lines.count ? -EBADMSG : 0;
}

static int run_pass(struct pass *pass, const struct stored_cgroup *cgroup)
{
	struct interval *interval = pass->interval;

	pass->reads_seconds = interval->seconds_step && (interval->is_cut || pass->visit_timed);
	return interval->source ? interval->source->visit_stacks(interval, cgroup, pass_on, pass)
				: visit_member(pass, cgroup);
}

int interval_visit_stacks(struct interval *interval, const struct stored_cgroup *cgroup,
			  stack_visitor *visit, void *context)
{
	scoped(pass_free) struct pass pass = { interval, .visit = visit, .context = context };

	return run_pass(&pass, cgroup);
}

int interval_visit_timed_stacks(struct interval *interval, const struct stored_cgroup *cgroup,
				timed_stack_visitor *visit, void *context)
{
	scoped(pass_free) struct pass pass = { interval, .visit_timed = visit, .context = context };

	return run_pass(&pass, cgroup);
}

int interval_second_totals(struct interval *interval, const struct stored_cgroup *cgroup,
			   second_count_vec *totals)
{
	struct seconds_reader reader = cgroup->seconds;
	int err;

	totals->count = 0;
	if (!interval->seconds_step)
		return 0;
	err = interval->source
		      ? interval->source->second_totals(interval, cgroup, totals)
		      : seconds_read(&reader, cgroup->stored_samples, interval->nr_seconds, totals);
	narrow(interval, totals, totals);
	return err;
}
