#include "format/printed/tracer_stacks.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "format/lines.h"
#include "format/printed/stack.h"
#include "format/printed/tallies.h"

#define MAX_FILE_BYTES (2ULL << 30)
#define MAX_KEYS 16
#define BLANKS " \t"
#define DIGITS "0123456789"
#define DTRACE_KEY_INDENT 2

struct reader {
	struct input *input;
	struct recording *recording;
	struct tallies tallies;
	bool has_processes;  /* bcc's lines for them */
	size_t nr_uncounted; /* stacks that broke off */
	bool is_dtrace;
	bool skips_probe; /* the line below DTrace's heading */

	/* The entry that is being read. */
	int tally; /* negative outside bpftrace's brackets */
	struct printed_stack stack;
	size_t second_stack; /* the frame at which it begins; or 0 */
	VEC(char *) keys;
	char *process;
};

static void forget_entry(struct reader *r)
{
	vec_for_each(key, &r->keys)
		free(*key);
	free(take(r->process));
	printed_stack_clear(&r->stack);
	r->keys.count = r->second_stack = 0;
}

static void reader_free(struct reader *r)
{
	forget_entry(r);
	vec_free(&r->keys);
	printed_stack_free(&r->stack);
	tallies_free(&r->tallies);
}

/* The functions with which Linux's stacks begin. The tracers do not mark its frames. */
static bool is_kernel_entry(const char *name)
{
	static const char *const prefixes[] = {
		"entry_SYSCALL_",
		"entry_SYSENTER_",
		"entry_INT80_",
		"system_call_fastpath",
		"asm_exc_",
		"asm_sysvec_",
		"asm_common_interrupt",
		"asm_int80_",
		"ret_from_fork",
		"ret_from_intr",
		"apic_timer_interrupt",
		"secondary_startup_64",
		"common_startup_64",
		"x86_64_start_kernel",
		"start_secondary",
		"el0t_",
		"el0_sync",
		"el0_irq",
		"__secondary_switched",
		"__primary_switched",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_after(name, prefixes[i]))
			return true;
	return false;
}

/* One past the outermost of the frames from `first` to `end` that is known to be the kernel's. */
static size_t end_of_kernel(const struct printed_stack *stack, size_t first, size_t end)
{
	while (end > first && stack->frames.items[end - 1].kind != FRAME_KERNEL &&
	       !is_kernel_entry(printed_name(stack, &stack->frames.items[end - 1])))
		end--;
	return end;
}

static void reverse(struct printed_frame *frames, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		struct printed_frame frame = frames[i];

		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = frame;
	}
}

/* A key may have the user stack before the kernel's, or after it. */
static void settle_kernel(struct printed_stack *stack, size_t second)
{
	struct printed_frame *frames = stack->frames.items;
	size_t count = stack->frames.count, end = end_of_kernel(stack, 0, count);

	if (second && end > second && !end_of_kernel(stack, 0, second)) {
		reverse(frames, count);
		reverse(frames, count - second);
		reverse(frames + count - second, second);
		end = count - second;
	} else if (end) {
		end = MAX(end, second);
	}
	while (end--)
		frames[end].kind = FRAME_KERNEL;
}

static int end_entry(struct reader *r, uint64_t count)
{
	struct profile *profile = r->tallies.list.items[r->tally].profile;
	uint32_t node = PROFILE_ROOT;
	int err;

	settle_kernel(&r->stack, r->second_stack);
	if (!profile->samples && count)
		r->has_processes = r->process;
	if (r->has_processes && count)
		node = profile_child(
			profile, node,
			profile_frame(profile, FRAME_GROUP, r->process ?: FRAME_UNKNOWN));
	for (size_t i = 0; i < r->keys.count && count; i++)
		node = profile_child(profile, node,
				     profile_frame(profile, FRAME_NATIVE, r->keys.items[i]));
	if (count)
		node = printed_stack_node(&r->stack, profile, node, false);
	err = reader_check_room(profile, node, count, r->input->name);
	if (!err)
		profile_count(profile, node, count);
	forget_entry(r);
	return err;
}

static void add_key(struct reader *r, const char *start, const char *end)
{
	start += MIN(strspn(start, BLANKS), (size_t)(end - start));
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	if (start < end && r->keys.count < MAX_KEYS)
		vec_push(&r->keys,
			 mem_format("%.*s", (int)MIN(end - start, PROFILE_MAX_NAME_BYTES), start));
}

