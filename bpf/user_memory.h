/*
 * How the target's memory is read. A call of the helper costs as much as copying some kilobytes,
 * and a walker's next read is often near an earlier one. So small reads can be served from the
 * blocks that this sample has copied already.
 */
#pragma once

#include "maps.h"
#include "walk_platform.h"

#define NULL_PAGE_BYTES 4096
#define USER_BLOCK_BYTES 512 /* it divides a page, so all of a block can be read or none */
#define NR_USER_BLOCKS 16
#define USER_BLOCKS_BYTES (NR_USER_BLOCKS * USER_BLOCK_BYTES)
#define NOT_IN_USER_BLOCKS USER_BLOCKS_BYTES

struct user_blocks {
	__u64 starts[NR_USER_BLOCKS]; /* 0 for none */
	/* The verifier cannot tell that a read ends within its block. */
	__u8 bytes[USER_BLOCKS_BYTES + MAX_NEARBY_BYTES];
};
DEFINE_MAP(user_blocks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct user_blocks, 1, 0);

/*
 * Walkers follow pointers that may be 0, and a read that faults costs as much as ten that do not.
 * So an address in the first page is made one of the kernel's, which the helper refuses with no
 * fault. A branch would give the verifier two paths for each read.
 */
static __always_inline int user_read(__u64 address, void *to, __u32 size)
{
	__u64 ones_if_null = (__s64)(address - NULL_PAGE_BYTES) >> 63;

	walk_pin(ones_if_null);
	return (int)bpf_probe_read_user(to, size, (void *)(address | ones_if_null));
}

/* Call as a sample begins. */
static __always_inline void user_blocks_forget(void)
{
	struct user_blocks *blocks = map_at(&user_blocks, 0);

	if (blocks)
		__builtin_memset(blocks->starts, 0, sizeof(blocks->starts));
}

/* Returns where in blocks->bytes the copy is, or NOT_IN_USER_BLOCKS if none can be made. */
static __always_inline __u64 user_blocks_fill(struct user_blocks *blocks, __u64 address, __u64 size)
{
	__u64 slot = address / USER_BLOCK_BYTES % NR_USER_BLOCKS;
	__u64 inside = address % USER_BLOCK_BYTES, start = address - inside;
	__u8 *block = &blocks->bytes[slot * USER_BLOCK_BYTES];

	walk_pin(size);
	if (address < NULL_PAGE_BYTES || size > MAX_NEARBY_BYTES)
		return NOT_IN_USER_BLOCKS;
	/* What lies in two blocks is copied by itself. */
	if (inside + size > USER_BLOCK_BYTES) {
		blocks->starts[slot] = 0;
		return bpf_probe_read_user(block, size, (void *)address) ? NOT_IN_USER_BLOCKS
									 : slot * USER_BLOCK_BYTES;
	}
	if (blocks->starts[slot] != start) {
		blocks->starts[slot] = 0;
		if (bpf_probe_read_user(block, USER_BLOCK_BYTES, (void *)start))
			return NOT_IN_USER_BLOCKS;
		blocks->starts[slot] = start;
	}
	return address % USER_BLOCKS_BYTES;
}

__noinline __u64 user_blocks_find(__u64 address, __u64 size)
{
	struct user_blocks *blocks = map_at(&user_blocks, 0);

	return blocks ? user_blocks_fill(blocks, address, size) : NOT_IN_USER_BLOCKS;
}

static __always_inline int walk_read_nearby(__u64 address, void *to, __u32 size)
{
	__u64 at = user_blocks_find(address, size);
	const struct user_blocks *blocks = map_at(&user_blocks, 0);

	/* Both machines can load a word from any address. */
	to = __builtin_assume_aligned(to, sizeof(__u64));
	if (!blocks || at >= NOT_IN_USER_BLOCKS) {
		__builtin_memset(to, 0, size);
		return -EFAULT;
	}
	__builtin_memcpy(to, (const __u64 *)&blocks->bytes[at], size);
	return 0;
}

/* It calls no function, so that its callers' chains are one shorter. */
static __always_inline int walk_read_number(__u64 address, __u64 size, __u64 *number)
{
	struct user_blocks *blocks = map_at(&user_blocks, 0);
	__u64 at;

	*number = 0;
	if (!blocks)
		return -EFAULT;
	at = user_blocks_fill(blocks, address, size);
	walk_pin(at);
	if (at >= NOT_IN_USER_BLOCKS)
		return -EFAULT;
	*number = *(const __u64 *)&blocks->bytes[at] & ~0ULL >> (64 - 8 * size) % 64;
	return 0;
}
