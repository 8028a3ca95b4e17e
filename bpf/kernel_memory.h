/*
 * How the kernel's memory is read. A sample reads some hundred fields, and a call of a helper for
 * each is most of its instructions, and keeps their cache misses from overlapping.
 *
 * So the programs are built twice. With DIRECT_READS, for Linux 6.2 and RHEL 9.3 on, a small read
 * is one load, which gives 0 if it faults, as the helper does.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sampler_abi.h"
#include "vmlinux.h"

#if DIRECT_READS

/* A kernel function, linked by user/backend/bpf/direct_reads.c. The verifier makes a call a move.
 */
static void *(*const bpf_rdonly_cast)(const void *address,
				      __u32 type_id) = (void *)UNLINKED_RDONLY_CAST;

/*
 * Every address is cast to one type that begins with a number. With the field's own type, the
 * verifier would track what is read as a pointer, and refuse to pass it to a function as a number.
 */
static __always_inline long kernel_read(void *to, __u32 size, const void *from)
{
	const void *word;

	if (!__builtin_constant_p(size) || (size != 4 && size != 8))
		return bpf_probe_read_kernel(to, size, from);
	word = bpf_rdonly_cast(from, UNLINKED_NUMBER_TYPE);
	if (size == 4)
		*(__u32 *)to = *(const volatile __u32 *)word;
	else
		*(__u64 *)to = *(const volatile __u64 *)word;
	return 0;
}

/* BPF_CORE_READ() goes through this. */
#undef bpf_core_read
#define bpf_core_read(to, size, from) \
	kernel_read(to, size, (const void *)__builtin_preserve_access_index(from))

#else

#define kernel_read bpf_probe_read_kernel

#endif

static __always_inline __u64 kernel_word(const void *address)
{
	__u64 word;

	kernel_read(&word, sizeof(word), address);
	return word;
}
