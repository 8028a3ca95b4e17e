#include "format/printed/stack.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/frame_guess.h"
#include "symbols/demangle.h"

#define HEX_DIGITS "0123456789abcdef"
#define FIRST_KERNEL_ADDRESS 0xff00000000000000
#define FIRST_CONTEXT_MARK ((uint64_t)-4095) /* PERF_CONTEXT_MAX; an old perf prints those */
#define INLINED "inlined"

void printed_stack_clear(struct printed_stack *stack)
{
	stack->frames.count = stack->text.count = 0;
	stack->is_too_deep = false;
}

void printed_stack_free(struct printed_stack *stack)
{
	vec_free(&stack->frames);
	vec_free(&stack->text);
}

char *printed_address(const char *text, uint64_t *ret)
{
	const char *digits = text_after(text, "0x") ?: text;
	size_t count = strspn(digits, HEX_DIGITS);

	if (!count || count > 16 ||
	    (digits[count] && digits[count] != ' ' && digits[count] != '\t'))
		return NULL;
	*ret = strtoull(digits, NULL, 16);
	return (char *)digits + count + strspn(digits + count, " \t");
}

/* The bracket that the one at `closing` belongs to, or NULL. */
static char *find_opening(const char *text, char *closing)
{
	size_t depth = 0;

	for (size_t i = closing - text + 1; i--;) {
		char *at = (char *)text + i;

		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at;
	}
	return NULL;
}

/* Where a +0x1f or +31 that reaches to `end` begins, or NULL. */
static char *find_offset(char *text, char *end)
{
	char *plus = memrchr(text, '+', end - text);
	const char *hex, *digits;

	if (!plus || plus == text)
		return NULL;
	hex = text_after(plus, "+0x");
	digits = hex ?: plus + 1;
	return digits < end && digits + strspn(digits, hex ? HEX_DIGITS : "0123456789") == end
		       ? plus
		       : NULL;
}

/* A JIT's name may end in brackets too, such as "total (cart.js:3)". */
static char *cut_file(char *text)
{
	char *end = strchr(text, '\0');
	char *opening = end > text && end[-1] == ')' ? find_opening(text, end - 1) : NULL, *file;

	if (!opening || (opening > text && opening[-1] != ' '))
		return NULL;
	file = opening + 1;
	if (opening > text && !strchr("/[.", *file) && !text_after(file, INLINED ")") &&
	    !text_after(file, "bpf_") && !find_offset(text, opening - 1))
		return NULL;
	opening[opening > text ? -1 : 0] = end[-1] = '\0';
	/* From -F +dsoff */
	*(find_offset(file, end - 1) ?: end - 1) = '\0';
	return file;
}

/* bcc's form. A name may end in square brackets too, such as "f [clone .cold]". */
static char *cut_bcc_file(char *text)
{
	char *closing = text_ends_with(text, "]") ? strrchr(text, ']') : NULL;
	char *gap = closing;

	while (gap && gap > text && !text_after(gap, " ["))
		gap--;
	if (!gap || (!find_offset(text, gap) && text_after(text, FRAME_UNKNOWN) != gap))
		return NULL;
	*gap = *closing = '\0';
	return gap + 2;
}

/* Functions are named without their parameters, as in a capture. */
static void cut_parameters(char *name)
{
	char *closing = strrchr(name, ')');
	bool is_last = closing && (!closing[1] || strcmp(closing + 1, " const") == 0);
	char *opening = is_last ? find_opening(name, closing) : NULL;

	if (!opening || opening == name || opening[-1] == ' ' || opening[-1] == '.')
		return;
	*opening = '\0';
	if (text_ends_with(name, "operator") && closing == opening + 1)
		*opening = '(';
}

static bool is_kernels(const char *file)
{
	static const char *const modules[] = { "unix", "genunix", "kernel", "mach_kernel" };
	const char *name = text_base_name(file);

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		if (strcmp(file, modules[i]) == 0)
			return true;
	return text_after(file, "[kernel.") || text_after(file, "[guest.") ||
	       text_after(name, "vmlinux") || text_ends_with(name, ".ko") || strstr(name, ".ko.");
}

static bool is_generated(const char *file)
{
	const char *name = text_base_name(file);

	return (text_after(name, "perf-") && text_ends_with(name, ".map")) ||
	       text_after(name, "jitted-") || text_after(name, "[JIT]");
}

static uint32_t add_text(struct printed_stack *stack, const char *text)
{
	uint32_t at = stack->text.count;

	/* A little past the longest name, so that the profile sees that it is too long. */
	vec_append(&stack->text, text, strnlen(text, PROFILE_MAX_NAME_BYTES + 7));
	vec_push(&stack->text, '\0');
	return at;
}

static void add_frame(struct printed_stack *stack, struct printed_frame frame, const char *name)
{
	if (stack->frames.count == STACK_READER_MAX_DEPTH / 2) {
		stack->is_too_deep = true;
		return;
	}
	frame.name = add_text(stack, name);
	vec_push(&stack->frames, frame);
}

