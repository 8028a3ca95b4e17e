#include "cli/print/event_table.h"

#include "counters/availability.h"
#include "format/json.h"

static const char *const verdicts[] = {
	[AVAILABLE] = "works",
	[AVAILABLE_USER_ONLY] = "works, in user code only",
	[MISSING] = "not supported",
	[KERNEL_TOO_OLD] = "not supported: needs a newer kernel",
	[STUCK_AT_ZERO] = "not supported: stays at zero",
	[KERNEL_FORBIDDEN] = "not permitted",
};

static const char *verdict_of(int found)
{
	return found < 0 ? "cannot be opened" : verdicts[found];
}

static const char *kind_of(const struct event *event)
{
	if (event->type == PERF_TYPE_SOFTWARE)
		return "software";
	return event->type == PERF_TYPE_HW_CACHE ? "cache" : "hardware";
}

static void write_row(struct output *output, const char *name, const char *alias, const char *kind,
		      const char *verdict)
{
	output_print(output, "%-25s  %-20s  %-8s  %s\n", name, alias, kind, verdict);
}

void event_table_write(const event_vec *events, const int *found, bool with_missing,
		       struct output *output)
{
	size_t nr_left_out = 0;

	write_row(output, "EVENT", "ALIAS", "KIND", "HERE");
	vec_for_each(event, events) {
		if (found[event - events->items] == MISSING && !with_missing)
			nr_left_out++;
		else
			write_row(output, event->name, event->alias ?: "-", kind_of(event),
				  verdict_of(found[event - events->items]));
	}
	if (nr_left_out)
		output_print(output, "Left out: %zu that this machine lacks; --all shows them\n",
			     nr_left_out);
}

void event_table_write_json(const event_vec *events, const int *found, struct output *output)
{
	json_t *array = json_array();

	for (size_t i = 0; i < events->count; i++) {
		const struct event *event = &events->items[i];

		json_array_append_new(
			array, json_pack("{ss ss? ss sb ss}", "name", event->name, "alias",
					 event->alias, "kind", kind_of(event), "supported",
					 found[i] == AVAILABLE || found[i] == AVAILABLE_USER_ONLY,
					 "status", verdict_of(found[i])));
	}
	json_write(json_pack("{so}", "events", array), output);
}
