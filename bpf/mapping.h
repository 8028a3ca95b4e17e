/* From an address to the file that is mapped there. */
#pragma once

#include "file.h"
#include "vma.h"

#define MAX_VMA_TRIES 6

/* Results of mapping_find_original() that are not addresses. */
#define MOVED_WITH_OFFSET 1
#define MOVED_WHOLE 2

/* A semaphore begins with its count. With PREEMPT_RT that is another field, of 32 bits. */
static __always_inline bool is_write_locked(void *semaphore)
{
	__u64 count = kernel_word(semaphore);

	if (bpf_core_field_exists(struct rw_semaphore, count))
		return count & RWSEM_WRITER_LOCKED;
	return (__u32)count == RT_WRITER_BIAS;
}

static __always_inline bool mm_is_write_locked(struct mm_struct *mm)
{
	return is_write_locked((void *)mm + bpf_core_field_offset(mm->mmap_lock));
}

/*
 * Splitting or merging a file's VMA changes vm_start and vm_pgoff one after the other,
 * and a torn pair would give a wrong name. The writer holds both the process's lock and
 * the file's. Either alone is common, and refusing it would lose many samples.
 */
static __always_inline bool vma_may_be_torn(struct mm_struct *mm, struct file *file)
{
	void *space;

	if (!mm_is_write_locked(mm))
		return false;
	space = BPF_CORE_READ(file, f_mapping);
	return is_write_locked(space + bpf_core_field_offset(struct address_space, i_mmap_rwsem));
}

/*
 * Changes with the process, with any of its mappings, and with what is known of any file. It has
 * the drain, so that each drain sees which files are sampled. 0 if the kernel cannot tell.
 */
static __always_inline __u64 mappings_stamp(struct task_struct *task, struct mm_struct *mm)
{
	struct mm_struct___6_14 *v6_14 = (void *)mm;
	struct mm_struct___6_4 *v6_4 = (void *)mm;
	__u32 changes;

	if (bpf_core_field_exists(v6_14->mm_lock_seq.sequence))
		changes = BPF_CORE_READ(v6_14, mm_lock_seq.sequence);
	else if (bpf_core_field_exists(v6_4->mm_lock_seq))
		changes = BPF_CORE_READ(v6_4, mm_lock_seq);
	else
		return 0;
	if (mm_is_write_locked(mm))
		return 0;
	return hash_add(hash_add(process_identity(task), changes),
			(__u64)state.drain << 32 | state.files_version);
}

/* A CPU often samples one process twice in a row, and then need not read its mappings again. */
__noinline int mappings_begin(void)
{
	struct scratch *s = map_at(&scratch, 0);
	__u64 stamp;

	if (!s)
		return 0;
	stamp = mappings_stamp(current_task(), (void *)s->mm);
	if (!stamp || stamp != s->mappings_stamp)
		s->nr_mappings = 0;
	/* A file may be written to while it is mapped. */
	for (__u32 i = 0; stamp && i < NR_CACHED_MAPPINGS && i < s->nr_mappings; i++) {
		struct inode *inode = (void *)s->mappings[i].inode;

		if (inode && inode_hash_times((__u64)inode) != s->mappings[i].inode_times)
			s->nr_mappings = 0;
	}
	s->mappings_stamp = stamp;
	return 0;
}

static __always_inline struct mapping *mapping_in_slot(struct scratch *s, __u32 slot)
{
	return &s->mappings[slot % NR_CACHED_MAPPINGS];
}

/* Fills the next mapping slot's range, and s->vm_file, from what vma_find() gave. Returns enum
 * stop. */
__noinline int mapping_read_vma(__u64 found, __u64 address)
{
	struct scratch *s = map_at(&scratch, 0);
	struct vm_area_struct *vma = (void *)found;
	struct mapping *mapping;
	struct mm_struct *mm;
	struct file *file;
	__u64 flags, pgoff;

	if (!s)
		return STOP_BAD_ADDRESS;
	mm = (void *)s->mm;
	mapping = mapping_in_slot(s, s->nr_mappings);
	mapping->start = BPF_CORE_READ(vma, vm_start);
	mapping->end = BPF_CORE_READ(vma, vm_end);
	pgoff = BPF_CORE_READ(vma, vm_pgoff);
	flags = BPF_CORE_READ(vma, vm_flags);
	file = BPF_CORE_READ(vma, vm_file);
	if (vma && vma_was_freed(mapping->start, mapping->end))
		return STOP_MAPPING_CHANGING;
	if (address < mapping->start || address >= mapping->end || BPF_CORE_READ(vma, vm_mm) != mm)
		return mm_is_write_locked(mm) ? STOP_MAPPING_CHANGING : STOP_BAD_ADDRESS;
	if (!(flags & VM_EXEC))
		return STOP_BAD_ADDRESS;

	/* Loaders map files privately. These two are how programs map memory of their own. */
	if (flags & (VM_MAYSHARE | VM_HUGETLB))
		file = NULL;
	if (file && (vma_may_be_torn(mm, file) || BPF_CORE_READ(vma, vm_start) != mapping->start ||
		     BPF_CORE_READ(vma, vm_pgoff) != pgoff))
		return STOP_MAPPING_CHANGING;
	mapping->file_off = pgoff << config.page_shift;
	s->vm_file = (__u64)file;
	return STOP_NOT_YET;
}

