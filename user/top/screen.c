#include "top/screen.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/timestamp.h"
#include "top/pages.h"
#include "top/tables.h"

/* The least height of a screen that has each part. */
#define ROWS_FOR_HEADING 3
#define ROWS_FOR_KEYS 5
#define ROWS_FOR_COUNTS 7
#define ROWS_FOR_BOTH_TABLES 12

#define MIN_STATE_SHARE 0.005

static void draw_heading(struct canvas *canvas, const struct view *view)
{
	const struct accounting *accounting = &view->chosen.accounting;
	const struct recent_choice *choice = &view->choice;
	const struct sample_type *type = &accounting->type;
	struct timestamp_text end = timestamp_local(
		(accounting->duration_ns ? accounting->start_wall_ns + accounting->duration_ns
					 : clock_wall_ns()) /
		NS_PER_MS);

	canvas_line(canvas, STYLE_PLAIN);
	canvas_print(canvas, STYLE_PLAIN, " %.8s  ", end.text + strcspn(end.text, " ") + 1);
	if (view->flow == PAUSED)
		canvas_text(canvas, STYLE_HOT, "PAUSED  ");
	canvas_text(canvas, STYLE_STRONG,
		    choice->clock == CLOCK_WALL
			    ? choice->hides_running ? "Off-CPU time" : "Wall time"
		    : !type->period || sample_type_is_time(type) ? "CPU time"
								 : type->name);
	if (accounting->duration_ns)
		canvas_print(canvas, STYLE_PLAIN, " in the last %.1f s",
			     (double)accounting->duration_ns / NS_PER_S);
	if (sample_type_is_time(type))
		canvas_print(canvas, STYLE_PLAIN, " at %g Hz", type->frequency_hz);
	canvas_text(canvas, STYLE_PLAIN, ": ");
	canvas_tail(canvas, STYLE_STRONG, view->subject);
}

static void draw_counts(struct canvas *canvas, const struct view *view)
{
	uint64_t samples = view->chosen.profile->samples, incomplete = view->functions.incomplete;
	uint64_t lost = accounting_sum(&view->chosen.accounting.lost);
	uint64_t ever_lost = accounting_sum(&view->since_start.lost);
	uint64_t nr_messages = view->messages ? view->messages->nr_lines : 0;

	canvas_line(canvas, STYLE_PLAIN);
	canvas_print(canvas, STYLE_PLAIN, " %" PRIu64 " sample%s, ", samples,
		     samples == 1 ? "" : "s");
	canvas_print(canvas, incomplete ? STYLE_WARM : STYLE_PLAIN, "%" PRIu64 " incomplete, ",
		     incomplete);
	canvas_print(canvas, lost ? STYLE_HOT : STYLE_PLAIN, "%" PRIu64 " lost", lost);
	if (ever_lost > lost)
		canvas_print(canvas, STYLE_WARM, " (%" PRIu64 " in all)", ever_lost);
	if (nr_messages)
		canvas_print(canvas, STYLE_WARM, "  %" PRIu64 " message%s", nr_messages,
			     nr_messages == 1 ? "" : "s");
	if (view->choice.nr_intervals > 1 && canvas->settings.has_styles)
		canvas_print(canvas, STYLE_KEY, "  [%zu intervals]", view->choice.nr_intervals);
	if (view->choice.hides_kernel)
		canvas_text(canvas, STYLE_KEY, "  [no kernel]");
	if (view->choice.hides_idle && view->choice.clock == CLOCK_WALL)
		canvas_text(canvas, STYLE_KEY, "  [no idle]");
}

static void draw_states(struct canvas *canvas, const struct view *view)
{
	const char *before_wait = " waiting:";

	canvas_line(canvas, STYLE_PLAIN);
	for (enum thread_state state = 0; state < NR_THREAD_STATES; state++) {
		double share = (double)view->functions.by_state[state] /
			       (double)MAX(view->chosen.profile->samples, 1);

		if (share < MIN_STATE_SHARE)
			continue;
		canvas_print(canvas, state ? STYLE_WARM : STYLE_GOOD, "%s %s %.0f%%",
			     state ? before_wait : "", thread_state_names[state], 100 * share);
		before_wait = state ? "," : "; waiting:";
	}
}

