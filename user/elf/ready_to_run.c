/*
 * The code is a list of functions. Two indexes say at which of them each method begins: an array by
 * row for plain methods, and a hash table by signature for the instances of generic ones.
 */
#include "elf/ready_to_run.h"

#include "elf/metadata.h"

#define MAGIC 0x525452 /* "RTR" */
#define FIRST_WITH_PACKED_BOUNDS 16
#define ARRAY_BLOCK 16	    /* elements */
#define MAX_TYPE_PARTS 4096 /* in one signature */
#define MAX_TYPE_DEPTH 64

enum section {
	SECTION_FUNCTIONS = 102,
	SECTION_METHODS = 103,
	SECTION_DEBUG_INFO = 105,
	SECTION_INSTANCES = 109,
	SECTION_COLD_PARTS = 120,
};

enum signature_flag {
	HAS_TYPE_ARGUMENTS = 0x04,
	IS_SLOT = 0x08,
	IS_REFERENCE = 0x10,
	HAS_CONSTRAINT = 0x20,
	HAS_OWNER = 0x40,
	HAS_MODULE = 0x80,
};

/* ECMA-335, II.23.1.16, and the runtime's own from 0x3b on. The others have no operand. */
enum element {
	ELEMENT_POINTER = 0x0f,
	ELEMENT_BY_REFERENCE = 0x10,
	ELEMENT_VALUE_TYPE = 0x11,
	ELEMENT_CLASS = 0x12,
	ELEMENT_TYPE_VARIABLE = 0x13,
	ELEMENT_ARRAY = 0x14,
	ELEMENT_INSTANCE = 0x15,
	ELEMENT_FUNCTION = 0x1b,
	ELEMENT_VECTOR = 0x1d,
	ELEMENT_METHOD_VARIABLE = 0x1e,
	ELEMENT_REQUIRED_MODIFIER = 0x1f,
	ELEMENT_OPTIONAL_MODIFIER = 0x20,
	ELEMENT_VARIABLE_BY_ROW = 0x3b,
	ELEMENT_NATIVE_VALUE_TYPE = 0x3d,
	ELEMENT_IN_MODULE = 0x3f,
	ELEMENT_PINNED = 0x45,
};

/* A number has as many more bytes as its first has ones at the low end. */
static int64_t read_number(struct cursor *c, bool is_signed)
{
	struct cursor ahead = *c;
	size_t size = __builtin_ctz(~(unsigned int)cursor_u8(&ahead)) + 1, shift = size;

	if (size > sizeof(uint32_t)) {
		*c = ahead;
		size = sizeof(uint32_t);
		shift = 0;
	}
	return (is_signed ? cursor_int(c, size) : (int64_t)cursor_uint(c, size)) >> shift;
}

static uint32_t read_unsigned(struct cursor *c)
{
	return read_number(c, false);
}

/* An array has an index of blocks, and each block is a binary tree. Failed if there is no nth. */
static struct cursor array_at(struct cursor array, uint32_t nth)
{
	uint32_t head = read_unsigned(&array), entry_size = 1 << MIN(head & 3, 2U);
	struct cursor c = cursor_at(&array, array.at + (uint64_t)nth / ARRAY_BLOCK * entry_size);

	c = cursor_at(&array, nth < head >> 2 ? array.at + cursor_uint(&c, entry_size) : SIZE_MAX);
	for (uint32_t bit = ARRAY_BLOCK / 2; bit && !cursor_failed(&c); bit /= 2) {
		size_t at = c.at;
		uint32_t node = read_unsigned(&c);

		if (node == nth % ARRAY_BLOCK << 2) /* the only element below this node */
			break;
		if (!(node & (nth & bit ? 2 : 1)))
			cursor_fail(&c);
		else if (nth & bit)
			c = cursor_at(&array, at + (node >> 2));
	}
	return c;
}

struct signature {
	struct cursor c;
	unsigned int nr_parts;
};

static void skip_type(struct signature *s, unsigned int depth);

// NOLINTNEXTLINE(misc-no-recursion): the depth has a limit
static void skip_types(struct signature *s, uint64_t count, unsigned int depth)
{
	for (; count && !cursor_failed(&s->c); count--)
		skip_type(s, depth);
}

