#include "format/pprof/times.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "base/text.h"
#include "pprof.pb-c.h"

#define COMMENT "#stackfold-times "

enum fact {
	FACT_STEP,
	FACT_START,
	FACT_DURATION,
	NR_FACTS
};

static const char *const keys[NR_FACTS] = { "step_ns=", "start_ns=", "duration_ns=" };

char *pprof_times_comment(const struct times *times, uint64_t duration_ns)
{
	return mem_format(COMMENT "%s%" PRIu64 " %s%" PRIu64 " %s%" PRIu64, keys[FACT_STEP],
			  times->step_ns, keys[FACT_START], times->start_wall_ns,
			  keys[FACT_DURATION], duration_ns);
}

/* Words after the known ones are left for later versions. */
static bool read_facts(struct cursor comment, uint64_t facts[NR_FACTS])
{
	char text[256] = "", *rest = text;

	if (comment.size)
		memcpy(text, comment.data, MIN(comment.size, sizeof(text) - 1));
	for (enum fact fact = 0; fact < NR_FACTS; fact++) {
		const char *number = rest ? text_after(strsep(&rest, " "), keys[fact]) : NULL;

		if (!number || quantity_parse_count(number, &facts[fact]))
			return false;
	}
	return true;
}

struct times *pprof_times_new(const struct pprof_file *file)
{
	uint64_t facts[NR_FACTS];

	/*
	 * When pprof merges files it adds up their durations, and keeps labels that are each
	 * counted from another start.
	 */
	if (!read_facts(pprof_file_comment(file, COMMENT), facts) ||
	    facts[FACT_DURATION] != file->numbers[FIELD_DURATION])
		return NULL;
	if (!facts[FACT_STEP] || facts[FACT_STEP] % TIMES_FINE_STEP_NS ||
	    facts[FACT_STEP] > TIMES_MAX_NS || facts[FACT_START] > INT64_MAX)
		return NULL;
	return times_new(facts[FACT_START], facts[FACT_STEP]);
}

void pprof_times_add(const struct pprof_file *file, const void *sample, struct profile *profile,
		     uint32_t node, uint64_t samples)
{
	const Pprof__Sample *message = sample;
	struct pprof_text key;

	for (size_t i = message->n_labels; i--;) {
		const Pprof__Label *label = message->labels[i];

		if (!label->text && (uint64_t)label->number <= TIMES_MAX_NS / NS_PER_MS &&
		    strcmp(pprof_file_text(file, label->key, &key), PPROF_TIME_KEY) == 0) {
			times_add(profile->times, node, samples, label->number * NS_PER_MS);
			return;
		}
	}
	times_free(take(profile->times));
}
