#include "kernel/bpf_features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/memory.h"

static bool lacks_map(enum bpf_map_type type, __u32 entry_bytes, __u32 nr_entries, __u32 flags)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);
	scoped(close_p) int fd =
		bpf_map_create(type, NULL, entry_bytes, entry_bytes, nr_entries, &options);

	return fd == -EINVAL;
}

/* These came last. Whatever else is missing, the verifier names when the programs are loaded. */
const char *bpf_missing_feature(void)
{
	/* Linux 5.8: "bpf: Implement BPF ring buffer and verifier support for it" */
	if (lacks_map(BPF_MAP_TYPE_RINGBUF, 0, getpagesize(), 0))
		return "BPF's ring buffers";
	/* Linux 5.10: "bpf: Allow for map-in-map with dynamic inner array map entries" */
	if (lacks_map(BPF_MAP_TYPE_ARRAY, sizeof(__u32), 1, BPF_F_MMAPABLE | BPF_F_INNER_MAP))
		return "BPF's inner maps of any size";
	return NULL;
}
