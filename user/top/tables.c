#include "top/tables.h"

#include "profile/facet.h"

/* The least width of a canvas that has each column. */
#define COLUMNS_FOR_SECOND_SHARE 40
#define COLUMNS_FOR_THROTTLING 44
#define COLUMNS_FOR_STATE 56
#define COLUMNS_FOR_RATE 64
#define COLUMNS_FOR_LIBRARY 72
#define COLUMNS_FOR_TREND 72
#define COLUMNS_FOR_BAR 100
#define COLUMNS_FOR_WIDE_FIELDS 120

#define RATE_WIDTH 8
#define STATE_WIDTH 10
#define BAR_WIDTH 12
#define LEAST_FULL_TREND 0.1 /* CPUs; or a few stray samples would look like a peak */

static bool has(const struct canvas *canvas, int columns)
{
	return canvas->settings.columns >= columns;
}

static enum style style_of_share(double share)
{
	return share >= 0.2    ? STYLE_HOT
	       : share >= 0.05 ? STYLE_WARM
	       : share > 0     ? STYLE_PLAIN
			       : STYLE_FAINT;
}

static void begin_titles(struct canvas *canvas)
{
	canvas_line(canvas, STYLE_TITLES);
	canvas_skip(canvas, 1);
}

static void begin_row(struct canvas *canvas, const struct view *view, enum pane pane, size_t index,
		      struct extent extent)
{
	bool is_at_cursor = extent.has_cursor && index == view->scrolls[pane].position;
	bool has_focus = view->focus == pane;

	canvas_line(canvas, is_at_cursor && has_focus ? STYLE_CURSOR : STYLE_PLAIN);
	canvas_text(canvas, STYLE_KEY,
		    !is_at_cursor	      ? " "
		    : has_focus		      ? ">"
		    : pane == PANE_CONTAINERS ? "*"
					      : " ");
}

/* Ends the titles with what narrows the table, and with how much of it is in sight. */
static void end_titles(struct canvas *canvas, const struct view *view, enum pane pane,
		       struct extent extent, size_t nr_rows)
{
	char range[64];
	int length = snprintf(range, sizeof(range), " %zu-%zu of %zu ", extent.first + 1,
			      extent.first + extent.count, nr_rows);

	if (*view->searches[pane])
		canvas_print(canvas, STYLE_PLAIN, " with \"%s\"", view->searches[pane]);
	if (!extent.has_cursor || !extent.count || extent.count == nr_rows ||
	    length > canvas_room(canvas))
		return;
	canvas_skip(canvas, canvas_room(canvas) - length);
	canvas_text(canvas, STYLE_PLAIN, range);
}

static bool counts_events(const struct view *view, enum clock clock)
{
	const struct recent_interval *newest = view->recent.intervals.items;

	return clock == CLOCK_CPU && newest &&
	       !sample_type_is_time(&newest->recordings[clock].accounting.type);
}

static void draw_rate_title(struct canvas *canvas, const struct view *view, enum clock clock)
{
	canvas_print(canvas, STYLE_PLAIN, "%*s", RATE_WIDTH,
		     clock == CLOCK_WALL	  ? "THREADS"
		     : counts_events(view, clock) ? "EVENTS/s"
						  : "CPU");
}

static void draw_rate(struct canvas *canvas, const struct view *view, enum clock clock, double rate)
{
	enum style style = rate > 0 ? STYLE_PLAIN : STYLE_FAINT;
	const char *prefix = " kMGT";

	if (clock == CLOCK_WALL) {
		canvas_print(canvas, style, "%*.*f", RATE_WIDTH, rate < 1000 ? 2 : 0, rate);
	} else if (counts_events(view, clock)) {
		for (; rate >= 1000 && prefix[1]; prefix++)
			rate /= 1000;
		canvas_print(canvas, style, "%*.1f%c", RATE_WIDTH - 1, rate, *prefix);
	} else {
		canvas_print(canvas, style, "%*.1f%%", RATE_WIDTH - 1, 100 * rate);
	}
}

static int trend_width(const struct canvas *canvas)
{
	if (!canvas->settings.has_styles || !has(canvas, COLUMNS_FOR_TREND))
		return 0;
	return has(canvas, COLUMNS_FOR_WIDE_FIELDS) ? MAX_TREND : MAX_TREND / 3;
}

