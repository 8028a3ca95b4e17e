#include "top/pages.h"

#include <inttypes.h>

#define KEY_WIDTH 14

static const char *const help[][2] = {
	{ "Up Down", "move; also j k, PgUp PgDn, Home End, g G" },
	{ "Tab", "go to the other table; in the upper one, moving chooses" },
	{ "Enter Right", "open a function's callers and callees, or a container's processes" },
	{ "Esc Left", "go back, end a search, or show all containers again" },
	{ "/", "search the table, by a part of a name or library" },
	{ "s", "sort by self or by total" },
	{ "w", "CPU time, or wall time: every thread, and what it waits for" },
	{ "i", "in wall time, hide the threads that never ran" },
	{ "K", "hide the kernel, and give its time to its callers" },
	{ "a", "add up the last 1, 10 or 60 intervals" },
	{ "p Space", "pause; the other keys then work on what is shown" },
	{ "f", "save what is shown as a flame graph, in this directory" },
	{ "m", "messages, and why samples are lost, incomplete or unnamed" },
	{ "o", "the output of the command, if there is one" },
	{ "? h F1", "this help" },
	{ "q Ctrl-C", "quit; Ctrl-Z suspends, and Ctrl-L paints anew" },
	{ "", "" },
	{ "SELF, TOTAL", "a function's share of the samples, without and with its callees" },
	{ "CPU, THREADS", "the same for the column with the *; 100% is one CPU" },
	{ "THROTTLED", "the share of periods in which a container ran into its LIMIT" },
};

static void draw_help(struct canvas *canvas)
{
	for (size_t i = 0; i < ARRAY_SIZE(help); i++) {
		canvas_line(canvas, STYLE_PLAIN);
		canvas_skip(canvas, 1);
		canvas_field(canvas, STYLE_KEY, KEY_WIDTH, help[i][0]);
		canvas_wrap(canvas, STYLE_PLAIN, help[i][1]);
	}
}

/* Takes the text. */
static void draw_paragraph(struct canvas *canvas, enum style style, char *text)
{
	canvas_line(canvas, STYLE_PLAIN);
	canvas_wrap(canvas, style, text);
	free(text);
}

static void draw_transcript(struct canvas *canvas, const struct transcript *transcript)
{
	size_t offset = 0;

	for (char *line; (line = transcript_next_line(transcript, &offset));) {
		for (char *at = line; (at = strpbrk(at, "\t\r"));)
			*at = ' ';
		draw_paragraph(canvas, STYLE_PLAIN, line);
	}
}

static void draw_reasons(struct canvas *canvas, const char *what, const reason_count_vec *counts)
{
	vec_for_each(count, counts)
		if (count->samples)
			draw_paragraph(canvas, STYLE_PLAIN,
				       mem_format("  %" PRIu64 " %s: %s", count->samples, what,
						  count->reason));
}

static void draw_costly_files(struct canvas *canvas, const struct accounting *newest)
{
	if (newest->files.count)
		draw_paragraph(canvas, STYLE_STRONG,
			       mem_strdup("Files that cost names or frames in the last interval"));
	vec_for_each(file, &newest->files) {
		if (file->unnamed)
			draw_paragraph(canvas, STYLE_PLAIN,
				       mem_format("  %s: %" PRIu64 " with unnamed code: %s",
						  file->path, file->unnamed, file->name_remedy));
		if (file->incomplete)
			draw_paragraph(canvas, STYLE_PLAIN,
				       mem_format("  %s: %" PRIu64 " incomplete: %s", file->path,
						  file->incomplete, file->stack_remedy));
	}
}

static void draw_messages(struct canvas *canvas, const struct view *view)
{
	const struct accounting *all = &view->since_start;

	draw_paragraph(canvas, STYLE_STRONG,
		       mem_format("Since the start: %" PRIu64 " samples, %" PRIu64
				  " incomplete, %" PRIu64 " lost",
				  all->samples, accounting_sum(&all->incomplete),
				  accounting_sum(&all->lost)));
	draw_reasons(canvas, "incomplete", &all->incomplete);
	draw_reasons(canvas, "lost", &all->lost);
	if (recent_covered(&view->recent, &view->choice))
		draw_costly_files(
			canvas,
			&view->recent.intervals.items->recordings[view->choice.clock].accounting);
	draw_paragraph(canvas, STYLE_STRONG,
		       mem_strdup(view->messages->length ? "Messages" : "No messages"));
	draw_transcript(canvas, view->messages);
}

void pages_draw(struct canvas *canvas, const struct view *view)
{
	if (view->page == PAGE_HELP)
		draw_help(canvas);
	else if (view->page == PAGE_MESSAGES)
		draw_messages(canvas, view);
	else
		draw_transcript(canvas, view->output);
}
