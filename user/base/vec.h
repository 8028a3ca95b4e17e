/* A growable array. A zeroed one is empty. Growth moves the items. */
#pragma once

#include "base/memory.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

static inline void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (wanted <= *capacity && items)
		return items;
	*capacity = MAX(wanted, *capacity * 2 + 8);
	return mem_resize(items, *capacity, item_size);
}

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

/* Adds n items that are not initialised, and has the address of the first. */
#define vec_extend(vec, n)                                                                      \
	({                                                                                      \
		size_t added_ = (n);                                                            \
		(vec)->items = vec_grown((vec)->items, &(vec)->capacity, (vec)->count + added_, \
					 vec_item_size(vec));                                   \
		(vec)->count += added_;                                                         \
		(vec)->items + (vec)->count - added_;                                           \
	})

#define vec_push(vec, ...)                                     \
	do {                                                   \
		__typeof__(*(vec)->items) item_ = __VA_ARGS__; \
		*vec_extend(vec, 1) = item_;                   \
	} while (0)

#define vec_append(vec, from, n)                                            \
	do {                                                                \
		size_t appended_ = (n);                                     \
		void *to_ = vec_extend(vec, appended_);                     \
		if (appended_)                                              \
			memcpy(to_, (from), appended_ *vec_item_size(vec)); \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_insert(vec, index, item)                                       \
	do {                                                               \
		size_t index_ = (index);                                   \
		vec_extend(vec, 1);                                        \
		memmove((vec)->items + index_ + 1, (vec)->items + index_,  \
			((vec)->count - 1 - index_) * vec_item_size(vec)); \
		(vec)->items[index_] = (item);                             \
	} while (0)

#define vec_remove(vec, index)                                            \
	do {                                                              \
		size_t index_ = (index);                                  \
		memmove((vec)->items + index_, (vec)->items + index_ + 1, \
			(--(vec)->count - index_) * vec_item_size(vec));  \
	} while (0)

#define vec_sort(vec, compare)                                                          \
	do {                                                                            \
		if ((vec)->count > 1)                                                   \
			qsort((vec)->items, (vec)->count, vec_item_size(vec), compare); \
	} while (0)

/* For a comparison that takes a third argument. */
#define vec_sort_with(vec, compare, context)                                             \
	do {                                                                             \
		if ((vec)->count > 1)                                                    \
			qsort_r((vec)->items, (vec)->count, vec_item_size(vec), compare, \
				(void *)(context));                                      \
	} while (0)

#define vec_for_each(item, vec)                              \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     item && (size_t)(item - (vec)->items) < (vec)->count; item++)

/* How many of n items, sorted by field, have a field that is at most value. */
#define count_at_most(items, n, field, value)                  \
	({                                                     \
		size_t low_ = 0, high_ = (n);                  \
		while (low_ < high_) {                         \
			size_t middle_ = (low_ + high_) / 2;   \
			if ((items)[middle_].field <= (value)) \
				low_ = middle_ + 1;            \
			else                                   \
				high_ = middle_;               \
		}                                              \
		low_;                                          \
	})

/* Takes any VEC, and so serves as its scoped(). */
static inline void vec_free(void *vec)
{
	VEC(void) empty = { 0 };
	void *items;

	memcpy(&items, vec, sizeof(items));
	free(items);
	memcpy(vec, &empty, sizeof(empty));
}

typedef VEC(uint8_t) byte_vec;
typedef VEC(char) char_vec;
typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