static void draw_summary(struct canvas *canvas, const struct view *view, size_t rows)
{
	if (rows >= ROWS_FOR_HEADING)
		draw_heading(canvas, view);
	if (rows >= ROWS_FOR_COUNTS)
		draw_counts(canvas, view);
	if (rows >= ROWS_FOR_BOTH_TABLES && view->choice.clock == CLOCK_WALL)
		draw_states(canvas, view);
}

static void explain_no_functions(struct canvas *canvas, const struct view *view)
{
	bool has_interval = recent_covered(&view->recent, &view->choice);

	canvas_line(canvas, STYLE_PLAIN);
	canvas_text(canvas, STYLE_FAINT,
		    view->chosen.profile->samples ? " No function matches."
		    : !has_interval && view->flow == PAUSED
			    ? " Nothing was sampled before the pause."
		    : !has_interval		       ? " Sampling..."
		    : view->choice.clock == CLOCK_WALL ? " No samples."
		    : canvas->settings.has_styles
			    ? " No samples: it is idle. Press w to see what it waits for."
			    : " No samples: it is idle. --wall shows what it waits for.");
}

/* `height` includes the titles. */
static struct extent scroll_to_cursor(struct scroll *scroll, size_t nr_rows, size_t height)
{
	size_t shown = MIN(nr_rows, height - 1);

	scroll->height = shown;
	if (scroll->position < scroll->first)
		scroll->first = scroll->position;
	else if (scroll->position >= scroll->first + shown)
		scroll->first = scroll->position + 1 - shown;
	scroll->first = MIN(scroll->first, nr_rows - shown);
	return (struct extent){ scroll->first, shown, true };
}

static void draw_functions(struct canvas *canvas, struct view *view, size_t height)
{
	struct scroll *scroll = &view->scrolls[PANE_FUNCTIONS];
	const function_row_vec *rows = &view->functions.rows;

	/*
	 * The open function has its callers above and its callees below, so it goes in the middle.
	 */
	if (view->trail.count && rows->items[scroll->position].role == ROLE_FUNCTION)
		scroll->first = scroll->position - MIN(scroll->position, (height - 1) / 2);
	tables_draw_functions(canvas, view, scroll_to_cursor(scroll, rows->count, height));
	if (!rows->count)
		explain_no_functions(canvas, view);
}

static void draw_tables(struct canvas *canvas, struct view *view, size_t height, bool has_both)
{
	size_t nr_containers = view->containers.count;
	size_t upper = view->focus == PANE_CONTAINERS ? height : 0;

	if (has_both)
		upper = MIN(nr_containers + 1,
			    view->focus == PANE_CONTAINERS ? height / 2 : height / 3);
	if (upper)
		tables_draw_containers(
			canvas, view,
			scroll_to_cursor(&view->scrolls[PANE_CONTAINERS], nr_containers, upper));
	if (upper < height)
		draw_functions(canvas, view, height - upper);
}

static void draw_page(struct canvas *canvas, struct view *view, size_t height)
{
	static const char *const titles[] = { [PAGE_HELP] = " KEYS",
					      [PAGE_MESSAGES] = " MESSAGES",
					      [PAGE_OUTPUT] = " OUTPUT OF THE COMMAND" };
	struct scroll *scroll = &view->page_scroll;
	size_t start, nr_lines;

	canvas_line(canvas, STYLE_TITLES);
	canvas_text(canvas, STYLE_PLAIN, titles[view->page]);
	start = canvas->lines.count;
	pages_draw(canvas, view);
	canvas_finish(canvas);
	nr_lines = canvas->lines.count - start;
	scroll->height = MIN(nr_lines, height - 1);
	/* A log that was shown to its end stays there as it grows. */
	if (view->page != PAGE_HELP && scroll->position >= scroll->last_position)
		scroll->position = nr_lines;
	scroll->last_position = nr_lines - scroll->height;
	scroll->position = MIN(scroll->position, scroll->last_position);
	canvas_remove(canvas, start, scroll->position);
}