/*
 * For anonymous code in the next mapping slot that lies between two mappings of one file. Segments
 * leave no hole for anything else, so it is a copy of that file's code. Sets s->vm_file, and
 * returns MOVED_WITH_OFFSET if a part of the segment has stayed, MOVED_WHOLE if none has, or 0.
 */
static __always_inline __u64 mapping_find_between(struct scratch *s, struct mapping *mapping)
{
	struct vm_area_struct *below, *above, *rest;
	struct mm_struct *mm = (void *)s->mm;
	struct file *file;
	__u64 start;

	below = (void *)vma_find(s->mm, mapping->start - 1);
	file = BPF_CORE_READ(below, vm_file);
	if (!file || BPF_CORE_READ(below, vm_flags) & (VM_MAYSHARE | VM_HUGETLB))
		return 0;
	above = (void *)vma_find(s->mm, mapping->end);
	if (BPF_CORE_READ(above, vm_file) != file || vma_may_be_torn(mm, file))
		return 0;
	s->vm_file = (__u64)file;
	s->file.start = BPF_CORE_READ(below, vm_start);
	s->file.end = BPF_CORE_READ(below, vm_end);
	rest = BPF_CORE_READ(below, vm_flags) & VM_EXEC ? below : above;
	if (!(BPF_CORE_READ(rest, vm_flags) & VM_EXEC))
		return MOVED_WHOLE;
	start = BPF_CORE_READ(rest, vm_start);
	if (vma_was_freed(start, BPF_CORE_READ(rest, vm_end))) {
		s->vm_file = 0;
		return 0;
	}
	mapping->file_off =
		(BPF_CORE_READ(rest, vm_pgoff) << config.page_shift) + mapping->start - start;
	return MOVED_WITH_OFFSET;
}

/*
 * Some programs copy their code into anonymous memory at the same address, to get huge pages.
 * If the next mapping slot holds such a copy, sets s->vm_file to the file that it came from, and
 * returns MOVED_WITH_OFFSET once it has set the slot's file_off. If no part of the segment has
 * stayed, only the file's first executable segment can be recognised: the result is then its
 * address for a program, and MOVED_WHOLE for a library.
 */
static __always_inline __u64 mapping_find_original(struct scratch *s, __u64 address)
{
	struct mapping *mapping = mapping_in_slot(s, s->nr_mappings);
	struct mm_struct *mm = (void *)s->mm;
	__u64 moved;

	if (mapping->start == (__u64)BPF_CORE_READ(mm, context.vdso))
		return 0;
	moved = mapping_find_between(s, mapping);
	if (moved == MOVED_WITH_OFFSET || address < BPF_CORE_READ(mm, start_code) ||
	    address >= BPF_CORE_READ(mm, end_code))
		return moved;
	s->vm_file = (__u64)BPF_CORE_READ(mm, exe_file);
	return BPF_CORE_READ(mm, start_code);
}

/* Sets the file_off of moved code, and returns whether that is the file's code after all. */
static __always_inline bool mapping_find_file_off(struct mapping *mapping, __u64 text,
						  __u64 address)
{
	const struct unwind_table_header *header = &mapping->file.header;
	__u64 page_mask = (1ULL << config.page_shift) - 1;

	if (text == MOVED_WHOLE) {
		text = mapping->start + (header->text_off & page_mask);
		if (((text + header->text_size + page_mask) & ~page_mask) != mapping->end)
			return false;
	}
	mapping->file_off = header->text_off + mapping->start - text;
	return address - text < header->text_size;
}

/*
 * Finds which file or generated code the mapping in the next slot holds. `text` is the result of
 * mapping_find_original(), or 0. Returns enum stop.
 */
