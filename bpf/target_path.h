/* Whether a cgroup has the path of a --cgroup target. See include/target_path_abi.h. */
#pragma once

#include "maps.h"

/* Its directory's inode number. Older kernels keep a generation in the upper half of the ID. */
static __always_inline __u64 cgroup_id(struct cgroup *cgroup)
{
	__u64 id = BPF_CORE_READ(cgroup, kn, id);

	return bpf_core_field_exists(struct kernfs_root, next_generation) ? (__u32)id : id;
}
#include "target_path_abi.h"

/* Overwrites the path of the scratch space's cgroup record. */
__noinline __u64 target_path_add_name(__u64 hash, __u64 address)
{
	struct cgroup *cgroup = (void *)address;
	struct scratch *s = map_at(&scratch, 0);
	long size;

	if (!s)
		return 0;
	size = bpf_probe_read_kernel_str(s->cgroup.path.names, MAX_NAME_BYTES,
					 BPF_CORE_READ(cgroup, kn, name));
	for (int i = 0; i < MAX_NAME_BYTES && i < size; i++)
		hash = target_path_add(hash, s->cgroup.path.names[i]);
	return hash;
}

static __always_inline bool target_path_matches(__u64 address, __u32 hierarchy)
{
	__u64 hash = target_path_begin(config.seed, hierarchy), whole;
	struct cgroup *cgroup = (void *)address;

	for (int i = 0; i < MAX_CGROUP_DEPTH; i++) {
		hash = target_path_add_name(hash, (__u64)cgroup);
		cgroup = (void *)BPF_CORE_READ(cgroup, self.parent);
		if (!cgroup || !bpf_map_lookup_elem(&target_paths, &hash))
			return false;
		whole = target_path_end(hash, cgroup_id(cgroup));
		if (bpf_map_lookup_elem(&target_paths, &whole))
			return true;
	}
	return false;
}