/* The rank, the sizes and the lower bounds. */
static void skip_dimensions(struct signature *s)
{
	if (!metadata_unsigned(&s->c))
		return;
	for (int list = 0; list < 2; list++)
		for (uint8_t left = metadata_unsigned(&s->c); left; left--)
			metadata_unsigned(&s->c);
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static void skip_type(struct signature *s, unsigned int depth)
{
	if (++depth > MAX_TYPE_DEPTH || ++s->nr_parts > MAX_TYPE_PARTS)
		cursor_fail(&s->c);
	switch (cursor_u8(&s->c)) {
	case ELEMENT_REQUIRED_MODIFIER:
	case ELEMENT_OPTIONAL_MODIFIER:
	case ELEMENT_IN_MODULE:
		metadata_unsigned(&s->c);
		__attribute__((fallthrough));
	case ELEMENT_POINTER:
	case ELEMENT_BY_REFERENCE:
	case ELEMENT_VECTOR:
	case ELEMENT_NATIVE_VALUE_TYPE:
	case ELEMENT_PINNED:
		skip_type(s, depth);
		break;
	case ELEMENT_VALUE_TYPE:
	case ELEMENT_CLASS:
	case ELEMENT_TYPE_VARIABLE:
	case ELEMENT_METHOD_VARIABLE:
	case ELEMENT_VARIABLE_BY_ROW:
		metadata_unsigned(&s->c);
		break;
	case ELEMENT_ARRAY:
		skip_type(s, depth);
		skip_dimensions(s);
		break;
	case ELEMENT_INSTANCE:
		skip_type(s, depth);
		skip_types(s, metadata_unsigned(&s->c), depth);
		break;
	case ELEMENT_FUNCTION:
		cursor_u8(&s->c);
		skip_types(s, metadata_unsigned(&s->c) + 1, depth);
		break;
	default:
		break;
	}
}

/* Returns the method's row, or 0 if it is another assembly's. */
static uint32_t read_signature(struct signature *s)
{
	uint32_t flags = metadata_unsigned(&s->c), row;
	bool is_foreign = flags & (HAS_MODULE | IS_SLOT | IS_REFERENCE);

	if (flags & HAS_MODULE)
		metadata_unsigned(&s->c);
	if (flags & HAS_OWNER) {
		struct cursor owner = s->c;
		uint8_t element = cursor_u8(&owner);

		is_foreign |= (element == ELEMENT_INSTANCE ? cursor_u8(&owner) : element) ==
			      ELEMENT_IN_MODULE;
		skip_type(s, 0);
	}
	row = metadata_unsigned(&s->c);
	if (flags & HAS_TYPE_ARGUMENTS)
		skip_types(s, metadata_unsigned(&s->c), 0);
	if (flags & HAS_CONSTRAINT)
		skip_type(s, 0);
	return is_foreign ? 0 : row;
}

/* The lowest bit says whether the next is a flag too. */
static void add_entry(struct ready_to_run *code, struct cursor entry, uint32_t row)
{
	uint32_t value = read_unsigned(&entry), nth = value >> (1 + (value & 1));

	if (cursor_failed(&entry) || nth >= code->functions.count) {
		code->is_damaged = true;
		return;
	}
	code->functions.items[nth].is_entry = true;
	code->functions.items[nth].row = row;
}

static void add_methods(struct ready_to_run *code, struct cursor array)
{
	struct cursor head = array;
	uint32_t count =
		MIN(read_unsigned(&head) >> 2, MIN(array.size * ARRAY_BLOCK, DOTNET_MAX_ROW));

	for (uint32_t i = 0; i < count; i++) {
		struct cursor entry = array_at(array, i);

		if (!cursor_failed(&entry))
			add_entry(code, entry, i + 1);
	}
}

/*
 * The table has the offset of each bucket and of their end. A bucket has, for each of its elements,
 * a byte of the hash and the distance to the element.
 */
static void add_instances(struct ready_to_run *code, struct cursor table)
{
	uint8_t head = cursor_u8(&table);
	size_t offset_size = 1 << MIN(head & 3, 2), base = table.at;
	struct cursor last = cursor_at(&table, base + (offset_size << MIN(head >> 2, 32)));
	size_t end = base + cursor_uint(&last, offset_size);
	struct cursor c = cursor_at(&table, base + cursor_uint(&table, offset_size));

	while (c.at < end && cursor_take(&c, 1) && !code->is_damaged) {
		size_t from = c.at;
		struct signature s = { cursor_at(&table, from + read_number(&c, true)) };
		uint32_t row = read_signature(&s);

		add_entry(code, s.c, row);
	}
}

/* Empty if there is none. */
static struct pe_range find_section(struct pe_file *pe, enum section wanted)
{
	struct cursor c = pe_read_range(pe, pe->precompiled_header);

	cursor_take(&c, 12);
	for (uint32_t left = cursor_u32(&c); left && cursor_left(&c); left--) {
		uint32_t section = cursor_u32(&c);
		struct pe_range range = pe_take_range(&c);

		if (section == wanted)
			return range;
	}
	return (struct pe_range){ 0 };
}

static struct cursor read_section(struct pe_file *pe, enum section wanted)
{
	return pe_read_range(pe, find_section(pe, wanted));
}

static struct dotnet_function take_function(struct pe_file *pe, struct cursor *list)
{
	struct dotnet_function function = { .start = cursor_u32(list) };
	struct cursor info;

	if (pe->machine == PE_LINUX_X86_64) {
		function.end = cursor_u32(list);
		function.unwind_info = cursor_u32(list);
		return function;
	}
	function.unwind_info = cursor_u32(list);
	info = pe_read_range(pe, (struct pe_range){ function.unwind_info, sizeof(uint32_t) });
	function.end =
		function.start + DOTNET_ARM64_NR_INSTRUCTIONS(cursor_u32(&info)) * sizeof(uint32_t);
	return function;
}

/* Seldom-run parts may have been moved to the end of the list. They are left out. */
static void add_functions(struct ready_to_run *code, struct pe_file *pe)
{
	struct cursor list = read_section(pe, SECTION_FUNCTIONS);
	struct cursor cold = read_section(pe, SECTION_COLD_PARTS);
	size_t entry_size = pe->machine == PE_LINUX_X86_64 ? sizeof(struct dotnet_function)
							   : sizeof(struct dotnet_arm64_function);
	size_t count = MIN(list.size / entry_size, cold.size ? cursor_u32(&cold) : SIZE_MAX);

	for (; count; count--)
		vec_push(&code->functions, { take_function(pe, &list) });
}

struct ready_to_run ready_to_run_load(struct pe_file *pe)
{
	struct cursor header = pe_read_range(pe, pe->precompiled_header);
	struct ready_to_run code = { 0 };

	if ((pe->machine != PE_LINUX_X86_64 && pe->machine != PE_LINUX_ARM64) ||
	    cursor_u32(&header) != MAGIC)
		return code;
	code.has_packed_bounds = cursor_u16(&header) >= FIRST_WITH_PACKED_BOUNDS;
	code.debug_info = find_section(pe, SECTION_DEBUG_INFO);
	add_functions(&code, pe);
	if (!code.functions.count)
		return code;
	add_methods(&code, read_section(pe, SECTION_METHODS));
	add_instances(&code, read_section(pe, SECTION_INSTANCES));
	/* If an entry was missed, its function would pass for a handler of another method. */
	for (size_t i = 1; i < code.functions.count && !code.is_damaged; i++)
		if (!code.functions.items[i].is_entry)
			code.functions.items[i].row = code.functions.items[i - 1].row;
	return code;
}

void ready_to_run_free(struct ready_to_run *code)
{
	vec_free(&code->functions);
}

/* Equal lists are stored once: an element begins with the distance back to its list, or 0. */
uint64_t ready_to_run_bounds(struct pe_file *pe, const struct ready_to_run *code, uint32_t nth)
{
	struct cursor c = array_at(pe_read_range(pe, code->debug_info), nth);
	size_t at = c.at, back = read_unsigned(&c);

	if (back)
		c = cursor_at(&c, at - back);
	return cursor_failed(&c) ? pe->size : pe_file_off(pe, code->debug_info) + c.at;
}
