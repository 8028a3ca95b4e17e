/* Sorting by address. With qsort(), each sort took a tenth of the time for a large file. */
#pragma once

#include "base/memory.h"

#define RADIX_BITS 13
#define RADIX (1 << RADIX_BITS)

/* Each item begins with its key, a uint64_t. Those with equal keys keep their order. */
#define radix_sort(items, count) radix_sort_bytes((char *)(items), count, sizeof(*(items)))

static inline uint64_t radix_key(const char *item)
{
	uint64_t key;

	memcpy(&key, item, sizeof(key));
	return key;
}

/* Inline, so that each copy has a constant size. */
static inline void radix_sort_bytes(char *items, size_t count, size_t size)
{
	scoped(free_p) char *spare = mem_resize(NULL, count, size);
	char *from = items, *to = spare, *emptied;
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= radix_key(items + i * size) ^ radix_key(items);
	for (unsigned int shift = 0; shift < 64 && varying >> shift; shift += RADIX_BITS) {
		uint32_t next[RADIX + 1] = { 0 };

		for (const char *item = from; item < from + count * size; item += size)
			next[(radix_key(item) >> shift) % RADIX + 1]++;
		for (size_t digit = 1; digit < RADIX; digit++)
			next[digit] += next[digit - 1];
		for (const char *item = from; item < from + count * size; item += size)
			memcpy(to + next[(radix_key(item) >> shift) % RADIX]++ * size, item, size);
		emptied = from;
		from = to;
		to = emptied;
	}
	if (from != items)
		memcpy(items, from, count * size);
}
