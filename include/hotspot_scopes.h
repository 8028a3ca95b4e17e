/*
 * The methods of a compiled frame, which is the current blob's.
 *
 * The blob has a sorted table of points, and each leads to a list of scopes, from an inlined method
 * out to the one that was compiled. Every call of Java code or of the VM has a point. Other
 * instructions have none, unless DebugNonSafepoints is on, so they get only the scopes that the
 * points before and after them share. With a point on one side only, that is the outermost scope.
 */
#pragma once

#include "hotspot_names.h"

#define HOTSPOT_SEARCH_STEPS 20
#define HOTSPOT_MAX_KEPT_SCOPES 12
#define HOTSPOT_AFTER 0
#define HOTSPOT_BEFORE 1

/* How an instruction lies to the points. */
enum hotspot_match {
	HOTSPOT_MATCH_NONE,
	HOTSPOT_MATCH_NEAR,
	HOTSPOT_MATCH_EXACT,
};

/*
 * Halves a range of points, whose first index is in the high half and whose end is in the low. It
 * has no branch, which the verifier would follow both ways at each turn of the search.
 */
WALK_FUNCTION __u64 hotspot_halve(__u64 range, __u64 offsets, __u64 point_bytes, __s64 wanted)
{
	__u64 first = range >> 32, end = (__u32)range, middle = (first + end) / 2;
	__u64 is_below = (hotspot_int(offsets + middle * point_bytes) - wanted) >> 63;

	return (((middle + 1) << 32 | end) & is_below) | ((first << 32 | middle) & ~is_below);
}

/* Sets the scopes' offsets for the instruction that ends at `pc`. Returns enum hotspot_match. */
WALK_FUNCTION int hotspot_find_point(__u64 pc)
{
	HOTSPOT_BEGIN(HOTSPOT_MATCH_NONE);
	__s64 wanted = (__s64)(pc - hotspot_part(jvm->blob, &at->code));
	__u64 points = hotspot_part(jvm->blob, &at->pcs), count, range;
	__u32 *offsets = jvm->scopes.offsets;

	range = count = (__u32)(hotspot_part(jvm->blob, &at->pcs_end) - points) / at->pc_bytes;
	for (int i = 0; i < HOTSPOT_SEARCH_STEPS && range >> 32 < (__u32)range; i++)
		range = hotspot_halve(range, points + at->pc_offset, at->pc_bytes, wanted);
	/* The first and the last points are only bounds, and have no scope. */
	if (range >> 32 != (__u32)range || !(__u32)range || (__u32)range >= count)
		return HOTSPOT_MATCH_NONE;
	points += range % (1ULL << 32) * at->pc_bytes;
	offsets[HOTSPOT_AFTER] = offsets[HOTSPOT_BEFORE] = hotspot_int(points + at->pc_scope);
	if (offsets[HOTSPOT_AFTER] && hotspot_int(points + at->pc_offset) == wanted)
		return HOTSPOT_MATCH_EXACT;
	if (!offsets[HOTSPOT_AFTER])
		offsets[HOTSPOT_AFTER] = hotspot_int(points - at->pc_bytes + at->pc_scope);
	else if (!jvm->file.exact_scopes_vaddr ||
		 !hotspot_read(jvm->load_bias + jvm->file.exact_scopes_vaddr, 1))
		offsets[HOTSPOT_BEFORE] = hotspot_int(points - at->pc_bytes + at->pc_scope);
	return HOTSPOT_MATCH_NEAR;
}

WALK_FUNCTION __u32 hotspot_next_number(void)
{
	HOTSPOT_BEGIN(0);
	struct hotspot_scopes *scopes = &jvm->scopes;
	__u32 value = 0;

	for (__u32 i = 0; i < 5; i++)
		if (!hotspot_add_digit(&value,
				       scopes->bytes[scopes->nr_read++ % sizeof(scopes->bytes)], i,
				       jvm->file.version))
			break;
	return value;
}

/* Adds one scope to a list. Returns 1 if more follow, 0 if none does, and -1 on failure. */
WALK_FUNCTION int hotspot_read_scope(__u32 list)
{
	HOTSPOT_BEGIN(-1);
	struct hotspot_scopes *scopes = &jvm->scopes;
	__u32 offset = scopes->offsets[list % 2], outer;
	struct hotspot_scope *scope;

	if (!offset)
		return 0;
	if (walk_read_nearby(scopes->start + offset, scopes->bytes, sizeof(scopes->bytes)))
		return -1;
	scope = &scopes->lists[list % 2][scopes->counts[list % 2]++ % HOTSPOT_MAX_INLINED];
	scopes->nr_read = 0;
	scopes->offsets[list % 2] = outer = hotspot_next_number();
	scope->method = hotspot_next_number();
	/* Bytecodes are counted from 1 here, and 0 is the method's entry. */
	scope->bytecode = (hotspot_next_number() ?: 1) - 1;
	/* A scope is written after the one that it lies in. */
	return outer < offset && scope->method ? !!outer : -1;
}

/* Fills a list, and returns enum stop. */
UNWIND_INLINE int hotspot_read_scopes(__u32 list)
{
	int more = 1;

	for (int i = 0; i < HOTSPOT_MAX_INLINED && more > 0; i++)
		more = hotspot_read_scope(list);
	return more < 0 ? STOP_BAD_FRAME : more ? STOP_TOO_DEEP : STOP_NOT_YET;
}