/* Some versions of bcc print Python's b'name'. */
static char *unquote(char *text)
{
	char *closing = strrchr(text, '\'');

	if (!text_after(text, "b'") || closing == text + 1)
		return text;
	memmove(closing, closing + 1, strlen(closing));
	return text + 2;
}

/* The libbpf form of offcputime -v begins each frame as in "#12 0x4010". */
static char *skip_frame_number(char *text)
{
	int length = 0;

	sscanf(text, "#%*[0-9] %n", &length);
	return text_after(text + length, "0x") ? text + length : text;
}

/* A function may be called `add` or `face`, so an address must have 0x or fill a wide column. */
static void add_frame(struct reader *r, char *text, bool may_be_short)
{
	uint64_t address = 0;
	char *rest = printed_address(text, &address);
	bool is_address =
		rest && (text_after(text, "0x") || (*rest && (may_be_short || rest - text > 8)));

	printed_stack_add(&r->stack, is_address ? address : 0, unquote(is_address ? rest : text));
}

static void end_stack(struct reader *r)
{
	r->second_stack = r->second_stack ?: r->stack.frames.count;
}

/* What stands between a map's brackets, or between its stacks. */
static void add_bpftrace_keys(struct reader *r, const char *start, const char *end)
{
	while (start < end) {
		const char *comma = memchr(start, ',', end - start) ?: end;

		add_key(r, start, comma);
		start = comma + 1;
	}
}

static int read_bpftrace_keys(struct reader *r, char *text, char *end)
{
	char *closing = memrchr(text, ']', end - text);
	struct printed_tally *tally = &r->tallies.list.items[r->tally];
	uint64_t count = 0;
	int err;

	if (closing && closing[1] != ':')
		closing = NULL;
	end_stack(r);
	add_bpftrace_keys(r, text, closing ?: end);
	if (!closing)
		return 0;
	if (quantity_parse_count(closing + 2 + strspn(closing + 2, BLANKS), &count)) {
		if (r->stack.frames.count)
			lines_skip(r->input, text, end, "its value is no count or sum");
	} else if (r->stack.frames.count) {
		tally->is_hidden = false;
	}
	err = end_entry(r, count);
	r->tally = -1;
	return err;
}

static int read_bpftrace_line(void *context, char *text, char *end)
{
	struct reader *r = context;
	size_t nr_known = r->tallies.list.count;
	char *opening;

	*end = '\0';
	opening = *text == '@' ? strchr(text, '[') : NULL;
	if (opening && !memchr(text, ' ', opening - text)) {
		r->nr_uncounted += r->stack.frames.count > 0;
		forget_entry(r);
		*opening = '\0';
		r->tally = tallies_find(&r->tallies, text);
		if (r->tally < 0)
			return r->tally;
		r->tallies.list.items[r->tally].is_hidden |= (size_t)r->tally == nr_known;
		return read_bpftrace_keys(r, opening + 1, end);
	}
	if (r->tally < 0 || !*text)
		return 0;
	if (*text == ',' || *text == ']')
		return read_bpftrace_keys(r, text, end);
	add_frame(r, text + strspn(text, BLANKS), text_ends_with(text, ")"));
	return 0;
}

static int finish(struct reader *r, int index, const char *value)
{
	group_vec process = { &(enum group){ GROUP_PROCESS }, 1 };
	int err = tallies_hand_over(&r->tallies, index, value, r->recording);

	r->nr_uncounted += r->stack.frames.count > 0;
	if (r->nr_uncounted)
		log_warning("%s is cut short: stacks with no count are left out (%zu)",
			    r->input->name, r->nr_uncounted);
	lines_count_skipped(r->input);
	if (!err && r->has_processes)
		recording_set_groups(r->recording, &process);
	return err;
}

int tracer_read_bpftrace(struct input *input, const struct reader_options *options,
			 struct recording *recording)
{
	scoped(reader_free) struct reader r = {
		input, recording, { input->name, options->keeps }, .tally = -1
	};
	int index = -1, err = lines_visit(input, MAX_FILE_BYTES, read_bpftrace_line, &r);
	const char *value = options->value;

