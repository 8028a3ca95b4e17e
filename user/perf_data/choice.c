#include "perf_data/choice.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_append.h"
#include "format/perf_events.h"
#include "profile/profile.h"

#define MAX_LISTED_EVENTS 12
#define MAX_COUNTERS (1 << 22)
#define MISC_DROPPED_BY_FILTER (1 << 15) /* of perf record --filter, so not lost */

struct event_count {
	uint64_t nr_samples;
	bool is_chosen;
};

struct counter {
	struct {
		uint64_t id;
		uint64_t tid; /* if each thread has inherited a counter of its own */
	} key;
	uint64_t value;
};

/* A part of an event's name. */
struct word {
	const char *text;
	int length;
};

void choice_init(struct choice *choice, const struct header *header, const char *name,
		 const char *value)
{
	*choice = (struct choice){ header, name, value, .counters = MAP_OF(struct counter, key) };
}

void choice_free(struct choice *choice)
{
	vec_free(&choice->events);
	map_free(&choice->counters);
}

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static bool is_clock(const struct perf_event_attr *attr)
{
	return is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
	       is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

/* "cycles", of cycles:P, of cycles/period=9/, and of a hybrid processor's cpu_atom/cycles/u. */
static struct word plain_name(const struct recorded_event *event)
{
	const char *name = event->name, *slash = strchr(name, '/');

	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		return (struct word){ name, (int)strcspn(name, "/") };
	if (slash && slash[1 + strcspn(slash + 1, "=,/")] != '=' && slash[1] != '/')
		return (struct word){ slash + 1, (int)strcspn(slash + 1, ",/") };
	return (struct word){ name, (int)strcspn(name, ":/") };
}

static bool is_word(struct word word, struct word other)
{
	return word.length == other.length && memcmp(word.text, other.text, word.length) == 0;
}

/* Returns whether any has that name. */
static bool choose_by_name(struct choice *choice, struct word wanted, bool is_plain)
{
	bool is_found = false;

	for (size_t i = choice->events.count; i--;) {
		const struct recorded_event *event = &choice->header->events.items[i];
		struct word whole = { event->name, (int)strlen(event->name) };

		if (!is_word(is_plain ? plain_name(event) : whole, wanted))
			continue;
		choice->events.items[i].is_chosen = is_found = true;
		choice->first_chosen = i;
	}
	return is_found;
}

static bool comes_before(const struct recorded_event *event, const struct recorded_event *other)
{
	struct word word = plain_name(event), other_word = plain_name(other);
	scoped(free_p) char *name = mem_format("%.*s", word.length, word.text);
	scoped(free_p) char *other_name = mem_format("%.*s", other_word.length, other_word.text);

	return (COMPARE(is_software(&event->attr, PERF_COUNT_SW_DUMMY),
			is_software(&other->attr, PERF_COUNT_SW_DUMMY))
			?: perf_event_compare(name, other_name)
			?: strcmp(event->name, other->name)) < 0;
}

/* With its twin on the other cores of a hybrid processor. */
static void choose_first(struct choice *choice)
{
	const struct recorded_event *first = choice->header->events.items;

	for (size_t i = 1; i < choice->header->events.count; i++)
		if (comes_before(&choice->header->events.items[i], first))
			first = &choice->header->events.items[i];
	if (text_after(first->name, "cpu_") && strchr(first->name, '/'))
		choose_by_name(choice, plain_name(first), true);
	else
		choose_by_name(choice, (struct word){ first->name, (int)strlen(first->name) },
			       false);
}

/* "a, b". The caller frees it. */
static char *list_events(const struct choice *choice, bool with_counts)
{
	char_vec list = { 0 };
	size_t nr_listed = 0;

	for (size_t i = 0; i < choice->events.count; i++) {
		const struct recorded_event *event = &choice->header->events.items[i];
		const struct event_count *counted = &choice->events.items[i];

		if (counted->is_chosen || is_software(&event->attr, PERF_COUNT_SW_DUMMY) ||
		    (with_counts && !counted->nr_samples))
			continue;
		if (nr_listed++ == MAX_LISTED_EVENTS) {
			text_append(&list, ", and more");
			break;
		}
		text_append(&list, "%s%s", list.count ? ", " : "", event->name);
		if (with_counts)
			text_append(&list, " (%" PRIu64 " samples)", counted->nr_samples);
	}
	return text_take(&list);
}

static bool periods_may_differ(const struct choice *choice)
{
	const struct perf_event_attr *first = choice_attributes(choice);

	for (size_t i = 0; i < choice->events.count; i++) {
		const struct perf_event_attr *attr = &choice->header->events.items[i].attr;

		/* One with no period is only read, when the leader of its group is sampled. */
		if (choice->events.items[i].is_chosen &&
		    (!attr->sample_period || attr->sample_period != first->sample_period ||
		     (attr->sample_type & PERF_SAMPLE_PERIOD && !is_clock(attr))))
			return true;
	}
	return false;
}

static int choose(struct choice *choice)
{
	struct perf_value value = perf_value_parse(choice->value);
	struct word wanted = { value.event, (int)strlen(value.event) };
	scoped(free_p) char *list = NULL;

	if (!choice->header->events.count)
		return log_failure(
			-EBADMSG,
			"%s describes no event, so it is cut short or damaged; record it again",
			choice->name);
	while (choice->events.count < choice->header->events.count)
		vec_push(&choice->events, { 0 });
	if (!wanted.length) {
		choose_first(choice);
	} else if (!choose_by_name(choice, wanted, false) &&
		   !choose_by_name(choice, wanted, true)) {
		list = list_events(choice, false);
		return log_failure(-EINVAL, "%s has no event '%s'; give --value one of %s",
				   choice->name, wanted.text, list);
	}
	choice->sums_periods = !value.counts_samples && periods_may_differ(choice);
	return 0;
}

const struct perf_event_attr *choice_attributes(const struct choice *choice)
{
	return &choice->header->events.items[choice->first_chosen].attr;
}

static uint64_t count(struct choice *choice, int event, uint64_t period)
{
	if ((size_t)event >= choice->events.count)
		return 0;
	choice->events.items[event].nr_samples++;
	if (!choice->events.items[event].is_chosen)
		return 0;
	choice->nr_samples++;
	choice->sum_of_periods += MIN(period, PROFILE_MAX_SAMPLES + 1);
	choice->sum_of_periods = MIN(choice->sum_of_periods, PROFILE_MAX_SAMPLES + 1);
	return choice->sums_periods ? MIN(period, PROFILE_MAX_SAMPLES) : 1;
}

/* As in perf, each counter that has moved since it was last read has a sample of that much. */
static uint64_t count_counters(struct choice *choice, const struct recorded_sample *sample,
			       const struct perf_event_attr *attr)
{
	struct cursor counters = sample->counters;
	struct counter_value read;
	uint64_t weight = 0;

	while (fields_next_counter(&counters, attr->read_format, &read)) {
		struct counter key = { { read.id, attr->inherit ? sample->tid : 0 } };
		int event = header_find_event(choice->header, read.id);
		struct counter *last = event < 0 ? NULL : map_insert(&choice->counters, &key, NULL);

		/* A thread's number may be used again, and its counter then begins anew. */
		if (last && read.value != last->value)
			weight += count(choice, event,
					read.value - (read.value > last->value ? last->value : 0));
		if (last)
			last->value = read.value;
	}
	return weight;
}

int choice_weigh(struct choice *choice, const struct recorded_sample *sample, uint64_t *ret)
{
	const struct perf_event_attr *attr = &choice->header->events.items[sample->event].attr;
	int err = choice->events.count ? 0 : choose(choice);

	if (err)
		return err;
	if (sample->counters.size && attr->read_format & PERF_FORMAT_ID)
		*ret = count_counters(choice, sample, attr);
	else
		*ret = count(choice, (int)sample->event, sample->period);
	if (choice->counters.count > MAX_COUNTERS)
		return log_failure(
			-E2BIG, "%s is over the limit of %d counters in all threads; record fewer",
			choice->name, MAX_COUNTERS);
	if (choice->sums_periods && choice->sum_of_periods > PROFILE_MAX_SAMPLES)
		return log_failure(
			-ERANGE,
			"the periods in %s add up to more than the limit of 2^53; give --value " PERF_VALUE_SAMPLES,
			choice->name);
	return 0;
}

static void add_up(uint64_t *sum, uint64_t more)
{
	*sum = MIN(*sum + MIN(more, PROFILE_MAX_SAMPLES), PROFILE_MAX_SAMPLES);
}

/*
 * A ring says how many records it has lost, of any event, once it has room again. From Linux 6.0,
 * perf also adds each event's own count at the end, as a record of lost samples with no time.
 */
void choice_add_loss(struct choice *choice, const struct record *record)
{
	int event = fields_event(choice->header, record);
	bool is_chosen =
		(size_t)event >= choice->events.count || choice->events.items[event].is_chosen;
	struct cursor c = record->body;
	uint64_t first = cursor_u64(&c);

	if (record->type == PERF_RECORD_SAMPLE) {
		choice->nr_damaged += is_chosen;
	} else if (record->type == PERF_RECORD_LOST) {
		add_up(&choice->nr_lost_in_ring, cursor_u64(&c));
	} else if (record->misc & MISC_DROPPED_BY_FILTER) {
		return;
	} else if (fields_time_ns(choice->header, record)) {
		add_up(&choice->nr_dropped, is_chosen ? first : 0);
	} else {
		choice->has_loss_by_event = true;
		add_up(&choice->nr_lost_by_event, is_chosen ? first : 0);
	}
}

/* Without perf's marks of precision, which differ between machines. */
static void set_name(struct sample_type *type, const struct recorded_event *event)
{
	struct word name = plain_name(event);
	const char *modifier = event->attr.exclude_kernel ? ":u"
			       : event->attr.exclude_user ? ":k"
							  : "";
	scoped(free_p) char *text = NULL;

	/* cpu/event=0x3c/ has nothing shorter. */
	if (name.text[name.length] == '/' && name.text == event->name &&
	    event->attr.type > PERF_TYPE_HW_CACHE)
		text = mem_strdup(event->name);
	else
		text = mem_format("%.*s%s", name.length, name.text, modifier);
	text_clean(type->name, sizeof(type->name), text);
}

static void set_type(const struct choice *choice, struct sample_type *type)
{
	const struct perf_event_attr *attr = choice_attributes(choice);
	uint64_t mean_period = choice->sum_of_periods / MAX(choice->nr_samples, 1);

	set_name(type, &choice->header->events.items[choice->first_chosen]);
	if (choice->sums_periods) {
		type->period = 1;
		if (choice->sum_of_periods == choice->nr_samples)
			return;
		text_clean(type->amount_of, sizeof(type->amount_of), type->name);
		strcpy(type->amount_unit, is_clock(attr) ? "nanoseconds" : "count");
	} else if (is_clock(attr) && attr->sample_period &&
		   attr->sample_period <= 3600 * NS_PER_S) {
		type->unit = UNIT_CPU_NS;
		type->period =
			attr->freq ? MAX(NS_PER_S / attr->sample_freq, 1) : attr->sample_period;
		type->frequency_hz = attr->freq ? (double)attr->sample_freq
						: (double)NS_PER_S / (double)type->period;
	} else if (!attr->freq && attr->sample_period) {
		type->period = MIN(attr->sample_period, PROFILE_MAX_SAMPLES);
	} else {
		type->period = mean_period;
	}
}

/* Where periods are summed, a sample that is lost is taken for an average one. */
static void add_loss(const struct choice *choice, struct accounting *accounting, const char *reason,
		     uint64_t nr_samples)
{
	double each = choice->sums_periods && choice->nr_samples
			      ? (double)choice->sum_of_periods / (double)choice->nr_samples
			      : 1;

	if (nr_samples)
		accounting_add_reason(&accounting->lost, reason,
				      (uint64_t)MIN((double)nr_samples * each + 0.5,
						    (double)PROFILE_MAX_SAMPLES));
}

static void account_losses(const struct choice *choice, struct accounting *accounting)
{
	uint64_t in_ring =
		choice->has_loss_by_event ? choice->nr_lost_by_event : choice->nr_lost_in_ring;

	add_loss(choice, accounting, "ring_full", in_ring);
	add_loss(choice, accounting, "dropped", choice->nr_dropped);
	add_loss(choice, accounting, "damaged", choice->nr_damaged);
	if (in_ring || choice->nr_dropped)
		log_warning("%s: perf lost %" PRIu64 " samples, and kept %" PRIu64
			    "; record with a larger -m, or a lower -F",
			    choice->name, in_ring + choice->nr_dropped, choice->nr_samples);
	if (choice->nr_damaged)
		log_warning("%s: %" PRIu64 " samples are damaged, and count as lost; copy it again",
			    choice->name, choice->nr_damaged);
}

static int refuse_if_unsampled(const struct choice *choice)
{
	vec_for_each(event, &choice->events)
		if (event->nr_samples)
			return 0;
	if (choice->header->has_counts)
		return log_failure(
			-ENOTSUP,
			"%s has the counts of perf stat, and no samples; read it with perf stat report",
			choice->name);
	if (choice->header->has_trace)
		return log_failure(
			-ENOTSUP,
			"%s has a processor trace, which is not read; make samples of it first: perf inject --itrace=i100usg --strip -i FILE -o NEW",
			choice->name);
	return 0;
}

int choice_finish(struct choice *choice, struct accounting *accounting)
{
	int err = refuse_if_unsampled(choice) ?: choice->events.count ? 0 : choose(choice);
	scoped(free_p) char *others = NULL;

	if (err)
		return err;
	set_type(choice, &accounting->type);
	account_losses(choice, accounting);
	others = list_events(choice, true);
	if (*others && !choice->value)
		log_line("%s: this is its %s; --value also takes %s", choice->name,
			 accounting->type.name, others);
	if (choice->header->has_trace)
		log_line("%s: its processor trace is left out", choice->name);
	return 0;
}
