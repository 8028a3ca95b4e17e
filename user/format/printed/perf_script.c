/*
 * A sample is a line of fields, then a line for each frame, then an empty line. Without call graphs
 * it is one line. Whether an event's periods differ is known only at the end, so both its samples
 * and its periods are added up.
 */
#include "format/printed/perf_script.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "format/lines.h"
#include "format/perf_events.h"
#include "format/printed/perf_line.h"
#include "format/printed/stack.h"
#include "format/printed/tallies.h"
#include "profile/times.h"

#define MAX_FILE_BYTES (64ULL << 30)
#define MODIFIERS "ukhpPGHSDIWebR"
#define INLINED_MARK " (inlined)"

struct event {
	u64_vec periods; /* by node */
	struct times *period_times;
	uint64_t sum_of_periods; /* no more than one above PROFILE_MAX_SAMPLES */
	uint64_t first_period;
	bool periods_differ;
};

struct reader {
	struct input *input;
	const struct reader_options *options;
	struct tallies tallies;
	struct event events[MAX_TALLIES];
	group_vec groups;
	bool has_headers;
	bool has_sure_headers;
	bool has_times;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t nr_lost;

	/* The sample that is being read. A blank line may come before its frames. */
	enum {
		NO_SAMPLE,
		IN_SAMPLE,
		AFTER_SAMPLE,
		IN_OTHER_RECORD
	} state;
	int tally;
	uint32_t root;
	uint64_t period;
	uint64_t time_ns;
	struct printed_stack stack;
};

static void reader_free(struct reader *r)
{
	for (size_t i = 0; i < MAX_TALLIES; i++) {
		vec_free(&r->events[i].periods);
		times_free(r->events[i].period_times);
	}
	tallies_free(&r->tallies);
	vec_free(&r->groups);
	printed_stack_free(&r->stack);
}

static void add_period(struct event *event, uint32_t node, uint64_t period, uint64_t at_ns)
{
	event->first_period = event->first_period ?: period;
	event->periods_differ |= period != event->first_period;
	event->sum_of_periods = MIN(event->sum_of_periods + period, PROFILE_MAX_SAMPLES + 1);
	if (event->sum_of_periods > PROFILE_MAX_SAMPLES)
		return;
	while (event->periods.count <= node)
		vec_push(&event->periods, 0);
	event->periods.items[node] += period;
	if (event->period_times)
		times_add(event->period_times, node, period, at_ns);
}

static int end_sample(struct reader *r)
{
	struct event *event = &r->events[r->tally];
	struct profile *profile;
	uint32_t node;
	int err;

	if (r->state == NO_SAMPLE || r->state == IN_OTHER_RECORD)
		return 0;
	profile = r->tallies.list.items[r->tally].profile;
	node = printed_stack_node(&r->stack, profile, r->root, r->options->drops_inlined);
	printed_stack_clear(&r->stack);
	r->state = NO_SAMPLE;
	err = reader_check_room(profile, node, 1, r->input->name);
	if (err)
		return err;
	if (!profile->samples && profile->keeps.times && r->has_times) {
		profile->times = times_new(0, TIMES_FINE_STEP_NS);
		event->period_times = times_new(0, TIMES_FINE_STEP_NS);
	}
	profile_count(profile, node, 1);
	if (profile->times)
		times_add(profile->times, node, 1, r->time_ns);
	if (r->period)
		add_period(event, node, r->period, r->time_ns);
	return 0;
}

/* Those of --group-by that the first sample has, or else the process. */
static void choose_groups(struct reader *r, const struct labels *labels)
{
	group_vec usual = { &(enum group){ GROUP_PROCESS }, 1 };

	vec_for_each(group, r->options->groups ?: &usual)
		if (labels->values[*group] && *labels->values[*group])
			vec_push(&r->groups, *group);
}

static int begin_sample(struct reader *r, const struct perf_line *line)
{
	scoped(free_p) char *thread = r->options->groups && *line->tid
					      ? mem_format("%s/%s", line->comm, line->tid)
					      : NULL;
	struct labels labels = { { [GROUP_PROCESS] = line->comm,
				   [GROUP_PID] = line->pid,
				   [GROUP_THREAD] = thread ?: "" } };
	int tally;

	if (!r->tallies.list.count) {
		choose_groups(r, &labels);
		r->has_times = line->has_time;
		r->first_ns = line->time_ns;
	}
	tally = tallies_find(&r->tallies, line->event);
	if (tally < 0)
		return tally;
	r->tally = tally;
	r->root = labels_root(r->tallies.list.items[tally].profile, TOP_NONE, &r->groups, &labels);
	r->period = MIN(line->period, PROFILE_MAX_SAMPLES + 1);
	r->time_ns = line->time_ns - MIN(line->time_ns, r->first_ns);
	r->last_ns = MAX(r->last_ns, line->time_ns);
	r->state = IN_SAMPLE;
	if (line->frame) {
		printed_stack_add(&r->stack, line->address, line->frame);
		r->state = AFTER_SAMPLE;
	}
	return 0;
}

