#include "cli/print/source_listing.h"

#include "base/text.h"

#define CONTEXT_LINES 4
#define TAB_COLUMNS 8
#define MAX_SHOWN_BYTES 240

struct printer {
	const struct source_file *source;
	struct output *output;
	double all;
};

/* A source's bytes must not reach the terminal as they are. */
static void print_code(const struct printer *p, const char *raw)
{
	char spaced[2 * MAX_SHOWN_BYTES], text[MAX_SHOWN_BYTES];
	size_t length = 0;

	for (; *raw && length + TAB_COLUMNS < sizeof(spaced); raw++) {
		do
			spaced[length++] = (char)(*raw == '\t' ? ' ' : *raw);
		while (*raw == '\t' && length % TAB_COLUMNS);
	}
	spaced[length] = '\0';
	text_clean(text, sizeof(text), spaced);
	output_print(p->output, "%s%s\n", length ? "  " : "", text);
}

static void print_share(const struct printer *p, uint64_t samples)
{
	if (samples)
		output_print(p->output, "%6.2f%% ", 100 * (double)samples / p->all);
	else
		output_print(p->output, "%8s", "");
}

static void print_line(const struct printer *p, struct line_weight weight)
{
	print_share(p, weight.self);
	print_share(p, weight.total);
	if (weight.line)
		output_print(p->output, "%6u", weight.line);
	else
		output_print(p->output, "%6s", "?");
	print_code(p, source_file_line(p->source, weight.line) ?: "");
}

static void print_context(const struct printer *p, uint64_t first, uint64_t end)
{
	for (uint64_t line = first; line < MIN(end, p->source->line_starts.count + 1); line++)
		print_line(p, (struct line_weight){ line });
}

/* Between two lines that have samples. `previous` is 0 before the first. */
static void print_gap(const struct printer *p, uint64_t previous, uint64_t next)
{
	if (next - previous <= (previous ? 2 * CONTEXT_LINES + 2 : CONTEXT_LINES)) {
		print_context(p, previous + 1, next);
		return;
	}
	if (previous) {
		print_context(p, previous + 1, previous + 1 + CONTEXT_LINES);
		if (p->source->path)
			output_print(p->output, "%22s\n", "...");
	}
	print_context(p, next - CONTEXT_LINES, next);
}

void source_listing_write(const struct profile *profile, const struct listing *listing,
			  const struct source_file *source, struct output *output)
{
	struct printer p = { source, output, (double)profile->samples };
	char path[PROFILE_MAX_NAME_BYTES];
	uint64_t previous = 0;

	text_clean(path, sizeof(path), source->path ?: listing->source_path);
	output_print(output, "\n%s, in %s: %.2f%% self, %.2f%% total\n%7s %7s %6s\n", listing->name,
		     path, 100 * (double)listing->self / p.all,
		     100 * (double)listing->total / p.all, "Self%", "Total%", "Line");
	vec_for_each(weight, &listing->lines) {
		if (weight->line)
			print_gap(&p, previous, weight->line);
		print_line(&p, *weight);
		previous = weight->line;
	}
	print_context(&p, previous + 1, previous + 1 + CONTEXT_LINES / 2);
}
