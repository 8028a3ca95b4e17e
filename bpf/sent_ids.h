/*
 * The IDs of the stacks and functions that have been sent in this epoch.
 *
 * An ID may be forgotten, when its bucket is full or two CPUs take one place, and its record is
 * then merely sent again. So the set needs no lock, and a look at it touches one cache line. Nor is
 * it ever cleared: each mark holds its epoch, and the place of an older one is free.
 */
#pragma once

#include "maps.h"

DEFINE_MAP(sent_ids, BPF_MAP_TYPE_ARRAY, __u32, __u64[SENT_IDS_PER_BUCKET], 1,
	   BPF_F_MMAPABLE /* which aligns the buckets */);

static __always_inline __u64 *sent_ids_bucket(__u64 id)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the agent sets config before loading */
	return map_at(&sent_ids, (__u32)id / 2 % config.nr_sent_buckets); /* a stack's ID is odd */
}

/* The epoch takes the place of the bits that have chosen the bucket. 0 is no mark. */
static __always_inline __u64 sent_ids_mark(__u64 id, __u32 epoch)
{
	return (id & ~0xffffULL) | (__u16)(epoch + 1);
}

__noinline int sent_ids_have(__u64 id)
{
	const __u64 *marks = sent_ids_bucket(id);

	for (int i = 0; marks && i < SENT_IDS_PER_BUCKET; i++)
		if (marks[i] >> 16 == id >> 16)
			return true;
	return false;
}

__noinline int sent_ids_add(__u64 id, __u32 epoch)
{
	__u64 *marks = sent_ids_bucket(id), mark = sent_ids_mark(id, epoch);

	if (!marks)
		return 0;
	for (int i = 0; i < SENT_IDS_PER_BUCKET; i++) {
		if ((__u16)marks[i] != (__u16)mark) {
			marks[i] = mark;
			return 0;
		}
	}
	marks[(id >> 32) % SENT_IDS_PER_BUCKET] = mark;
	return 0;
}