/* From Ljava/io/File;::read or Ljava/io/File;.read to java.io.File.read. */
static const char *tidy_java(char *name)
{
	char *end = strchr(name, ';'), *method;

	if (*name != 'L' || !end)
		return name;
	for (char *at = name; (at = memchr(at, '/', end - at));)
		*at = '.';
	method = end + 1 + strspn(end + 1, ":.");
	*end = '.';
	memmove(end + 1, method, strlen(method) + 1);
	return name + 1;
}

/* perf-map-agent and DTrace's helper write a method with those inlined into it, as a->b->c. */
static void add_java_frames(struct printed_stack *stack, struct printed_frame frame, char *name)
{
	frame.kind = FRAME_JIT;
	for (char *at = strchr(name, '\0'); --at > name;) {
		if (at[0] != '-' || at[1] != '>')
			continue;
		add_frame(stack, frame, tidy_java(at + 2));
		*at = '\0';
	}
	add_frame(stack, frame, tidy_java(name));
}

static bool is_address(const char *text)
{
	const char *rest = text_after(text, "0x") ? printed_address(text, &(uint64_t){ 0 }) : NULL;

	return rest && !*rest;
}

/* .NET writes a generic class as List`1. */
static bool is_module(const char *text, const char *tick)
{
	return !memchr(text, ' ', tick - text) && (tick[1] < '1' || tick[1] > '9');
}

void printed_stack_add(struct printed_stack *stack, uint64_t address, char *text)
{
	char *file = cut_file(text) ?: cut_bcc_file(text), *tick = file ? NULL : strchr(text, '`');
	scoped(vec_free) char_vec demangled = { 0 };
	struct printed_frame frame = { .address = address };
	char stand_in[PROFILE_MAX_NAME_BYTES];

	if (tick && tick > text && is_module(text, tick)) {
		*tick = '\0';
		file = text;
		text = tick + 1;
	}
	*(find_offset(text, strchr(text, '\0')) ?: strchr(text, '\0')) = '\0';
	frame.is_inlined = file && strcmp(file, INLINED) == 0;
	/* perf ends a stack that it could not unwind with the address -1. */
	address = address == UINT64_MAX && file ? 0 : address;
	if (address >= FIRST_CONTEXT_MARK)
		return;
	if (address >= FIRST_KERNEL_ADDRESS || (file && is_kernels(file)))
		frame.kind = FRAME_KERNEL;
	else if (file && is_generated(file))
		frame.kind = FRAME_JIT;
	if (*text == 'L' && (strstr(text, ";::") || strstr(text, ";."))) {
		add_java_frames(stack, frame, text);
		return;
	}
	if (text_after(text, "_Z") || text_after(text, "_R")) {
		demangle(text, &demangled);
		text = demangled.items;
	} else if (frame.kind != FRAME_JIT) {
		cut_parameters(text);
	}
	/* Such a frame goes by its file, as its address may be one in the process. */
	if (file && *file && !frame.is_inlined &&
	    (!*text || strcmp(text, FRAME_UNKNOWN) == 0 || is_address(text))) {
		file = frame.kind == FRAME_KERNEL ? FRAME_UNKNOWN : file;
		snprintf(stand_in, sizeof(stand_in), *file == '[' ? "%s" : "[%s]",
			 text_base_name(file));
		text = stand_in;
	} else if (!*text) {
		snprintf(stand_in, sizeof(stand_in), "0x%" PRIx64, address);
		text = stand_in;
	}
	add_frame(stack, frame, text);
}

void printed_stack_set_source(struct printed_stack *stack, const char *path, uint32_t line)
{
	if (!stack->frames.count || stack->is_too_deep || vec_last(&stack->frames)->source)
		return;
	vec_last(&stack->frames)->source = add_text(stack, path) + 1;
	vec_last(&stack->frames)->line = line;
}

uint32_t printed_stack_node(const struct printed_stack *stack, struct profile *profile,
			    uint32_t root, bool drops_inlined)
{
	const struct printed_frame *caller = NULL;
	uint32_t node = root;

	if (stack->is_too_deep || !stack->frames.count)
		node = profile_child(
			profile, node,
			profile_frame(profile, FRAME_NATIVE,
				      stack->is_too_deep ? FRAME_INCOMPLETE : FRAME_UNKNOWN));
	for (size_t i = stack->frames.count; i--;) {
		const struct printed_frame *frame = &stack->frames.items[i];
		/*
		 * perf also calls a function inlined if DWARF has another name for it than its
		 * symbol.
		 */
		bool is_inlined = frame->is_inlined && caller && caller->address == frame->address;
		struct frame_info info = { printed_name(stack, frame),
					   frame->source ? stack->text.items + frame->source - 1
							 : NULL,
					   frame->line, is_inlined ? FRAME_NATIVE : frame->kind,
					   .is_inlined = is_inlined };

		caller = frame;
		if (!is_inlined || !drops_inlined)
			node = profile_child(profile, node, frame_guess(profile, &info));
	}
	return node;
}