static int read_header(struct reader *r, char *text)
{
	const char *record = strstr(text, "PERF_RECORD_");
	const char *lost = record ? text_after(record, "PERF_RECORD_LOST lost ") : NULL;
	struct perf_line line;
	int err = end_sample(r);

	if (lost)
		r->nr_lost += strtoull(lost, NULL, 10);
	if (record)
		r->state = IN_OTHER_RECORD;
	if (err || record)
		return err;
	r->has_headers = true;
	r->has_sure_headers = r->has_sure_headers || perf_line_is_sure(text);
	line = perf_line_parse(text);
	return begin_sample(r, &line);
}

/* With -F ip,sym a sample has no line of its own. */
static int read_frame(struct reader *r, uint64_t address, char *text)
{
	int err = 0;

	if (!r->has_headers && r->state != IN_SAMPLE)
		err = end_sample(r) ?: begin_sample(r, &(struct perf_line){ "", "", "", "", "" });
	if (err || r->state == IN_OTHER_RECORD)
		return err;
	r->state = IN_SAMPLE;
	printed_stack_add(&r->stack, address, text);
	return 0;
}

/* With -F +srcline, a frame is followed by "  FILE:LINE", or by "  FILE[ADDRESS]". */
static bool read_source(struct reader *r, char *text)
{
	bool is_inlined = text_ends_with(text, INLINED_MARK);
	char *end = strchr(text, '\0') - (is_inlined ? strlen(INLINED_MARK) : 0);
	char *colon = memrchr(text, ':', end - text);
	bool has_line =
		colon && colon + 1 < end && colon + 1 + strspn(colon + 1, "0123456789") == end;

	if (!r->stack.frames.count || strspn(text, " ") != 2 || perf_line_is_sure(text) ||
	    perf_line_has_frame(text) || (!has_line && end[-1] != ']'))
		return false;
	vec_last(&r->stack.frames)->is_inlined |= is_inlined && !r->stack.is_too_deep;
	if (has_line && r->options->with_lines && !text_after(text, "  ??") && colon[1] != '0') {
		*colon = '\0';
		printed_stack_set_source(&r->stack, text + 2, strtoul(colon + 1, NULL, 10));
	}
	return true;
}

static int read_line(void *context, char *text, char *end)
{
	struct reader *r = context;
	bool is_tabbed = *text == '\t' && text < end, is_header;
	uint64_t address = 0;
	char *frame;

	*end = '\0';
	if (!*text) {
		r->state = r->state == IN_SAMPLE ? AFTER_SAMPLE : r->state;
		return 0;
	}
	if (*text == '#' && (text[1] == ' ' || !perf_line_is_sure(text)))
		return 0;
	if (read_source(r, text))
		return 0;
	/*
	 * A command such as dd is a hexadecimal number too, and an editor may have replaced tabs.
	 */
	frame = printed_address(text + strspn(text, " \t"), &address);
	is_header = !is_tabbed && (perf_line_is_sure(text) ||
				   (!r->has_sure_headers && !(frame && r->state == IN_SAMPLE)));
	if (is_header)
		return read_header(r, text);
	if (frame && (r->state != NO_SAMPLE || !r->has_headers))
		return read_frame(r, address, frame);
	if (r->state == IN_OTHER_RECORD)
		return 0;
	lines_skip(r->input, text, end, "it is neither a sample nor a frame");
	/* Its callee must not pass for one of the next frame. */
	if (is_tabbed && r->state == IN_SAMPLE)
		printed_stack_add(&r->stack, 0, (char[]){ FRAME_UNKNOWN });
	return 0;
}