/* All rows have the scale of their sum. */
static void draw_trend(struct canvas *canvas, const struct container_row *row,
		       const struct container_row *sum)
{
	int width = trend_width(canvas);
	double peak = LEAST_FULL_TREND;

	for (int age = 0; age < width; age++)
		peak = MAX(peak, sum->trend[age]);
	canvas_skip(canvas, width ? 2 : 0);
	for (int age = width; age--;)
		canvas_level(canvas, STYLE_GOOD, row->trend[age] / peak);
}

static void draw_container_name(struct canvas *canvas, const struct container_row *row)
{
	const char *separator = "  ";

	canvas_skip(canvas, 2);
	if (row->name)
		canvas_tail(canvas, STYLE_PLAIN, row->name);
	else
		canvas_text(canvas, STYLE_STRONG, "all");
	for (const struct process_samples *at = row->busiest;
	     at < row->busiest + NR_BUSIEST && at->samples &&
	     canvas_width_of(canvas, at->process) + 2 <= canvas_room(canvas);
	     at++, separator = ", ")
		canvas_print(canvas, STYLE_FAINT, "%s%s", separator, at->process);
}

void tables_draw_containers(struct canvas *canvas, const struct view *view, struct extent extent)
{
	bool has_throttling = has(canvas, COLUMNS_FOR_THROTTLING);

	begin_titles(canvas);
	for (enum clock clock = 0; clock <= view->choice.clock; clock++)
		draw_rate_title(canvas, view, clock);
	canvas_text(canvas, STYLE_PLAIN, has_throttling ? "  THROTTLED  LIMIT" : "");
	canvas_field(canvas, STYLE_PLAIN, trend_width(canvas) ? trend_width(canvas) + 2 : 0,
		     "  TREND");
	if (view->lists_processes) {
		canvas_text(canvas, STYLE_PLAIN, "  PROCESS in ");
		canvas_tail(canvas, STYLE_PLAIN, view->choice.container);
	} else {
		canvas_text(canvas, STYLE_PLAIN, "  CONTAINER");
	}
	end_titles(canvas, view, PANE_CONTAINERS, extent, view->containers.count);

	for (size_t i = extent.first; i < extent.first + extent.count; i++) {
		const struct container_row *row = &view->containers.items[i];

		begin_row(canvas, view, PANE_CONTAINERS, i, extent);
		for (enum clock clock = 0; clock <= view->choice.clock; clock++)
			draw_rate(canvas, view, clock, row->rates[clock]);
		if (has_throttling && row->limit_cpus > 0)
			canvas_print(canvas, STYLE_HOT, "%10.0f%% %5.0f%%",
				     100 * row->throttled_share, 100 * row->limit_cpus);
		else if (has_throttling)
			canvas_print(canvas, STYLE_FAINT, "%11s %6s", "-", "-");
		draw_trend(canvas, row, view->containers.items);
		draw_container_name(canvas, row);
	}
}

/* The lower table's columns, each 0 or false if there is no room for it. */
struct layout {
	bool has_both_shares;
	bool has_rate;
	int bar;
	int state;
	int library;
};

static struct layout layout_of(const struct canvas *canvas, const struct view *view)
{
	bool is_wall = view->choice.clock == CLOCK_WALL;
	int library = has(canvas, COLUMNS_FOR_WIDE_FIELDS) ? 22 : 14;

	return (struct layout){
		has(canvas, COLUMNS_FOR_SECOND_SHARE),
		has(canvas, COLUMNS_FOR_RATE),
		has(canvas, COLUMNS_FOR_BAR) && canvas->settings.has_styles ? BAR_WIDTH : 0,
		is_wall && has(canvas, COLUMNS_FOR_STATE) ? STATE_WIDTH : 0,
		has(canvas, is_wall ? COLUMNS_FOR_BAR : COLUMNS_FOR_LIBRARY) ? library : 0,
	};
}

/* Which of a row's two shares orders the table. */
static int leading_share(const struct view *view)
{
	return !view->trail.count && view->sorts_by_total;
}

static void draw_field(struct canvas *canvas, enum style style, int width, const char *text)
{
	if (!width)
		return;
	canvas_field(canvas, style, width, text);
	canvas_skip(canvas, 1);
}

