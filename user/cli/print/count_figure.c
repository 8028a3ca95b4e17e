#include "cli/print/count_figure.h"

#include "base/clock.h"

#define CACHE_MISS_BIT (PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

/* Hardware events that are best seen beside another. */
static const struct {
	uint64_t config, base;
	enum figure_kind kind;
} ratios[] = {
	{ PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, FIGURE_RATIO },
	{ PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, FIGURE_PERCENT },
	{ PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, FIGURE_PERCENT },
	{ PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, FIGURE_PERCENT },
	{ PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, FIGURE_PERCENT },
};

static bool has_same_modes(const struct counted_event *a, const struct counted_event *b)
{
	return a->event.exclude_user == b->event.exclude_user &&
	       (a->event.exclude_kernel || a->is_user_only) ==
		       (b->event.exclude_kernel || b->is_user_only);
}

/* FIGURE_NONE unless the base was counted in the same modes, and is not zero. */
static struct figure divide(const struct counts *counts, const struct count *row, size_t event,
			    uint32_t type, uint64_t config, enum figure_kind kind, const char *unit)
{
	for (size_t i = 0; i < counts->events.count; i++) {
		const struct counted_event *base = &counts->events.items[i];
		struct figure figure = { .kind = kind };

		if (base->event.type != type || base->event.config != config ||
		    !base->is_supported || !count_value(&row[i]) ||
		    !has_same_modes(base, &counts->events.items[event]))
			continue;
		figure.value = (double)count_value(&row[event]) / (double)count_value(&row[i]);
		if (kind == FIGURE_PERCENT) {
			figure.value *= 100;
			snprintf(figure.unit, sizeof(figure.unit), "%% of %s", base->event.name);
		} else {
			snprintf(figure.unit, sizeof(figure.unit), "%s", unit);
		}
		return figure;
	}
	return (struct figure){ .kind = FIGURE_NONE };
}

static struct figure beside_another(const struct counts *counts, const struct count *row,
				    size_t index)
{
	const struct event *event = &counts->events.items[index].event;

	if (event->type == PERF_TYPE_HW_CACHE && event->config & CACHE_MISS_BIT)
		return divide(counts, row, index, event->type, event->config & ~CACHE_MISS_BIT,
			      FIGURE_PERCENT, NULL);
	if (event_is_cycles(event))
		return divide(counts, row, index, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK,
			      FIGURE_RATIO, "GHz");
	for (size_t i = 0; event->type == PERF_TYPE_HARDWARE && i < ARRAY_SIZE(ratios); i++)
		if (ratios[i].config == event->config)
			return divide(counts, row, index, event->type, ratios[i].base,
				      ratios[i].kind, "per cycle");
	return (struct figure){ .kind = FIGURE_NONE };
}

struct figure count_figure(const struct counts *counts, const struct count *row, size_t event)
{
	const struct counted_event *counted = &counts->events.items[event];
	struct figure figure;
	double per_ns;

	if (!counted->is_supported || !count_is_known(&row[event]) || !counts->elapsed_ns)
		return (struct figure){ .kind = FIGURE_NONE };
	per_ns = (double)count_value(&row[event]) / (double)counts->elapsed_ns;
	/* On the host, cpu-clock has the idle time too. */
	if (event_is_clock(&counted->event))
		return counted->event.config == PERF_COUNT_SW_TASK_CLOCK
			       ? (struct figure){ FIGURE_RATIO, per_ns, "CPUs used" }
			       : (struct figure){ FIGURE_RATIO, per_ns, "CPUs" };
	figure = beside_another(counts, row, event);
	return figure.kind ? figure
			   : (struct figure){ FIGURE_PER_SECOND, per_ns * NS_PER_S, "per second" };
}
