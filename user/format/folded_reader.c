#include "format/folded_reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "format/lines.h"
#include "format/stack_reader.h"

#define MAX_FILE_BYTES (2ULL << 30)
#define MAX_DECIMALS 6
#define MAX_COUNT_BYTES 400
#define MAX_BAD_LINES_AT_START 1000

struct count {
	uint64_t value; /* multiplied by 10 to the power of decimals */
	unsigned int decimals;
};

struct reader {
	struct input *input;
	struct recording *recording;
	struct stack_reader stacks;
	uint64_t nr_good;
	uint64_t nr_with_two_counts;
	bool has_semicolon; /* in some good line */
	size_t least_depth;
};

static void reader_free(struct reader *r)
{
	stack_reader_free(&r->stacks);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Where the word that ends at `end` begins. */
static const char *last_word(const char *start, const char *end)
{
	while (end > start && !is_blank(end[-1]) && end[-1] != ';')
		end--;
	return end;
}

static const char *trim_end(const char *start, const char *end)
{
	while (end > start && is_blank(end[-1]))
		end--;
	return end;
}

/* Such as 2.5 or 1e3. Returns what is wrong with it, or NULL. */
static const char *parse_fraction(const char *word, size_t size, struct count *count)
{
	char text[MAX_COUNT_BYTES], *end;
	double value;

	snprintf(text, sizeof(text), "%.*s", (int)MIN(size, sizeof(text)), word);
	if (strchr(text, ',') && strspn(text, "0123456789.,") == size)
		return "its count has a comma, which can be read in two ways; write it as 1234.5";
	value = strtod(text, &end);
	if (!size || (size_t)(end - text) != size || strspn(text, "0123456789.eE+-") != size)
		return "it does not end in a space and a count";
	if (value < 0)
		return "its count is negative";
	if (value > (double)PROFILE_MAX_SAMPLES)
		return "its count is over the limit of 2^53";
	snprintf(text, sizeof(text), "%.*f", MAX_DECIMALS, value);
	*count = (struct count){ .decimals = MAX_DECIMALS };
	for (end = strchr(text, '\0'); count->decimals && end[-1] == '0'; end--)
		count->decimals--;
	for (const char *at = text; at < end; at++)
		if (is_digit(*at))
			count->value = count->value > PROFILE_MAX_SAMPLES
					       ? count->value
					       : count->value * 10 + (*at - '0');
	return value > 0 && !count->value ? "its count is below the limit of 0.000001" : NULL;
}

static const char *parse_count(const char *word, const char *end, struct count *count)
{
	const char *at = word;

	*count = (struct count){ 0 };
	for (; at < end && is_digit(*at) && count->value <= PROFILE_MAX_SAMPLES; at++)
		count->value = count->value * 10 + (*at - '0');
	return at == end && at > word && count->value <= PROFILE_MAX_SAMPLES
		       ? NULL
		       : parse_fraction(word, end - word, count);
}

static int skip_line(struct reader *r, const char *start, const char *end, const char *reason)
{
	lines_skip(r->input, start, end, reason);
	return !r->nr_good && r->input->nr_skipped_lines >= MAX_BAD_LINES_AT_START ? -ENODATA : 0;
}

/* A cgroup's path, or NAMESPACE/POD/CONTAINER; but not a source file, nor a function of Go. */
static bool names_a_cgroup(const char *frame)
{
	int length = 0;

	if (*frame == '/')
		return !strpbrk(frame, " (`") && !strstr(frame, "+0x") &&
		       (!strchr(frame, ':') || strstr(frame, ".slice"));
	sscanf(frame, "%*[a-z0-9-]/%*[a-z0-9.-]/%*[a-z0-9-]%n", &length);
	return length && !frame[length];
}

/* The agent's lines are sorted, so paths come before the names of containers. */
static void guess_groups(struct reader *r, const char *start, const char *end)
{
	scoped(free_p) char *first = mem_format(
		"%.*s", (int)((const char *)(memchr(start, ';', end - start) ?: end) - start),
		start);

	if (!r->recording->groups && names_a_cgroup(first))
		recording_set_groups(r->recording, &usual_groups);
	r->stacks.nr_groups = r->recording->groups ? r->recording->groups->count : 0;
}

/* Gives the profile and the count the same decimals. A count that is too large stays so. */
static void match_decimals(struct profile *profile, struct count *count)
{
	for (; count->decimals < profile->decimals; count->decimals++)
		count->value = MIN(count->value * 10, UINT64_MAX / 10);
	for (; profile->decimals < count->decimals; profile->decimals++) {
		if (profile->samples > PROFILE_MAX_SAMPLES / 10) {
			count->value = UINT64_MAX;
			return;
		}
		vec_for_each(node, &profile->nodes)
			node->samples *= 10;
		profile->samples *= 10;
	}
}

static int add_stack(struct reader *r, const char *start, const char *end, struct count count)
{
	struct profile *profile = r->recording->profile;
	uint32_t node;
	int err;

	if (!profile->samples)
		guess_groups(r, start, end);
	node = stack_reader_find(&r->stacks, PROFILE_ROOT, start, end - start);
	if (node == PROFILE_FULL && r->stacks.trail.count == STACK_READER_MAX_DEPTH)
		return log_failure(
			-E2BIG,
			"%s: line %" PRIu64
			" is deeper than the limit of %d frames; shorten it with: cut -d';' -f N-",
			r->input->name, r->input->line_number, STACK_READER_MAX_DEPTH);
	/* All of its frames were inlined, and are dropped. */
	if (node == PROFILE_ROOT ||
	    (node != PROFILE_FULL &&
	     profile_frame_kind(profile, profile_node_at(profile, node)->key.frame) == FRAME_GROUP))
		node = profile_child(profile, node,
				     profile_frame(profile, FRAME_NATIVE, FRAME_UNKNOWN));
	match_decimals(profile, &count);
	err = reader_check_room(profile, node, count.value, r->input->name);
	if (err)
		return err;
	profile_count(profile, node, count.value);
	r->least_depth = MIN(r->least_depth, r->stacks.trail.count);
	return 0;
}

static bool ends_in_count(const char *start, const char *end)
{
	const char *word = last_word(start, end);
	struct count count;

	return word > start && is_blank(word[-1]) && word < end && is_digit(*word) &&
	       !parse_count(word, end, &count);
}

/*
 * A process may be named #hash. Sorted lines have it before any `hash`, so a line that is behind #
 * has been commented out only if its first frame has been met without.
 */
static bool is_commented_out(const struct reader *r, const char *start, const char *end)
{
	const char *first_end = memchr(start, ';', end - start);
	scoped(free_p) char *first = mem_format("%.*s", (int)(first_end - start - 1), start + 1);

	return string_pool_find(&r->recording->profile->names, first) != UINT32_MAX;
}

static int read_line(void *context, char *line, char *end)
{
	struct reader *r = context;
	static const char unknown[] = FRAME_UNKNOWN;
	const char *start, *word, *stack_end, *problem;
	struct count count;

	for (start = line; start < end && is_blank(*start);)
		start++;
	if (start == end)
		return 0;
	if (*start == '#' && (!ends_in_count(start, end) || !memchr(start, ';', end - start) ||
			      (is_blank(start[1]) && !r->recording->facts_path)))
		return 0;
	if (*start == '#' && !r->recording->facts_path && is_commented_out(r, start, end))
		return skip_line(r, start, end, "it begins with #, which makes it a comment");
	word = last_word(start, end);
	problem = memchr(start, '\0', end - start)	? "it has a NUL byte"
		  : word == line || !is_blank(word[-1]) ? "it does not end in a space and a count"
							: parse_count(word, end, &count);
	if (problem)
		return skip_line(r, start, end, problem);

	stack_end = trim_end(start, word);
	r->nr_good++;
	r->has_semicolon = r->has_semicolon || memchr(start, ';', end - start);
	r->nr_with_two_counts += ends_in_count(start, stack_end);
	/* As for flamegraph.pl, "a; 1" ends in a, but "a;  1" in a frame with a blank name. */
	if (stack_end > start && stack_end[-1] == ';' && stack_end + 1 == word)
		stack_end--;
	if (!count.value)
		return 0;
	/* py-spy, for one, writes a space and a count for samples that had no stack. */
	return stack_end == start ? add_stack(r, unknown, unknown + strlen(unknown), count)
				  : add_stack(r, start, stack_end, count);
}

int folded_read(struct input *input, const struct reader_options *options,
		struct recording *recording)
{
	scoped(reader_free) struct reader r = { input, recording, .least_depth = SIZE_MAX };
	int err;

	stack_reader_init(&r.stacks, recording->profile);
	r.stacks.drops_inlined = options->drops_inlined;
	err = lines_visit(input, MAX_FILE_BYTES, read_line, &r);
	/* In any text, a few lines may happen to end in a number. */
	if (input->nr_skipped_lines > r.nr_good && !r.has_semicolon && (!err || err == -ENODATA))
		return log_failure(
			-EBADMSG,
			"%s is neither pprof nor folded stacks, whose lines are such as 'main;work 42'",
			input->name);
	if (err)
		return err;
	lines_count_skipped(input);
	if (r.nr_good > 1 && r.nr_with_two_counts == r.nr_good)
		return log_failure(
			-EBADMSG,
			"%s has two counts on every line, as a difference does; give its two profiles to agent diff",
			input->name);
	reader_settle_groups(recording, r.least_depth);
	return 0;
}
