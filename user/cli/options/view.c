#include "cli/options/view.h"

#include <ctype.h>
#include <errno.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text_append.h"
#include "format/frame_guess.h"
#include "profile/compare.h"
#include "profile/frame_text.h"
#include "profile/noise.h"
#include "profile/reshape.h"

#define OPTIONS ((struct view_options *)context)

static int add_pattern(pattern_vec *patterns, const char *spelled, const char *value)
{
	struct pattern *pattern;
	const char *reason;

	if (!pattern_new(value, &pattern, &reason)) {
		vec_push(patterns, pattern);
		return 0;
	}
	return log_failure(
		-EINVAL,
		"bad regular expression '%s' for %s: %s; it is read as by grep -E, so put \\ before a literal ( [ { * + or ?",
		value, spelled, reason);
}

OPTION(add_focus)
{
	return add_pattern(&OPTIONS->focus, spelled, value);
}

OPTION(add_ignore)
{
	return add_pattern(&OPTIONS->ignore, spelled, value);
}

int view_options_take_percent(const char *spelled, const char *value, double most, double *ret)
{
	char *end;
	double percent = strtod(value, &end);

	if ((!isdigit((unsigned char)*value) && *value != '.') || end == value ||
	    (*end && strcmp(end, "%") != 0) || percent > most)
		return log_failure(-EINVAL, "bad %s '%s': give a number from 0 to %g, such as 0.5",
				   spelled, value, most);
	*ret = percent;
	return 0;
}

OPTION(set_min_percent)
{
	OPTIONS->output->text.has_min_percent = true;
	return view_options_take_percent(spelled, value, 100, &OPTIONS->output->text.min_percent);
}

/* By its name, or by the ending of its files, such as js. NR_CODE_KINDS if there is none. */
static unsigned int code_kind_named(const char *word)
{
	scoped(free_p) char *ending = mem_format(".%s", word);
	enum language language = frame_guess_language(ending);
	struct frame_text room;

	for (unsigned int kind = 0; kind < NR_CODE_KINDS; kind++)
		if (strcasecmp(word, code_kind_name(kind, &room)) == 0)
			return kind;
	return language == LANGUAGE_UNKNOWN ? NR_CODE_KINDS : language;
}

/* The completions read their words from this message. */
static int refuse_only(const char *spelled, const char *value)
{
	scoped(vec_free) char_vec list = { 0 };
	struct frame_text room;

	for (unsigned int kind = 0; kind < NR_CODE_KINDS; kind++) {
		const char *name = kind == LANGUAGE_JAVASCRIPT ? "js" : code_kind_name(kind, &room);

		text_append(&list, "%s%s", kind ? ", " : "", name);
	}
	return log_failure(-EINVAL, "bad %s '%s': list any of %s", spelled, value, list.items);
}

OPTION(add_only)
{
	scoped(free_p) char *list = mem_strdup(value);

	OPTIONS->has_only = true;
	for (char *rest = list; rest;) {
		unsigned int kind = code_kind_named(strsep(&rest, ","));

		if (kind == NR_CODE_KINDS)
			return refuse_only(spelled, value);
		OPTIONS->only[kind] = true;
	}
	return 0;
}

/* The first of the words is NULL, and its index stands for none. */
static size_t index_of(const char *word, const char *const *words, size_t count)
{
	while (--count && strcmp(word, words[count]) != 0)
		;
	return count;
}

OPTION(set_facet)
{
	OPTIONS->output->text.facet = index_of(value, facet_names, NR_FACETS);
	if (!OPTIONS->output->text.facet)
		return log_failure(-EINVAL, "bad %s '%s': give function, line, file or library",
				   spelled, value);
	return 0;
}

OPTION(set_order)
{
	static const char *const names[NR_ORDERS] = {
		[ORDER_SELF] = "self", [ORDER_TOTAL] = "total", [ORDER_NAME] = "name"
	};

	OPTIONS->output->text.order = index_of(value, names, NR_ORDERS);
	if (!OPTIONS->output->text.order)
		return log_failure(-EINVAL, "bad %s '%s': give self, total or name", spelled,
				   value);
	return 0;
}

OPTION(set_top)
{
	uint64_t *top = &OPTIONS->output->text.top;

	if (quantity_parse_count(value, top) || !*top)
		return log_failure(-EINVAL, "bad %s '%s': give a whole number above 0", spelled,
				   value);
	return 0;
}

PLAIN_OPTION(want_tree, OPTIONS->output->text.tree = true)
PLAIN_OPTION(want_callers, OPTIONS->output->text.callers = true)
PLAIN_OPTION(want_absolute, OPTIONS->absolute = true)

static const struct option_spec specs[] = {
	{ "focus", 0, true, add_focus },
	{ "ignore", 0, true, add_ignore },
	{ "tree", 0, false, want_tree },
	{ "callers", 0, false, want_callers },
	{ "min-percent", 0, true, set_min_percent },
	{ "only", 0, true, add_only },
	{ "by", 0, true, set_facet },
	{ "sort", 0, true, set_order },
	{ "top", 0, true, set_top },
	{ "absolute", 0, false, want_absolute },
};

struct option_table view_options_table(struct view_options *options, struct output_options *output)
{
	options->output = output;
	return OPTION_TABLE(specs, options);
}

/*
 * 1, 0 or a negative errno. The name is tried with its ending and without, so that both ^read$
 * and _\[k\]$ find the kernel's.
 */
