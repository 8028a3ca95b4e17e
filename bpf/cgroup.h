/*
 * Which cgroups a task is in, and whether that makes it a target.
 *
 * A task's cgroup set is its cgroups in all hierarchies together: one on a host with only v2, a
 * dozen with v1. The first sample that counts in a cgroup set sends their paths, so that a cgroup
 * that is soon removed keeps its name.
 */
#pragma once

#include "ring.h"
#include "target_path.h"

/* Returns the parent, or 0 at the root. */
__noinline __u64 cgroup_add_name(__u64 address)
{
	struct cgroup *cgroup = (void *)address;
	struct scratch *s = map_at(&scratch, 0);
	__u64 parent = (__u64)BPF_CORE_READ(cgroup, self.parent);

	if (!s)
		return 0;
	if (!parent)
		s->cgroup.path.cut = 0;
	else if (!path_add(&s->cgroup.path, BPF_CORE_READ(cgroup, kn, name)))
		return 0;
	return parent;
}

/* Returns the parent, 0 at the root, or 1 if this cgroup is a target. */
__noinline __u64 cgroup_climb(__u64 address, __u32 hierarchy)
{
	struct cgroup *cgroup = (void *)address;
	struct cgroup_key key = { .id = cgroup_id(cgroup), .hierarchy = hierarchy };

	if (bpf_map_lookup_elem(&target_cgroups, &key) || target_path_matches(address, hierarchy))
		return 1;
	return (__u64)BPF_CORE_READ(cgroup, self.parent);
}

/* Returns CGROUP_SET_IN_TARGET, CGROUP_SET_UNDECIDED or 0. */
__noinline int cgroup_judge(__u64 address)
{
	struct cgroup *cgroup = (void *)address;
	struct cgroup_key key = { .hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id) };
	__u64 *newest_id;

	for (int i = 0; i < MAX_CGROUP_DEPTH && address > 1; i++)
		address = cgroup_climb(address, key.hierarchy);
	if (address == 1)
		return CGROUP_SET_IN_TARGET;
	newest_id = bpf_map_lookup_elem(&target_cgroups, &key);
	return newest_id && cgroup_id(cgroup) > *newest_id ? CGROUP_SET_UNDECIDED : 0;
}

/* `flags` is what cgroup_judge() says of it. Sends nothing for a root, unless it is a target. */
__noinline int cgroup_send(__u64 address, __u32 flags)
{
	struct cgroup *cgroup = (void *)address;
	struct scratch *s = map_at(&scratch, 0);

	if (!s)
		return -1;
	s->cgroup.kind = RECORD_CGROUP;
	s->cgroup.flags = flags;
	s->cgroup.cgroup_set = s->key.cgroup_set;
	s->cgroup.key.id = cgroup_id(cgroup);
	s->cgroup.key.hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id);
	if (!BPF_CORE_READ(cgroup, self.parent) && !s->cgroup.flags)
		return 0;
	path_begin(&s->cgroup.path);
	for (int i = 0; i <= MAX_PATH_PARTS && address; i++)
		address = cgroup_add_name(address);
	return ring_send_with_path(s, &s->cgroup, &s->cgroup.path, false);
}

/* Adds the cgroup of one link to the cgroup set, and returns the next link. */
__noinline __u64 cgroup_set_add(__u64 address)
{
	struct cgrp_cset_link *link =
		(void *)address - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
	struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);
	struct scratch *s = map_at(&scratch, 0);

	if (!s)
		return 0;
	s->cgroups[s->nr_cgroups++ % MAX_HIERARCHIES] = (__u64)cgroup;
	/* A serial number is never reused, and is one cache miss nearer than the ID. A root has
	 * none. */
	s->key.cgroup_set = hash_add(s->key.cgroup_set, BPF_CORE_READ(cgroup, self.serial_nr));
	return (__u64)BPF_CORE_READ(link, cgrp_link.next);
}

__noinline int cgroup_set_judge(void)
{
	struct scratch *s = map_at(&scratch, 0);
	int flags = 0;

	for (__u32 i = 0; s && i < MAX_HIERARCHIES && i < s->nr_cgroups; i++)
		flags |= cgroup_judge(s->cgroups[i]);
	return flags & CGROUP_SET_IN_TARGET ? CGROUP_SET_IN_TARGET : flags;
}

/* Urgently as a rule, since the runtime's files that name a container may not outlive it. */
__noinline int cgroup_set_send(__u32 flags)
{
	struct scratch *s = map_at(&scratch, 0);

	if (!s)
		return -1;
	for (__u32 i = 0; i < MAX_HIERARCHIES && i < s->nr_cgroups; i++)
		if (cgroup_send(s->cgroups[i], cgroup_judge(s->cgroups[i])))
			return -1;
	s->cgroup.kind = RECORD_CGROUP_SET;
	s->cgroup.cgroup_set = s->key.cgroup_set;
	s->cgroup.flags = flags;
	return ring_send(s, &s->cgroup, offsetof(struct cgroup_record, key),
			 !state.cgroup_sets_can_wait);
}

__noinline int cgroup_set_find(void)
{
	struct task_struct *task = current_task();
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	__u64 head = (__u64)set + bpf_core_field_offset(set->cgrp_links);
	__u64 link = (__u64)BPF_CORE_READ(set, cgrp_links.next);
	struct scratch *s = map_at(&scratch, 0);

	if (!s)
		return 0;
	s->key.cgroup_set = config.seed;
	s->nr_cgroups = 0;
	for (int i = 0; i < MAX_HIERARCHIES && link && link != head; i++)
		link = cgroup_set_add(link);
	return 0;
}

/* Returns enum cgroup_set_flag. With `chosen`, the task is a target wherever it is. */
__noinline int cgroup_set_classify(int chosen)
{
	struct scratch *s = map_at(&scratch, 0);
	__u8 *known, flags;

	if (!s)
		return 0;
	cgroup_set_find();
	known = bpf_map_lookup_elem(&cgroup_sets, &s->key.cgroup_set);
	flags = known ? *known : cgroup_set_judge();
	if (known && (flags & CGROUP_SET_SENT || !(chosen || flags)))
		return flags;
	if ((chosen || flags) && !cgroup_set_send(flags | (chosen ? CGROUP_SET_CHOSEN : 0)))
		flags |= CGROUP_SET_SENT;
	if (bpf_map_update_elem(&cgroup_sets, &s->key.cgroup_set, &flags, BPF_ANY) == -E2BIG)
		state.cgroup_sets_full = 1;
	return flags;
}
