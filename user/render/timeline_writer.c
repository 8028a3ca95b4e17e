#include "render/timeline_writer.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"

#define JSON_FLAGS JSON_REAL_PRECISION(14)
#define DATE_WIDTH 19

static json_t *json_of_seconds(uint64_t ns)
{
	return json_of_measure((double)ns / NS_PER_S);
}

json_t *timeline_json_of_ms(uint64_t time_ms)
{
	return json_of_seconds(time_ms * NS_PER_MS);
}

static double cpus_of(const struct timeline_step *step, const struct timeline_row *row)
{
	return (double)row->events / (double)(MAX(step->covered_ms, 1) * NS_PER_MS);
}

static void add_json_peak(const struct timeline_writer *writer, json_t *object,
			  struct timeline_peak peak)
{
	if (!writer->has_peaks || !peak.events)
		return;
	json_object_set_new(object, "peak_start", timeline_json_of_ms(peak.start_ms));
	if (sample_type_is_time(&writer->type))
		json_object_set_new(object, "peak_cpus", json_of_seconds(peak.events));
	else
		json_object_set_new(object, "peak_samples",
				    json_of_count(peak.events / MAX(writer->type.period, 1)));
}

static json_t *json_of_row(const struct timeline_writer *writer, const struct timeline_step *step,
			   const struct timeline_row *row)
{
	bool is_clock = sample_type_is_time(&writer->type);
	json_t *object = json_pack("{so so so so so}", "name", json_of_text(row->name), "samples",
				   json_of_count(row->samples), "cpu_s",
				   is_clock ? json_of_seconds(row->events) : json_null(), "cpus",
				   is_clock ? json_of_measure(cpus_of(step, row)) : json_null(),
				   "throttled_s", json_of_seconds(row->throttled_ns));

	add_json_peak(writer, object, row->peak);
	return object;
}

static void write_json_step(struct timeline_writer *writer, const struct timeline_step *step)
{
	json_t *cgroups = json_array();
	json_t *object = json_pack("{so so so so}", "start", timeline_json_of_ms(step->start_ms),
				   "end", timeline_json_of_ms(step->end_ms), "duration_s",
				   timeline_json_of_ms(step->covered_ms), "lost",
				   json_of_count(step->nr_lost));
	scoped(free_p) char *text = NULL;

	add_json_peak(writer, object, step->peak);
	vec_for_each(row, &step->rows)
		json_array_append_new(cgroups, json_of_row(writer, step, row));
	json_object_set_new(object, "cgroups", cgroups);
	text = json_dumps(object, JSON_FLAGS);
	json_decref(object);
	output_text(writer->output, writer->nr_steps ? ",\n" : "{\"intervals\": [\n");
	output_text(writer->output, text);
}

struct cells {
	char start[48], seconds[32], cpus[32], samples[32], throttled[32], peak[32], peak_start[48];
	char name[4096], from[32];
};

static void write_cells(struct timeline_writer *writer, const struct cells *cells)
{
	scoped(free_p) char *peak = mem_format("%7s  %-8s  ", cells->peak, cells->peak_start);
	scoped(free_p) char *start = writer->is_capture ? mem_format("%-*s  %8s", DATE_WIDTH + 2,
								     cells->start, cells->from)
							: mem_strdup(cells->start);

	output_print(writer->output, "%-*s  %8s  %7s  %9s  %9s  %s%s\n", DATE_WIDTH, start,
		     cells->seconds, cells->cpus, cells->samples, cells->throttled,
		     writer->has_peaks ? peak : "", cells->name);
}

static void write_table_row(struct timeline_writer *writer, const struct timeline_step *step,
			    const struct timeline_row *row)
{
	struct cells cells = { .cpus = "-", .throttled = "-", .peak = "-", .peak_start = "-" };
	struct timestamp_text peak_start = timestamp_local(row->peak.start_ms);
	bool is_clock = sample_type_is_time(&writer->type);

	snprintf(cells.start, sizeof(cells.start), writer->is_capture ? "%s.%u" : "%s",
		 timestamp_local(step->start_ms).text,
		 (unsigned int)(step->start_ms % MS_PER_S / 100));
	if (writer->is_capture && !writer->origin_ms)
		strcpy(cells.start, "-");
	snprintf(cells.from, sizeof(cells.from), "%.1fs",
		 (double)(step->start_ms - writer->origin_ms) / MS_PER_S);
	snprintf(cells.seconds, sizeof(cells.seconds), "%.10g",
		 (double)step->covered_ms / MS_PER_S);
	snprintf(cells.samples, sizeof(cells.samples), "%" PRIu64, row->samples);
	if (is_clock)
		snprintf(cells.cpus, sizeof(cells.cpus), "%.3f", cpus_of(step, row));
	if (row->throttled_ns)
		snprintf(cells.throttled, sizeof(cells.throttled), "%.2fs",
			 (double)row->throttled_ns / NS_PER_S);
	if (row->peak.events && is_clock)
		snprintf(cells.peak, sizeof(cells.peak), "%.3f",
			 (double)row->peak.events / NS_PER_S);
	if (row->peak.events) /* without the date */
		snprintf(cells.peak_start, sizeof(cells.peak_start), "%s",
			 strrchr(peak_start.text, ' ') ? strrchr(peak_start.text, ' ') + 1 : "-");
	text_clean(cells.name, sizeof(cells.name), row->name);
	write_cells(writer, &cells);
}

static void write_table_step(struct timeline_writer *writer, const struct timeline_step *step)
{
	if (!writer->nr_steps) {
		struct cells heading = { "START", "SECONDS", "CPUS", "SAMPLES", "THROTTLED",
					 "PEAK",  "AT",	     "NAME", "FROM" };

		if (sample_type_is_wall(&writer->type))
			strcpy(heading.cpus, "THREADS");
		write_cells(writer, &heading);
	}
	vec_for_each(row, &step->rows)
		write_table_row(writer, step, row);
}

static int compare_busiest_first(const void *a, const void *b)
{
	const struct timeline_row *x = *(void *const *)a, *y = *(void *const *)b;

	return COMPARE(y->events, x->events) ?: COMPARE(x, y);
}

/* qsort() need not be stable, so this sorts pointers, whose order breaks ties. */
static void sort_rows(struct timeline_step *step)
{
	scoped(vec_free) timeline_row_vec rows = { 0 };
	scoped(vec_free) VEC(struct timeline_row *) order = { 0 };

	vec_append(&rows, step->rows.items, step->rows.count);
	vec_for_each(row, &rows)
		vec_push(&order, row);
	vec_sort(&order, compare_busiest_first);
	for (size_t i = 0; i < order.count; i++)
		step->rows.items[i] = *order.items[i];
}

void timeline_writer_add(struct timeline_writer *writer, struct timeline_step *step)
{
	sort_rows(step);
	(writer->as_json ? write_json_step : write_table_step)(writer, step);
	writer->nr_steps++;
}

void timeline_writer_end(struct timeline_writer *writer, json_t *facts)
{
	scoped(free_p) char *text = json_dumps(facts, JSON_EMBED | JSON_FLAGS);

	json_decref(facts);
	if (!writer->as_json)
		return;
	output_text(writer->output, writer->nr_steps ? "\n], " : "{\"intervals\": [\n], ");
	output_text(writer->output, text);
	output_text(writer->output, "}\n");
}