/* Counting from the outside: 0 if the lists' methods differ, 1 if only their bytecodes do, or 2. */
WALK_FUNCTION int hotspot_compare_scopes(__u32 nth)
{
	HOTSPOT_BEGIN(0);
	const struct hotspot_scopes *scopes = &jvm->scopes;
	const struct hotspot_scope *a, *b;

	if (nth >= scopes->counts[0] || nth >= scopes->counts[1])
		return 0;
	a = &scopes->lists[0][(scopes->counts[0] - 1 - nth) % HOTSPOT_MAX_INLINED];
	b = &scopes->lists[1][(scopes->counts[1] - 1 - nth) % HOTSPOT_MAX_INLINED];
	return a->method != b->method ? 0 : a->bytecode != b->bytecode ? 1 : 2;
}

WALK_FUNCTION __u32 hotspot_count_shared(void)
{
	for (__u32 i = 0; i < HOTSPOT_MAX_INLINED; i++) {
		int likeness = hotspot_compare_scopes(i);

		if (likeness != 2)
			return i + likeness;
	}
	return HOTSPOT_MAX_INLINED;
}

/* Reads the scopes of the point that was found. Returns how many hold, or a negated enum stop. */
WALK_FUNCTION int hotspot_read_point(void)
{
	HOTSPOT_BEGIN(-STOP_BAD_FRAME);
	struct hotspot_scopes *scopes = &jvm->scopes;
	bool is_one = scopes->offsets[HOTSPOT_AFTER] == scopes->offsets[HOTSPOT_BEFORE];
	int stop;

	scopes->counts[HOTSPOT_AFTER] = scopes->counts[HOTSPOT_BEFORE] = 0;
	scopes->start = hotspot_part(jvm->blob, &at->scopes);
	stop = hotspot_read_scopes(HOTSPOT_AFTER);
	if (stop || is_one)
		return stop ? -stop : (int)scopes->counts[HOTSPOT_AFTER];
	stop = hotspot_read_scopes(HOTSPOT_BEFORE);
	if (stop)
		return -stop;
	return scopes->counts[HOTSPOT_BEFORE] ? (int)hotspot_count_shared() : 1;
}

/* Adds a method of the blob's metadata, or with 0 the one that was compiled. Returns enum stop. */
WALK_FUNCTION int hotspot_add_compiled(__u32 method, __u32 bytecode)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	/* Keys that are near each other share cache lines. */
	__u64 key = hash_add(~jvm->compilation, 0) + method;

	jvm->function_id = walk_recall(key);
	if (!jvm->function_id) {
		__u64 slot = method ? hotspot_part(jvm->blob, &at->metadata) +
					      (method - 1) * sizeof(slot)
				    : jvm->blob + at->blob_method;
		int stop = hotspot_read_method(hotspot_word(slot));

		if (stop)
			return stop;
		walk_remember(key, jvm->function_id);
	}
	return hotspot_add_frame(bytecode);
}

/* Adds the outermost `count` scopes. Returns enum stop. */
WALK_FUNCTION int hotspot_add_scopes(__u32 count)
{
	HOTSPOT_BEGIN(STOP_BAD_FRAME);
	const struct hotspot_scopes *scopes = &jvm->scopes;
	int stop = STOP_NOT_YET;

	for (__u32 i = 0; i < HOTSPOT_MAX_INLINED && i < count && !stop; i++) {
		const struct hotspot_scope *scope =
			&scopes->lists[HOTSPOT_AFTER][(scopes->counts[HOTSPOT_AFTER] - count + i) %
						      HOTSPOT_MAX_INLINED];

		stop = hotspot_add_compiled(scope->method, scope->bytecode);
	}
	return stop;
}

/*
 * The frames of a call are remembered under keys in a row: their number, and then for each its
 * function and, if lines are wanted, its bytecode plus one.
 */
UNWIND_INLINE __u64 hotspot_key_of_scope(__u64 call_key, __u64 nth)
{
	return call_key + 1 + (nth << walk_wants_lines());
}

WALK_FUNCTION int hotspot_remember_scope(__u64 call_key, __u32 nth, __u32 count)
{
	__u64 key = hotspot_key_of_scope(call_key, nth);
	const struct walk *w = walk_current();
	struct frame frame;

	if (!w)
		return 0;
	frame = walk_native_frame(w, w->depth - count + nth);
	walk_remember(key, frame.code_id);
	if (walk_wants_lines())
		walk_remember(key + 1, frame.offset + 1);
	return 0;
}

/* Of the last `count` frames. A call that has too many is never recalled. */
WALK_FUNCTION int hotspot_remember_call(__u64 call_key, __u32 count)
{
	for (__u32 i = 0; i < HOTSPOT_MAX_KEPT_SCOPES && i < count; i++)
		hotspot_remember_scope(call_key, i, count);
	walk_remember(call_key, count);
	return 0;
}

WALK_FUNCTION int hotspot_recall_scope(__u64 call_key, __u32 nth)
{
	__u64 key = hotspot_key_of_scope(call_key, nth), function_id = walk_recall(key);
	__u64 position = walk_wants_lines() ? walk_recall(key + 1) : 1;
	struct walk *w = walk_current();

	if (!w || !function_id || !position || w->depth >= MAX_USER_FRAMES)
		return false;
	walk_add_frame(w, (struct frame){ function_id, position - 1 });
	return true;
}

/* Adds all the frames of a call and returns true, or adds none. */
WALK_FUNCTION int hotspot_recall_call(__u64 call_key)
{
	__u64 count = walk_recall(call_key), hash;
	struct walk *w = walk_current();

	if (!w || !count || count > HOTSPOT_MAX_KEPT_SCOPES)
		return false;
	hash = w->hash;
	walk_pin(count); /* or the compiler drops the bound that the verifier needs */
	for (__u32 i = 0; i < HOTSPOT_MAX_KEPT_SCOPES && i < count; i++) {
		if (!hotspot_recall_scope(call_key, i)) {
			w->depth -= i;
			w->hash = hash;
			return false;
		}
	}
	return true;
}
