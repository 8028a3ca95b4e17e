#include "format/lines.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"

#define MAX_WARNINGS 20
#define QUOTED_BYTES 60
#define BOM "\xef\xbb\xbf"

static int visit_line(struct input *input, char *line, char *end, line_visitor *visit,
		      void *context)
{
	input->line_number++;
	/* Files that were joined have one each. */
	if ((size_t)(end - line) >= strlen(BOM) && memcmp(line, BOM, strlen(BOM)) == 0)
		line += strlen(BOM);
	while (end > line && (end[-1] == ' ' || end[-1] == '\t' || end[-1] == '\r'))
		end--;
	return visit(context, line, end);
}

int lines_visit(struct input *input, uint64_t max_bytes, line_visitor *visit, void *context)
{
	char_vec *data = &input->data;
	char separator =
		!memchr(data->items, '\n', data->count) && memchr(data->items, '\r', data->count)
			? '\r'
			: '\n';
	int err;

	while (!(err = input_check_size(input, max_bytes))) {
		char *at, *end, *end_of_line;

		if (input->has_ended)
			vec_push(data, separator);
		at = data->items;
		end = at + data->count;
		for (; !err && (end_of_line = memchr(at, separator, end - at));
		     at = end_of_line + 1)
			err = visit_line(input, at, end_of_line, visit, context);
		if (err || input->has_ended)
			return err;
		data->count = end - at;
		if (data->count > LINES_MAX_BYTES)
			return log_failure(
				-E2BIG,
				"%s: line %" PRIu64
				" is longer than the limit of %d MiB; check that it is folded stacks",
				input->name, input->line_number + 1, LINES_MAX_BYTES >> 20);
		memmove(data->items, at, data->count);
		err = input_read_more(input);
		if (err)
			break;
	}
	return err;
}

void lines_skip(struct input *input, const char *start, const char *end, const char *reason)
{
	bool is_long = end - start > QUOTED_BYTES;

	if (++input->nr_skipped_lines <= MAX_WARNINGS)
		log_warning("%s: line %" PRIu64 " is skipped, as %s: '%s%.*s'", input->name,
			    input->line_number, reason, is_long ? "..." : "",
			    (int)(is_long ? QUOTED_BYTES : end - start),
			    is_long ? end - QUOTED_BYTES : start);
}

void lines_count_skipped(const struct input *input)
{
	if (input->nr_skipped_lines > MAX_WARNINGS)
		log_warning("%s: %" PRIu64 " lines are skipped in all", input->name,
			    input->nr_skipped_lines);
}
