#include "format/printed/perf_line.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/printed/stack.h"

#define DIGITS "0123456789"
#define BLANKS " \t"
#define MAX_COMM_BYTES 15
#define MAX_SECONDS 1000000000ULL
/* What perf pads these numbers to */
#define ADDRESS_WIDTH 16
#define PERIOD_WIDTH 10

struct word {
	char *gap; /* the blanks before it */
	char *start;
	char *end;
};

static struct word word_after(const char *at)
{
	char *start = (char *)at + strspn(at, BLANKS);

	return (struct word){ (char *)at, start, start + strcspn(start, BLANKS) };
}

#define for_each_word(word, text) \
	for (struct word word = word_after(text); *word.start; word = word_after(word.end))

static struct word last_word(char *text)
{
	struct word last = { text, text, text };

	for_each_word(word, text) last = word;
	return last;
}

static bool is_made_of(struct word word, const char *characters)
{
	return word.start < word.end && word.start + strspn(word.start, characters) >= word.end;
}

static bool is_time(struct word word)
{
	const char *point = word.start + strspn(word.start, DIGITS);

	return point > word.start && *point == '.' && word.end[-1] == ':' && point + 2 < word.end &&
	       point + 1 + strspn(point + 1, DIGITS) == word.end - 1;
}

static uint64_t parse_time(const char *text)
{
	char *point;
	uint64_t time_ns = MIN(strtoull(text, &point, 10), MAX_SECONDS * 10) * NS_PER_S;

	for (uint64_t unit_ns = NS_PER_S / 10; unit_ns && *++point != ':'; unit_ns /= 10)
		time_ns += (*point - '0') * unit_ns;
	return time_ns;
}

static bool is_padded_address(struct word word)
{
	return word.end - word.gap > ADDRESS_WIDTH && word.end - word.start <= ADDRESS_WIDTH &&
	       is_made_of(word, DIGITS "abcdef");
}

static bool is_numeric(struct word word)
{
	return is_made_of(word, DIGITS "-/[]");
}

/*
 * The time, or else the event. A command such as "postgres: writer" ends a word with a colon too,
 * but within its 15 bytes, with no number before it, and with more of its name after it.
 */
static struct word find_anchor(const char *line)
{
	const char *first = line + strspn(line, BLANKS);
	struct word event = { 0 }, before = { 0 };

	for_each_word(word, line)
	{
		struct word next = word_after(word.end);

		if (is_time(word))
			return word;
		if (word.start > first && is_padded_address(word))
			break;
		if (!event.start && word.end[-1] == ':' && word.end - word.start > 1 &&
		    (word.end - first > MAX_COMM_BYTES || is_numeric(before) || !*next.start ||
		     is_padded_address(next)))
			event = word;
		before = word;
	}
	return event;
}

bool perf_line_is_sure(const char *line)
{
	return find_anchor(line).start;
}

/* With -F +addr, the address of the data comes first. */
static struct word find_address(const char *text)
{
	struct word found = { 0 }, first = word_after(text);

	for_each_word(word, text) if (is_padded_address(word)) found = word;
	return !found.start && is_made_of(first, DIGITS "abcdef") && text_ends_with(text, ")")
		       ? first
		       : found;
}

bool perf_line_has_frame(const char *line)
{
	return find_address(line).start;
}

/* Takes the fields off the end of `text`, whose rest is the command. */
static void parse_task(char *text, struct perf_line *line)
{
	struct word word = last_word(text);
	char *slash;

	if (is_made_of(word, "KUHGgMESp") && word.gap > text) {
		char blank = *word.gap;

		*word.gap = '\0';
		if (!is_numeric(last_word(text)))
			*word.gap = blank;
		word = last_word(text);
	}
	if (*word.start == '[' && is_numeric(word)) {
		*word.gap = '\0';
		word = last_word(text);
	}
	*word.end = '\0';
	line->comm = text + strspn(text, BLANKS);
	/* A thread's number is padded to five places or more, and that of "worker 2" is not. */
	if (!is_made_of(word, DIGITS "-/") || (word.gap > text && word.end - word.gap <= 3))
		return;
	slash = strchr(word.start, '/');
	line->pid = slash ? word.start : "";
	line->tid = slash ? slash + 1 : word.start;
	if (slash)
		*slash = '\0';
	if (word.gap == text)
		line->comm = "";
	else
		*word.gap = '\0';
}

/* Where there is no time between them, a period is told from a thread's number by its width. */
static uint64_t cut_period(char *text)
{
	struct word word = last_word(text);
	uint64_t period = strtoull(word.start, NULL, 10);

	if (!is_made_of(word, DIGITS) || word.end - word.gap < PERIOD_WIDTH)
		return 0;
	*word.gap = '\0';
	return period;
}

static void parse_frame(char *text, struct perf_line *line)
{
	struct word address = find_address(text);

	if (!address.start)
		return;
	line->frame = printed_address(address.start, &line->address);
	if (address.gap < address.start)
		*address.gap = '\0';
}

/* Returns what follows the event. */
static char *parse_event(char *text, struct perf_line *line)
{
	struct word word = word_after(text);

	if (is_made_of(word, DIGITS) && !is_padded_address(word)) {
		line->period = strtoull(word.start, NULL, 10);
		word = word_after(word.end);
	}
	if (!*word.start || word.end[-1] != ':' || text_after(word.start, "PERF_RECORD_"))
		return word.gap;
	word.end[-1] = '\0';
	line->event = word.start;
	return word.end;
}

struct perf_line perf_line_parse(char *text)
{
	struct perf_line line = { "", "", "", "", "" };
	struct word anchor = find_anchor(text);
	char *rest = text;

	if (anchor.start) {
		line.has_time = is_time(anchor);
		line.time_ns = line.has_time ? parse_time(anchor.start) : 0;
		rest = parse_event(line.has_time ? anchor.end : anchor.start, &line);
		line.details = rest + strspn(rest, BLANKS);
	}
	parse_frame(rest, &line);
	if (anchor.start && anchor.gap == text)
		return line;
	if (anchor.start)
		*anchor.gap = '\0';
	if (!line.has_time)
		line.period = cut_period(text);
	parse_task(text, &line);
	return line;
}