static void draw_function_titles(struct canvas *canvas, const struct view *view,
				 const struct layout *layout)
{
	static const char *const titles[][2] = { { "*SELF", "TOTAL" },
						 { "SELF", "*TOTAL" },
						 { "OF IT", "OF ALL" } };

	begin_titles(canvas);
	for (int i = 0; i < 2; i++)
		if (layout->has_both_shares || i == leading_share(view))
			canvas_print(canvas, STYLE_PLAIN, "%*s", RATE_WIDTH,
				     titles[view->trail.count ? 2 : view->sorts_by_total][i]);
	if (layout->has_rate)
		draw_rate_title(canvas, view, view->choice.clock);
	canvas_skip(canvas, 2);
	draw_field(canvas, STYLE_PLAIN, layout->bar, "");
	draw_field(canvas, STYLE_PLAIN, layout->state, "WAITS FOR");
	draw_field(canvas, STYLE_PLAIN, layout->library, "LIBRARY");
	canvas_text(canvas, STYLE_PLAIN, view->trail.count ? "CALLERS AND CALLEES" : "FUNCTION");
}

static void draw_function_name(struct canvas *canvas, const struct view *view,
			       const struct function_row *row)
{
	static const char *const roles[NR_ROLES] = { [ROLE_CALLER] = "  from ",
						     [ROLE_FUNCTION] = "",
						     [ROLE_SELF] = "  in its own code",
						     [ROLE_CALLEE] = "  calls " };
	enum style style = row->code_kind == CODE_KIND_KERNEL  ? STYLE_KERNEL
			   : row->code_kind != LANGUAGE_NATIVE ? STYLE_RUNTIME
							       : STYLE_PLAIN;

	canvas_text(canvas, STYLE_FAINT, roles[row->role]);
	if (row->role != ROLE_SELF)
		canvas_text(canvas,
			    view->trail.count && row->role == ROLE_FUNCTION ? STYLE_STRONG : style,
			    row->text);
}

static void draw_function(struct canvas *canvas, const struct view *view,
			  const struct layout *layout, const struct function_row *row)
{
	double all = (double)MAX(view->chosen.profile->samples, 1);
	uint64_t leading = view->trail.count || view->sorts_by_total ? row->total : row->self;
	double shares[2] = { (double)row->self / all, (double)row->total / all };
	double share;

	if (view->trail.count)
		shares[0] = (double)row->total / (double)MAX(view->functions.opened_total, 1);
	share = shares[leading_share(view)];
	for (int i = 0; i < 2; i++)
		if (layout->has_both_shares || i == leading_share(view))
			canvas_print(canvas,
				     i == leading_share(view) ? style_of_share(share) : STYLE_PLAIN,
				     "%*.1f%%", RATE_WIDTH - 1, 100 * shares[i]);
	if (layout->has_rate)
		draw_rate(canvas, view, view->choice.clock,
			  containers_rate(&view->chosen.accounting, leading));
	canvas_skip(canvas, 2);
	if (layout->bar) {
		canvas_bar(canvas, STYLE_GOOD, layout->bar, share);
		canvas_skip(canvas, 1);
	}
	draw_field(canvas, row->state ? STYLE_WARM : STYLE_FAINT, layout->state,
		   row->state ? thread_state_names[row->state] : "-");
	draw_field(canvas, STYLE_FAINT, layout->library, row->library);
	draw_function_name(canvas, view, row);
}

void tables_draw_functions(struct canvas *canvas, const struct view *view, struct extent extent)
{
	struct layout layout = layout_of(canvas, view);
	const char *whose = view->choice.process ?: view->choice.container;

	draw_function_titles(canvas, view, &layout);
	if (whose) {
		canvas_text(canvas, STYLE_PLAIN, " in ");
		canvas_tail(canvas, STYLE_PLAIN, whose);
	}
	end_titles(canvas, view, PANE_FUNCTIONS, extent, view->functions.rows.count);
	for (size_t i = extent.first; i < extent.first + extent.count; i++) {
		begin_row(canvas, view, PANE_FUNCTIONS, i, extent);
		draw_function(canvas, view, &layout, &view->functions.rows.items[i]);
	}
}