	if (err)
		return err;
	for (int i = (int)r.tallies.list.count; i--;) {
		const struct printed_tally *map = &r.tallies.list.items[i];

		if (!map->is_hidden && (!value || strcmp(map->name + (*value != '@'), value) == 0))
			index = i;
	}
	if (index < 0 && !value)
		return log_failure(
			-EBADMSG,
			"%s has no map of bpftrace's that counts stacks; make one with @[kstack, ustack] = count()",
			input->name);
	return finish(&r, index, value);
}

/* bcc's tools say what they count. */
static void read_heading(struct reader *r, const char *text)
{
	struct sample_type *type = &r->recording->accounting.type;
	const char *rate = strstr(text, "Sampling at ");
	char *unit = NULL;
	uint64_t hz = rate ? strtoull(rate + strlen("Sampling at "), &unit, 10) : 0;

	if (hz && hz <= NS_PER_S && text_after(unit, " Hertz"))
		*type = (struct sample_type){ "cpu-clock", UNIT_CPU_NS, NS_PER_S / hz, (double)hz };
	if (strstr(text, "Tracing off-CPU time (us)"))
		*type = (struct sample_type){ EVENT_OFF_CPU, .amount_of = EVENT_OFF_CPU,
					      .amount_unit = "microseconds" };
	r->skips_probe = text_after(text, "CPU ") && strstr(text, "FUNCTION:NAME");
	r->is_dtrace |= r->skips_probe;
	/* stackcount indents its frames as DTrace does its keys. */
	r->is_dtrace &= !strstr(text, " functions for \"");
}

/* "-    NAME (PID)" from profile and offcputime, or "NAME [PID]" from stackcount. */
static bool read_process(struct reader *r, char *text, char *end)
{
	bool has_dash = text[0] == '-' && strchr(BLANKS, text[1]);
	char *number = strrchr(text, has_dash ? '(' : '[');

	if (!number || number == text || number[-1] != ' ' || number + 2 >= end ||
	    number + 1 + strspn(number + 1, DIGITS "-") != end - 1)
		return false;
	number[-1] = '\0';
	text += has_dash;
	free(r->process);
	r->process = mem_strdup(unquote(text + strspn(text, BLANKS)));
	return true;
}

/* DTrace puts the count of an empty stack beside its key. Returns where that key ends, or NULL. */
static char *find_count(char *text, char *end, uint64_t *ret)
{
	char *digits = end;

	while (digits > text && strchr(DIGITS, digits[-1]))
		digits--;
	if (digits > text && (digits - text < 3 || digits[-1] != ' ' || digits[-2] != ' '))
		return NULL;
	return quantity_parse_count(digits, ret) ? NULL : digits;
}

static int read_indented_line(void *context, char *line, char *end)
{
	struct reader *r = context;
	char *text, *key_end;
	uint64_t count;

	*end = '\0';
	line += text_after(line, "^C") ? 2 : 0;
	text = line + strspn(line, BLANKS);
	if (!*text) {
		/* Only DTrace parts the stacks of one key with an empty line. */
		if (r->is_dtrace)
			end_stack(r);
		return 0;
	}
	/* With -d, bcc prints this below the kernel's frames. */
	if (strcmp(text, "--") == 0) {
		vec_for_each(frame, &r->stack.frames)
			frame->kind = FRAME_KERNEL;
		return 0;
	}
	if (text == line) {
		read_heading(r, text);
		return 0;
	}
	if (r->skips_probe && strchr(text, ':')) {
		r->skips_probe = false;
		return 0;
	}
	r->skips_probe = false;
	if (text_after(text, "waker: "))
		return log_failure(
			-EBADMSG, "%s has wakers' stacks; run that tool with -f, for folded stacks",
			r->input->name);
	key_end = find_count(text, end, &count);
	if (key_end) {
		add_key(r, text, key_end);
		return end_entry(r, count);
	}
	if (read_process(r, text, end))
		return 0;
	if (r->is_dtrace && text - line == DTRACE_KEY_INDENT && !strchr(text, '`'))
		add_key(r, text, end);
	else
		add_frame(r, skip_frame_number(text), false);
	return 0;
}

int tracer_read_indented(struct input *input, const struct reader_options *options,
			 struct recording *recording)
{
	scoped(reader_free) struct reader r = { input, recording, { input->name, options->keeps } };

	r.tally = tallies_find(&r.tallies, "");
	r.is_dtrace = memchr(input->data.items, '`', input->data.count);
	return lines_visit(input, MAX_FILE_BYTES, read_indented_line, &r)
		       ?: finish(&r, options->value ? -1 : r.tally, options->value);
}
