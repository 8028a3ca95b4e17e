#include <inttypes.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/text_append.h"
#include "cli/print/count_figure.h"
#include "cli/print/count_report.h"

#define MAX_LINE_BYTES 8192
#define MAX_NAME_COLUMN 48

struct cell {
	char text[80];
};

/* The line may hold names from a target. */
static __attribute__((format(printf, 2, 3))) void write_line(struct output *output,
							     const char *format, ...)
{
	char raw[MAX_LINE_BYTES], line[MAX_LINE_BYTES];
	va_list arguments;
	size_t length;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	length = text_clean(line, sizeof(line), raw);
	while (length && line[length - 1] == ' ')
		length--;
	line[length] = '\n';
	output_write(output, line, length + 1);
}

static void end_line(struct output *output)
{
	output_write(output, "\n", 1);
}

#define CELL(...)                                                      \
	({                                                             \
		struct cell cell_;                                     \
		snprintf(cell_.text, sizeof(cell_.text), __VA_ARGS__); \
		cell_;                                                 \
	})

static struct cell with_commas(uint64_t value)
{
	struct cell digits = CELL("%" PRIu64, value), cell = { "" };
	char *to = cell.text;

	for (size_t i = 0, length = strlen(digits.text); i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits.text[i];
	}
	return cell;
}

static struct cell name_cell(const struct counted_event *counted)
{
	return CELL("%s%s", counted->event.name, counted->is_user_only ? ":u" : "");
}

static struct cell value_cell(const struct counted_event *counted, const struct count *count)
{
	uint64_t value = count_value(count);

	if (!counted->is_supported)
		return CELL("not supported");
	if (!count_is_known(count))
		return CELL("not counted");
	if (!event_is_clock(&counted->event))
		return with_commas(value);
	return CELL("%.32s.%02u ms", with_commas(value / NS_PER_MS).text,
		    (unsigned int)(value % NS_PER_MS / 10000));
}

static struct cell figure_cell(struct figure figure)
{
	static const char *const prefixes[] = { "", " K", " M", " G" };
	size_t prefix = 0;

	if (figure.kind != FIGURE_PER_SECOND)
		return CELL(figure.kind == FIGURE_PERCENT ? "%.2f" : "%.3f", figure.value);
	for (; figure.value >= 1000 && prefix + 1 < ARRAY_SIZE(prefixes); prefix++)
		figure.value /= 1000;
	return CELL("%.1f%s", figure.value, prefixes[prefix]);
}

static void write_totals(const struct counts *counts, struct output *output)
{
	int width = 0;

	vec_for_each(counted, &counts->events)
		width = MAX(width, (int)strlen(name_cell(counted).text));
	for (size_t event = 0; event < counts->events.count; event++) {
		const struct counted_event *counted = &counts->events.items[event];
		const struct count *count = &counts->totals[event];
		struct figure figure = count_figure(counts, counts->totals, event);
		struct cell scaled = { "" };

		if (counted->is_supported && count_is_scaled(count))
			scaled = CELL("(scaled from %.1f%% of the time)",
				      100 * count_running_share(count));
		write_line(output, "%20s  %-*s  %9s %-22s  %s", value_cell(counted, count).text,
			   width, name_cell(counted).text,
			   figure.kind ? figure_cell(figure).text : "", figure.unit, scaled.text);
	}
}

/* Of the rows. Events that are not supported have none. */
struct column {
	size_t event;
	bool is_figure;
	struct cell heading;
	int width;
};
typedef VEC(struct column) column_vec;

static struct cell row_cell(const struct counts *counts, const struct count *row,
			    const struct column *column)
{
	const struct count *count = &row[column->event];
	struct figure figure = count_figure(counts, row, column->event);

	if (!column->is_figure)
		return CELL("%s%.64s", count_is_scaled(count) ? "~" : "",
			    value_cell(&counts->events.items[column->event], count).text);
	return figure.kind && figure.kind != FIGURE_PER_SECOND ? figure_cell(figure) : CELL("-");
}

static column_vec choose_columns(const struct counts *counts)
{
	column_vec columns = { 0 };

	for (size_t event = 0; event < counts->events.count; event++) {
		struct figure figure = count_figure(counts, counts->totals, event);

		if (counts->events.items[event].is_supported)
			vec_push(&columns,
				 { event, false, name_cell(&counts->events.items[event]), 0 });
		if (figure.kind && figure.kind != FIGURE_PER_SECOND)
			vec_push(&columns,
				 { event, true,
				   CELL("%s", figure.kind == FIGURE_PERCENT ? "%" : figure.unit),
				   0 });
	}
	vec_for_each(column, &columns) {
		column->width = (int)strlen(column->heading.text);
		vec_for_each(row, &counts->rows)
			column->width =
				MAX(column->width,
				    (int)strlen(row_cell(counts, row->counts, column).text));
	}
	return columns;
}

/* With no row, the headings. */
static void write_row(const struct counts *counts, const struct count_row *row,
		      const column_vec *columns, int name_width, struct output *output)
{
	scoped(vec_free) char_vec line = { 0 };

	text_append(&line, "%-*s", name_width, row ? row->name : "NAME");
	vec_for_each(column, columns)
		text_append(&line, "  %*s", column->width,
			    row ? row_cell(counts, row->counts, column).text
				: column->heading.text);
	write_line(output, "%s", line.items);
}

static void write_rows(const struct counts *counts, struct output *output)
{
	scoped(vec_free) column_vec columns = choose_columns(counts);
	int width = (int)strlen("NAME");

	vec_for_each(row, &counts->rows)
		width = MAX(width, (int)strnlen(row->name, MAX_NAME_COLUMN));
	write_row(counts, NULL, &columns, width, output);
	vec_for_each(row, &counts->rows)
		write_row(counts, row, &columns, width, output);
}

void count_report_write_table(const struct counts *counts, const char *subject,
			      struct output *output)
{
	write_line(output, "Counts for %s, over %.3f s:", subject,
		   (double)counts->elapsed_ns / NS_PER_S);
	end_line(output);
	write_totals(counts, output);
	if (counts->rows.count) {
		end_line(output);
		write_rows(counts, output);
	}
	if (counts->throttling.throttled.count || counts->notes.count)
		end_line(output);
	vec_for_each(cgroup, &counts->throttling.throttled)
		write_line(output,
			   "Throttled: %s, limited to %g CPU%s, in %" PRIu64 " of %" PRIu64
			   " periods, for %.2f s",
			   cgroup->name, cgroup->limit_cpus, cgroup->limit_cpus == 1 ? "" : "s",
			   cgroup->throttled_periods, cgroup->periods,
			   (double)cgroup->throttled_ns / NS_PER_S);
	vec_for_each(note, &counts->notes)
		write_line(output, "Note: %s", *note);
}
