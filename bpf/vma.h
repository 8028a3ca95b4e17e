/*
 * Finds the VMA of an address by reading the kernel's own tree, with no lock: the
 * maple tree from Linux 6.1, the red-black tree before. The tree may change
 * under the walk, so the caller checks what it gets.
 */
#pragma once

#include "maps.h"

/* 60,000 mappings make a red-black tree of 29 levels. */
#define MAX_RB_LEVELS 40
#define MAX_MAPLE_LEVELS 10

#define MAPLE_ARANGE_PIVOTS 9

/* A found VMA is told from the next node by this bit. */
#define VMA_FOUND 1UL
/* With this one too, the rest is the address of the maple pivot at which a gap ends. */
#define VMA_GAP 2UL

/* A search that finds no VMA leaves what it learned: nothing is mapped from first to last. */
static __always_inline void vma_note_gap(__u64 first, __u64 last)
{
	struct scratch *s = map_at(&scratch, 0);

	if (s)
		s->gap = (struct data_range){ first, last - first + 1 };
}

__noinline __u64 vma_descend_maple(__u64 entry, __u64 address)
{
	__u32 type = entry >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK;
	void *node = (void *)(entry & ~MAPLE_NODE_MASK);
	struct scratch *s = map_at(&scratch, 0);
	__u64 index = 0, slot;
	void *slots;

	if (!s || !bpf_core_type_exists(struct maple_arange_64))
		return 0;
	if (bpf_probe_read_kernel(s->pivots, sizeof(s->pivots),
				  node + bpf_core_field_offset(struct maple_range_64, pivot)))
		return 0;
	slots = node + bpf_core_field_offset(struct maple_range_64, slot);
	if (type == bpf_core_enum_value(enum maple_type, maple_arange_64)) {
		slots = node + bpf_core_field_offset(struct maple_arange_64, slot);
		s->pivots[MAPLE_ARANGE_PIVOTS] = 0;
	}
	/* A pivot is the last address of its slot. A zero one stands for the node's end. */
	while (index < MAPLE_PIVOTS && s->pivots[index] - 1 < address - 1)
		index++;
	slot = kernel_word(slots + index * sizeof(slot));
	if (type != bpf_core_enum_value(enum maple_type, maple_leaf_64))
		return slot;
	if (!slot && index < MAPLE_PIVOTS)
		return ((__u64)node + bpf_core_field_offset(struct maple_range_64, pivot) +
			index * sizeof(slot)) |
		       VMA_GAP | VMA_FOUND;
	return slot | VMA_FOUND;
}

__noinline __u64 vma_descend_rb(__u64 entry, __u64 address)
{
	struct rb_node *node = (void *)entry;
	struct vm_area_struct *vma;
	__u64 edge;

	if (!bpf_core_field_exists(struct vm_area_struct, vm_rb))
		return 0;
	vma = (void *)node - bpf_core_field_offset(struct vm_area_struct, vm_rb);
	if (address < (edge = BPF_CORE_READ(vma, vm_start))) {
		entry = (__u64)BPF_CORE_READ(node, rb_left);
		if (!entry)
			vma_note_gap(address, edge - 1);
	} else if (address >= (edge = BPF_CORE_READ(vma, vm_end))) {
		entry = (__u64)BPF_CORE_READ(node, rb_right);
		if (!entry)
			vma_note_gap(edge, address);
	} else {
		entry = (__u64)vma | VMA_FOUND;
	}
	return entry;
}

/*
 * From Linux 6.4 to 6.14, freeing a VMA puts its rcu_head where its start and end were: NULL or a
 * kernel address, and a kernel address. It would seem to hold every address.
 */
static __always_inline bool vma_was_freed(__u64 start, __u64 end)
{
	return (__s64)start <= 0 || (__s64)end <= 0;
}

static __always_inline void vma_note_maple_gap(const __u64 *pivot, __u64 address)
{
	/* Before a node's first pivot lies the address of its parent, which is the kernel's. */
	__u64 before = kernel_word(pivot - 1), last = kernel_word(pivot);

	vma_note_gap(before < address ? before + 1 : address, last > address ? last : address);
}

/* 0 if there is none. */
__noinline __u64 vma_find(__u64 mm_address, __u64 address)
{
	struct mm_struct *mm = (void *)mm_address;
	__u64 entry;

	if (bpf_core_field_exists(mm->mm_rb)) {
		entry = (__u64)BPF_CORE_READ(mm, mm_rb.rb_node);
		for (int i = 0; i < MAX_RB_LEVELS && entry && !(entry & VMA_FOUND); i++)
			entry = vma_descend_rb(entry, address);
	} else {
		entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
		for (int i = 0; i < MAX_MAPLE_LEVELS && entry && !(entry & VMA_FOUND); i++)
			entry = vma_descend_maple(entry, address);
	}
	if (!(entry & VMA_FOUND))
		return 0;
	if (!(entry & VMA_GAP))
		return entry - VMA_FOUND;
	vma_note_maple_gap((void *)(entry - VMA_FOUND - VMA_GAP), address);
	return 0;
}