/* "cycles", of cycles:uP, of cycles/period=9/, and of cpu_core/cycles/. */
static char *plain_name(const char *event, const char **ret_modifiers)
{
	const char *slash = strchr(event, '/'), *colon = strrchr(event, ':');
	const char *end = slash ? strrchr(event, '/') : colon;
	bool has_modifiers = end && !end[1 + strspn(end + 1, MODIFIERS ":")];

	*ret_modifiers = has_modifiers ? end : "";
	if (slash && text_after(event, "cpu_") && slash[1 + strcspn(slash + 1, "=,/")] != '=')
		return mem_format("%.*s", (int)strcspn(slash + 1, ",/"), slash + 1);
	end = slash && !text_after(event, "cpu/") ? slash : has_modifiers && !slash ? end : NULL;
	return mem_format("%.*s", end ? (int)(end - event) : (int)strlen(event), event);
}

static int find_event(const struct reader *r, const char *wanted)
{
	int found = -1;

	for (int i = (int)r->tallies.list.count; wanted && i--;) {
		const char *name = r->tallies.list.items[i].name, *modifiers;
		scoped(free_p) char *plain = plain_name(name, &modifiers);

		if (strcmp(name, wanted) == 0)
			return i;
		if (strcmp(plain, wanted) == 0)
			found = i;
	}
	return found;
}

static int choose_event(const struct reader *r)
{
	const struct printed_tally *events = r->tallies.list.items;
	int first = 0;

	for (int i = 1; i < (int)r->tallies.list.count; i++) {
		const char *modifiers;
		scoped(free_p) char *name = plain_name(events[i].name, &modifiers);
		scoped(free_p) char *other = plain_name(events[first].name, &modifiers);

		if ((perf_event_compare(name, other)
			     ?: strcmp(events[i].name, events[first].name)) < 0)
			first = i;
	}
	return first;
}

static void count_periods(struct profile *profile, struct event *event)
{
	for (uint32_t node = 0; node < profile->nodes.count; node++)
		profile_node_at(profile, node)->samples =
			node < event->periods.count ? event->periods.items[node] : 0;
	profile->samples = event->sum_of_periods;
	times_free(profile->times);
	profile->times = take(event->period_times);
}

static int describe(struct reader *r, int index, bool wants_samples, struct recording *recording)
{
	struct sample_type *type = &recording->accounting.type;
	struct event *event = &r->events[index];
	const char *modifiers;
	scoped(free_p) char *plain = plain_name(r->tallies.list.items[index].name, &modifiers);
	bool is_user = strchr(modifiers, 'u'), is_kernel = strchr(modifiers, 'k');
	scoped(free_p) char *name = mem_format("%s%s", plain,
					       is_user == is_kernel ? ""
					       : is_user	    ? ":u"
								    : ":k");
	bool is_clock = strcmp(plain, "cpu-clock") == 0 || strcmp(plain, "task-clock") == 0;

	text_clean(type->name, sizeof(type->name), name);
	type->period = event->periods_differ ? event->sum_of_periods / recording->profile->samples
					     : MIN(event->first_period, PROFILE_MAX_SAMPLES);
	if (event->periods_differ && !wants_samples) {
		if (event->sum_of_periods > PROFILE_MAX_SAMPLES)
			return log_failure(
				-ERANGE,
				"the periods in %s add up to more than the limit of 2^53; give --value " PERF_VALUE_SAMPLES,
				r->input->name);
		count_periods(recording->profile, event);
		type->period = 1;
		text_clean(type->amount_of, sizeof(type->amount_of), *name ? name : "events");
		strcpy(type->amount_unit, is_clock ? "nanoseconds" : "count");
	} else if (is_clock && type->period) {
		type->unit = UNIT_CPU_NS;
		type->frequency_hz = (double)NS_PER_S / (double)type->period;
	}
	if (r->has_times)
		recording->accounting.duration_ns =
			r->last_ns - r->first_ns + MAX(sample_type_ns(type), 1);
	return 0;
}

int perf_script_read(struct input *input, const struct reader_options *options,
		     struct recording *recording)
{
	scoped(reader_free) struct reader r = { input, options, { input->name, options->keeps } };
	struct perf_value value = perf_value_parse(options->value);
	const char *wanted = value.event;
	int index, err = lines_visit(input, MAX_FILE_BYTES, read_line, &r) ?: end_sample(&r);

	if (err || !r.tallies.list.count)
		return err;
	lines_count_skipped(input);
	if (r.nr_lost)
		log_warning("%s: perf lost %" PRIu64
			    " samples; record with a larger -m, or a lower -F",
			    input->name, r.nr_lost);
	index = *wanted ? find_event(&r, wanted) : choose_event(&r);
	err = tallies_hand_over(&r.tallies, index, *wanted ? wanted : NULL, recording);
	if (!err && r.groups.count)
		recording_set_groups(recording, &r.groups);
	return err ?: describe(&r, index, value.counts_samples, recording);
}