static int text_matches(const pattern_vec *patterns, const char *name, const char *ending)
{
	scoped(free_p) char *whole = *ending ? mem_format("%s%s", name, ending) : NULL;

	vec_for_each(pattern, patterns) {
		int found = pattern_match(*pattern, name);

		if (!found && whole)
			found = pattern_match(*pattern, whole);
		if (found < 0)
			return log_failure(
				found,
				"the regular expression '%s' takes too long to match; write it without back-references, large counts or a repeat inside a repeat",
				pattern_source(*pattern));
		if (found)
			return 1;
	}
	return 0;
}

int view_options_mark_text(const void *context, const char *name, const char *ending)
{
	const struct view_options *options = context;
	int in_focus = options->focus.count ? text_matches(&options->focus, name, ending) : 1;
	int ignored = in_focus < 0 ? in_focus : text_matches(&options->ignore, name, ending);

	return ignored < 0 ? ignored : (in_focus ? MARK_FOCUS : 0) | (ignored ? MARK_IGNORE : 0);
}

/* Where a table shows more of a path than folded stacks do, either text may match. */
static int matches(const pattern_vec *patterns, const struct frame_texts *shown, uint32_t frame)
{
	struct frame_text room, folded;
	const char *text = frame_texts_get(shown, frame, &room),
		   *ending = frame_ending(shown->profile, frame);
	int found = patterns->count ? text_matches(patterns, text, ending) : 0;

	if (found || !patterns->count || !shown->profile->has_directories)
		return found;
	folded = frame_text(shown->profile, frame);
	return strcmp(folded.text, text) != 0 ? text_matches(patterns, folded.text, ending) : 0;
}

void view_options_compare(const struct view_options *options, struct recording *after,
			  struct recording *before)
{
	const struct accounting *old = &before->accounting, *new = &after->accounting;
	enum facet facet = options->output->text.facet;

	if (!before->profile->samples || !after->profile->samples)
		log_warning("there are no samples %s",
			    before->profile->samples ? "after" : "before");
	if (accounting_events_differ(old, new))
		log_warning("before measures %s, but after measures %s", old->type.name,
			    new->type.name);
	else if (sample_type_is_cpu(&old->type) && sample_type_is_cpu(&new->type) &&
		 old->type.period != new->type.period)
		log_line("The rates differ, %g Hz before and %g Hz after: %s",
			 old->type.frequency_hz, new->type.frequency_hz,
			 options->absolute ? "raw counts are not scaled for that"
					   : "counts are scaled to match");
	else if (!options->absolute && old->type.unit != new->type.unit)
		log_line("Only one side tells its CPU time, so shares are compared");
	if (facet_is_known(before->profile, facet) != facet_is_known(after->profile, facet))
		log_warning(
			"only one side tells each frame's %s, so code that has not changed will seem new; capture both alike, or give --by function",
			facet_names[facet]);
	recording_compare(after, before, options->absolute);
}

static bool is_empty(const struct recording *recording)
{
	return !recording->profile->samples &&
	       !(recording->baseline && recording->baseline->total > 0);
}

static int apply_patterns(const struct view_options *options, struct recording *recording)
{
	const struct profile *profile = recording->profile;
	scoped(frame_texts_free) struct frame_texts shown = { 0 };
	scoped(free_p) uint8_t *marks = NULL;

	if ((!options->focus.count && !options->ignore.count) || is_empty(recording))
		return 0;
	shown = frame_texts_new(profile, PATHS_DISTINCT);
	marks = mem_zalloc(profile->frames.count);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		int in_focus = options->focus.count ? matches(&options->focus, &shown, frame) : 1;
		int ignored = in_focus < 0 ? in_focus : matches(&options->ignore, &shown, frame);

		if (ignored < 0)
			return ignored;
		marks[frame] = (in_focus ? MARK_FOCUS : 0) | (ignored ? MARK_IGNORE : 0);
	}
	recording_filter(recording, marks);
	return 0;
}

static void warn_of_unknown_facet(enum facet facet)
{
	if (facet == FACET_LIBRARY)
		log_warning(
			"no frame tells its library, as none does in folded stacks or the history; capture with -o FILE.pb.gz");
	else
		log_warning("no frame tells its %s; capture with --lines", facet_names[facet]);
}

/* An edit moves every line below it, so the changes of a difference are sought by function. */
static enum facet facet_for(const struct output_options *output, const struct recording *recording)
{
	const struct text_options *text = &output->text;
	bool seeks_changes = recording->baseline && output_options_format(output) == FORMAT_TEXT &&
			     !text->tree && !text->callers && !text->all_changes &&
			     noise_has_samples(recording);

	return text->facet == FACET_FRAME && seeks_changes ? FACET_FUNCTION : text->facet;
}

static int apply(const struct view_options *options, struct recording *recording, bool warns)
{
	enum facet facet = facet_for(options->output, recording);
	bool was_empty = is_empty(recording);
	int err = apply_patterns(options, recording);

	if (warns && !err && !was_empty && is_empty(recording))
		log_warning("no stack is left; widen --focus, or narrow --ignore");
	if (err || is_empty(recording))
		return err;
	if (options->has_only)
		recording_keep_kinds(recording, options->only);
	if (warns && is_empty(recording))
		log_warning("no stack has a frame that --only keeps");
	else if (warns && !facet_is_known(recording->profile, facet))
		warn_of_unknown_facet(facet);
	recording_show_facet(recording, facet);
	return 0;
}

int view_options_apply(const struct view_options *options, struct recording *recording)
{
	return apply(options, recording, true);
}

int view_options_apply_quietly(const struct view_options *options, struct recording *part)
{
	return apply(options, part, false);
}

static void free_patterns(pattern_vec *patterns)
{
	vec_for_each(pattern, patterns)
		pattern_free(*pattern);
	vec_free(patterns);
}

void view_options_free(struct view_options *options)
{
	free_patterns(&options->focus);
	free_patterns(&options->ignore);
}