struct hint {
	const char *key;
	const char *meaning;
};

static int width_of_hint(const struct hint *hint)
{
	return (int)(strlen(hint->key) + strlen(hint->meaning) + strlen("   "));
}

/* The last one is shown even where there is no room for the others. */
static void draw_hints(struct canvas *canvas, const struct hint *hints, size_t count)
{
	const struct hint *last = hints + count - 1;

	for (const struct hint *hint = hints; hint <= last; hint++) {
		if (hint < last && width_of_hint(hint) + width_of_hint(last) > canvas_room(canvas))
			continue;
		canvas_print(canvas, STYLE_KEY, " %s", hint->key);
		canvas_print(canvas, STYLE_PLAIN, " %s ", hint->meaning);
	}
}

static void draw_keys(struct canvas *canvas, const struct view *view)
{
	static const struct hint for_page[] = { { "Up Down", "scroll" }, { "Esc", "back" } };
	bool can_go_back = view->trail.count || *view->searches[view->focus];
	const struct hint for_tables[] = {
		{ "Tab", view->focus == PANE_FUNCTIONS ? "containers" : "functions" },
		{ can_go_back ? "Esc" : "Enter", can_go_back ? "back" : "open" },
		{ "/", "find" },
		{ "s", view->sorts_by_total ? "self" : "total" },
		{ "w", view->choice.clock == CLOCK_CPU ? "wall" : "CPU" },
		{ "p", view->flow == PAUSED ? "go on" : "pause" },
		{ "f", "save" },
		{ "q", "quit" },
		{ "a", "longer" },
		{ "K", "kernel" },
		{ "m", "messages" },
		{ "?", "help" },
	};

	canvas_line(canvas, STYLE_PLAIN);
	if (view->is_typing) {
		canvas_text(canvas, STYLE_KEY, " Search: ");
		canvas_tail(canvas, STYLE_PLAIN, view->searches[view->focus]);
		canvas_field(canvas, STYLE_CURSOR, 1, "");
	} else if (view->notice) {
		canvas_print(canvas, STYLE_WARM, " %s", view->notice);
	} else if (view->page != PAGE_TABLES) {
		draw_hints(canvas, for_page, ARRAY_SIZE(for_page));
	} else {
		draw_hints(canvas, for_tables, ARRAY_SIZE(for_tables));
	}
}

struct canvas screen_draw(struct view *view, struct canvas_settings settings, size_t rows)
{
	bool has_keys = rows >= ROWS_FOR_KEYS || (rows > 1 && view->is_typing);
	size_t end = rows - has_keys;
	struct canvas canvas = { settings };

	if (view->page == PAGE_TABLES) {
		draw_summary(&canvas, view, rows);
		draw_tables(&canvas, view, end - canvas.lines.count, rows >= ROWS_FOR_BOTH_TABLES);
	} else {
		draw_page(&canvas, view, end);
	}
	canvas_finish(&canvas);
	canvas_remove(&canvas, end, SIZE_MAX);
	while (canvas.lines.count < end)
		canvas_line(&canvas, STYLE_PLAIN);
	if (has_keys)
		draw_keys(&canvas, view);
	canvas_finish(&canvas);
	return canvas;
}

struct canvas screen_draw_plain(const struct view *view, struct canvas_settings settings,
				size_t rows)
{
	struct canvas canvas = { settings };

	canvas.settings.has_styles = false;
	draw_summary(&canvas, view, SIZE_MAX);
	tables_draw_containers(&canvas, view,
			       (struct extent){ 0, MIN(view->containers.count - 1, rows) + 1 });
	tables_draw_functions(&canvas, view,
			      (struct extent){ 0, MIN(view->functions.rows.count, rows) });
	if (!view->functions.rows.count)
		explain_no_functions(&canvas, view);
	canvas_line(&canvas, STYLE_PLAIN);
	return canvas;
}