static __always_inline int mapping_identify(struct scratch *s, __u64 address, __u64 text)
{
	struct task_struct *task = current_task();
	struct mapping *mapping;
	__u64 code_id;
	struct mm_struct *mm;

	mm = (void *)s->mm;
	mapping = mapping_in_slot(s, s->nr_mappings);
	mapping->is_generated = false;
	mapping->inode = 0;
	s->file.origin = ORIGIN_FILE;
	s->file.start = mapping->start;
	s->file.end = mapping->end;

	if (!s->vm_file && mapping->start == (__u64)BPF_CORE_READ(mm, context.vdso)) {
		mapping->file_off = 0;
		s->file.origin = s->walk.is_32_bit ? ORIGIN_VDSO_32 : ORIGIN_VDSO;
		code_id = CODE_VDSO;
		/* This image is read from the process, so only its own container may trust it. */
		if (s->walk.is_32_bit)
			code_id |= BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	} else {
		struct file *file = (void *)s->vm_file;

		if (!file)
			goto anonymous;
		mapping->inode = (__u64)BPF_CORE_READ(file, f_inode);
		mapping->inode_times = inode_hash_times(mapping->inode);
		code_id = file_identity(s->vm_file, mapping->inode_times);
	}

	file_look_up(s, s->vm_file, code_id, &mapping->file);
	if (mapping->file.status == TABLE_NOT_ELF)
		goto anonymous;
	if (!text || text == MOVED_WITH_OFFSET)
		return STOP_NOT_YET;
	if (mapping->file.status != TABLE_READY)
		return mapping->file.status == TABLE_PENDING ? STOP_TABLE_PENDING : STOP_NO_TABLE;
	if (mapping_find_file_off(mapping, text, address))
		return STOP_NOT_YET;
anonymous:
	mapping->is_generated = true;
	s->file.origin = ORIGIN_GENERATED;
	file_look_up(s, 0, process_identity(task) | CODE_IS_FILE, &mapping->file);
	return STOP_NOT_YET;
}

/*
 * Returns the slot of the mapping that holds address, or a negated enum stop. It lies on the
 * deepest chains of calls, so its own parts are inlined, and nothing that it calls nests more than
 * two deep.
 */
__noinline int mapping_find(__u64 address)
{
	struct scratch *s = map_at(&scratch, 0);
	int stop = STOP_MAPPING_CHANGING;
	__u64 text = 0;

	if (!s)
		return -STOP_BAD_ADDRESS;
	for (int i = 0; i < NR_CACHED_MAPPINGS && (__u32)i < s->nr_mappings; i++)
		if (address - s->mappings[i].start < s->mappings[i].end - s->mappings[i].start)
			return i;

	for (int i = 0; i < MAX_VMA_TRIES && stop == STOP_MAPPING_CHANGING; i++)
		stop = mapping_read_vma(vma_find(s->mm, address), address);
	if (!stop && !s->vm_file)
		text = mapping_find_original(s, address);
	if (!stop)
		stop = mapping_identify(s, address, text);
	/*
	 * A failure leaves a slot half filled, moved code may fill only a part of its mapping, and
	 * BPF itself may yet change a file's entry.
	 */
	if (stop || text || !mapping_in_slot(s, s->nr_mappings)->file.reported)
		s->mappings_stamp = 0;
	return stop ? -stop : (int)(s->nr_mappings++ % NR_CACHED_MAPPINGS);
}

#if !BASIC_BUILD || VISITING
/*
 * For walk_find_file(). Returns the inode and sets s->file.code_id, or returns 0. The mapping takes
 * no slot, as those hold only code.
 */
__noinline __u64 mapping_find_file(__u64 address)
{
	struct scratch *s = map_at(&scratch, 0);
	struct vm_area_struct *vma;
	struct file_entry entry;
	__u64 file, inode;

	if (!s)
		return 0;
	vma = (void *)vma_find(s->mm, address);
	s->file.origin = ORIGIN_FILE;
	s->file.start = BPF_CORE_READ(vma, vm_start);
	s->file.end = BPF_CORE_READ(vma, vm_end);
	file = (__u64)BPF_CORE_READ(vma, vm_file);
	if (!file || address - s->file.start >= s->file.end - s->file.start ||
	    vma_was_freed(s->file.start, s->file.end) || (__u64)BPF_CORE_READ(vma, vm_mm) != s->mm)
		return 0;
	inode = (__u64)BPF_CORE_READ((struct file *)file, f_inode);
	file_look_up(s, file, file_identity(file, inode_hash_times(inode)), &entry);
	/* A program that has the runtime and its assemblies in one file is not read. */
	return entry.has_interpreter || entry.status == TABLE_NOT_ELF ? 0 : inode;
}
#endif
