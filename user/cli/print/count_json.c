#include "base/clock.h"
#include "cli/print/count_figure.h"
#include "cli/print/count_report.h"
#include "format/json.h"
#include "format/stats.h"

static json_t *event_to_json(const struct counts *counts, const struct count *row, size_t event)
{
	const struct counted_event *counted = &counts->events.items[event];
	json_t *object = json_pack("{ss sb}", "name", counted->event.name, "supported",
				   counted->is_supported);
	struct figure figure = count_figure(counts, row, event);

	if (!counted->is_supported)
		return object;
	if (!count_is_known(&row[event])) {
		json_object_set_new(object, "counted", json_false());
		return object;
	}
	json_object_set_new(object, "value", json_of_count(count_value(&row[event])));
	if (event_is_clock(&counted->event))
		json_object_set_new(object, "unit", json_string("ns"));
	if (counted->is_user_only)
		json_object_set_new(object, "user_only", json_true());
	if (count_is_scaled(&row[event])) {
		json_object_set_new(object, "scaled", json_true());
		json_object_set_new(object, "running",
				    json_of_measure(count_running_share(&row[event])));
	}
	if (figure.kind)
		json_object_set_new(object, "derived",
				    json_pack("{so ss}", "value", json_of_measure(figure.value),
					      "unit", figure.unit));
	return object;
}

static json_t *events_to_json(const struct counts *counts, const struct count *row)
{
	json_t *events = json_array();

	for (size_t event = 0; event < counts->events.count; event++)
		json_array_append_new(events, event_to_json(counts, row, event));
	return events;
}

static json_t *rows_to_json(const struct counts *counts)
{
	json_t *rows = json_array();

	vec_for_each(row, &counts->rows)
		json_array_append_new(
			rows, json_pack("{so so so}", "name", json_of_text(row->name), "cgroup",
					row->path ? json_of_text(row->path) : json_null(), "events",
					events_to_json(counts, row->counts)));
	return rows;
}

void count_report_write_json(const struct counts *counts, struct output *output)
{
	json_t *notes = json_array();
	json_t *report = json_pack("{sf so}", "elapsed_s", (double)counts->elapsed_ns / NS_PER_S,
				   "events", events_to_json(counts, counts->totals));

	if (counts->is_split)
		json_object_set_new(report, "rows", rows_to_json(counts));
	json_object_set_new(report, "throttled", stats_throttling_to_json(&counts->throttling));
	vec_for_each(note, &counts->notes)
		json_array_append_new(notes, json_of_text(*note));
	json_object_set_new(report, "notes", notes);
	json_write(report, output);
}
