/*
 * PCRE2 does the matching. Its backtracking matcher is quick on ordinary patterns, but takes
 * exponential time on some, such as (a+)+b, and its limit on steps is for each place where a match
 * may start. So a text gets up to three tries, the first two of which take linear time:
 *
 * 1. A few steps at each place. PCRE2 skips the places where no match can start.
 * 2. A few steps for each byte, all from one start, which .*? then moves along.
 * 3. The DFA matcher, which reads the text once but is slow with many states. It cannot follow a
 *    back-reference: such a pattern backtracks again, with more steps. All of a pattern's third
 *    tries share one allowance of CPU time.
 */
#include "base/pattern.h"

#include <errno.h>
#include <time.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/clock.h"
#include "base/pattern_syntax.h"
#include "base/text.h"

#define QUICK_STEPS_PER_BYTE 8
#define MAX_STEPS (10 * 1000 * 1000)
#define MAX_HEAP_KIB (16 * 1024)
#define MAX_DFA_STATES 1000
#define INTS_PER_DFA_STATE 6
#define ALLOWANCE_NS (2 * NS_PER_S)
#define ALLOWANCE_NS_PER_BYTE 1000

struct pattern {
	char *source;
	struct pcre_syntax syntax;
	pcre2_code *anywhere, *from_start;
	pcre2_match_data *data;
	pcre2_match_context *limits;
	char_vec mended;      /* the last text, as valid UTF-8 */
	int64_t allowance_ns; /* the CPU time that is left for third tries */
};

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_match_context_free(pattern->limits);
	pcre2_match_data_free(pattern->data);
	pcre2_code_free(pattern->anywhere);
	pcre2_code_free(pattern->from_start);
	vec_free(&pattern->syntax.text);
	vec_free(&pattern->mended);
	free(pattern->source);
	free(pattern);
}

DEFINE_CLEANUP(struct pattern *, pattern_free)

static pcre2_code *compile(const struct pcre_syntax *syntax, bool from_start)
{
	scoped(free_p) char *text = mem_format("%s(?:%.*s)", from_start ? "\\A.*?" : "",
					       (int)syntax->text.count, syntax->text.items ?: "");
	/* With no possessive repeats, each byte that is tried counts as a step. */
	uint32_t options = PCRE2_DOTALL | PCRE2_NO_AUTO_POSSESS;
	PCRE2_SIZE offset;
	int error;

	if (syntax->is_utf8)
		options |= PCRE2_UTF | PCRE2_UCP;
	return pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &error, &offset,
			     NULL);
}

int pattern_new(const char *source, struct pattern **ret, const char **problem)
{
	scoped(pattern_free_p) struct pattern *pattern = mem_zalloc(sizeof(*pattern));

	*problem = pcre_syntax_translate(source, &pattern->syntax);
	if (*problem)
		return -EINVAL;
	pattern->anywhere = compile(&pattern->syntax, false);
	pattern->from_start = compile(&pattern->syntax, true);
	pattern->data = pcre2_match_data_create(1, NULL);
	pattern->limits = pcre2_match_context_create(NULL);
	if (!pattern->anywhere || !pattern->from_start || !pattern->data || !pattern->limits) {
		*problem = "it is too large, or too deeply nested";
		return -EINVAL;
	}
	pcre2_set_heap_limit(pattern->limits, MAX_HEAP_KIB);
	pattern->source = mem_strdup(source);
	pattern->allowance_ns = ALLOWANCE_NS;
	*ret = take(pattern);
	return 0;
}

const char *pattern_source(const struct pattern *pattern)
{
	return pattern->source;
}

/* Copies the text, with U+FFFD for each byte that is not part of a character. */
static void mend(char_vec *mended, const char *text)
{
	mended->count = 0;
	while (*text) {
		int32_t code;
		size_t size = text_decode(text, &code);

		if (code < 0)
			vec_append(mended, TEXT_REPLACEMENT, strlen(TEXT_REPLACEMENT));
		else
			vec_append(mended, text, size);
		text += code < 0 ? 1 : size;
	}
	vec_push(mended, '\0');
}

static bool is_answer(int result)
{
	return result >= 0 || result == PCRE2_ERROR_NOMATCH;
}

static int backtrack(struct pattern *pattern, const pcre2_code *code, const char *text, size_t size,
		     uint64_t max_steps)
{
	pcre2_set_match_limit(pattern->limits, MIN(max_steps, MAX_STEPS));
	return pcre2_match(code, (PCRE2_SPTR)text, size, 0, PCRE2_NO_UTF_CHECK, pattern->data,
			   pattern->limits);
}

static int read_once(struct pattern *pattern, const char *text, size_t size)
{
	int workspace[MAX_DFA_STATES * INTS_PER_DFA_STATE];

	pcre2_set_match_limit(pattern->limits, MAX_STEPS);
	return pcre2_dfa_match(pattern->from_start, (PCRE2_SPTR)text, size, 0,
			       PCRE2_NO_UTF_CHECK | PCRE2_DFA_SHORTEST, pattern->data,
			       pattern->limits, workspace, ARRAY_SIZE(workspace));
}

static int try_slowly(struct pattern *pattern, const char *text, size_t size)
{
	uint64_t start_ns = clock_thread_cpu_ns();
	int result = pattern->syntax.has_back_reference
			     ? backtrack(pattern, pattern->from_start, text, size, MAX_STEPS)
			     : read_once(pattern, text, size);

	pattern->allowance_ns -= (int64_t)(clock_thread_cpu_ns() - start_ns);
	return result;
}

int pattern_match(struct pattern *pattern, const char *text)
{
	uint64_t steps_per_byte = QUICK_STEPS_PER_BYTE + 2 * pattern->syntax.nr_alternatives;
	size_t size;
	int result;

	if (pattern->syntax.is_utf8 && !text_is_utf8(text)) {
		mend(&pattern->mended, text);
		text = pattern->mended.items;
	}
	size = strlen(text);
	pattern->allowance_ns += (int64_t)size * ALLOWANCE_NS_PER_BYTE;
	result = backtrack(pattern, pattern->anywhere, text, size, steps_per_byte);
	if (!is_answer(result))
		result = backtrack(pattern, pattern->from_start, text, size,
				   (size + 1) * steps_per_byte);
	if (!is_answer(result) && pattern->allowance_ns > 0)
		result = try_slowly(pattern, text, size);
	return is_answer(result) ? result >= 0 : -E2BIG;
}
