/* A mapped file's identity, and the report that lets user space open it. */
#pragma once

#include "process.h"
#include "ring.h"

struct inode_times {
	__s64 mtime[2]; /* seconds and nanoseconds */
	__s64 ctime[2];
};

static __always_inline struct inode_times inode_read_times(struct inode *inode)
{
	struct inode___6_11 *v6_11 = (void *)inode;
	struct inode___6_7 *v6_7 = (void *)inode;
	struct inode___6_6 *v6_6 = (void *)inode;
	struct inode_times t = {};

	if (bpf_core_field_exists(v6_11->i_mtime_sec)) {
		t.mtime[0] = BPF_CORE_READ(v6_11, i_mtime_sec);
		t.mtime[1] = BPF_CORE_READ(v6_11, i_mtime_nsec);
		t.ctime[0] = BPF_CORE_READ(v6_11, i_ctime_sec);
		/* From Linux 6.13, a stat() sets this bit. */
		t.ctime[1] = BPF_CORE_READ(v6_11, i_ctime_nsec) & ~I_CTIME_QUERIED;
	} else {
		if (bpf_core_field_exists(v6_7->__i_mtime))
			bpf_core_read(t.mtime, sizeof(t.mtime), &v6_7->__i_mtime);
		else
			bpf_core_read(t.mtime, sizeof(t.mtime), &inode->i_mtime);
		if (bpf_core_field_exists(v6_6->__i_ctime))
			bpf_core_read(t.ctime, sizeof(t.ctime), &v6_6->__i_ctime);
		else
			bpf_core_read(t.ctime, sizeof(t.ctime), &inode->i_ctime);
	}
	return t;
}

/* The hash of a file's times changes when it stops being fresh, too. */
__noinline __u64 inode_hash_times(__u64 inode)
{
	struct inode_times t = inode_read_times((void *)inode);
	__u64 hash = config.seed;

	/* The first test spares nearly all files a reading of the clock. */
	if (t.ctime[0] + 2 >= state.drain_wall_s &&
	    file_is_fresh(t.ctime[0], t.ctime[1], state.boot_wall_ns + bpf_ktime_get_ns(),
			  state.tick_ns))
		hash = ~hash;
	hash = hash_add(hash, t.mtime[0] << 30 ^ t.mtime[1]);
	return hash_add(hash, t.ctime[0] << 30 ^ t.ctime[1]);
}

#if !BASIC_BUILD || VISITING
/*
 * When the process's program began, at the latest: the start of its oldest thread but the first.
 * The first may be far older, as when a script prepares the files and then executes the program.
 * Threads are listed by age, and an exec leaves only one.
 */
static __always_inline __u64 program_start_ns(struct task_struct *task)
{
	__u64 node_off = bpf_core_field_offset(struct task_struct, thread_node);
	struct task_struct *first = BPF_CORE_READ(task, group_leader);
	struct list_head *second = BPF_CORE_READ(first, thread_node.next);
	struct task_struct *oldest = (void *)second - node_off;

	if (BPF_CORE_READ(second, next) == (void *)first + node_off) /* the list's head */
		oldest = first;
	return BPF_CORE_READ(oldest, start_time);
}

/* See struct mapped_file. Deleting a file changes its ctime, so then only its mtime counts. */
__noinline __u64 inode_changed_after_ms(__u64 address)
{
	struct inode *inode = (void *)address;
	struct inode_times t = inode_read_times(inode);
	__s64 after_ns = BPF_CORE_READ(inode, i_nlink) ? t.ctime[0] * 1000000000 + t.ctime[1]
						       : t.mtime[0] * 1000000000 + t.mtime[1];

	after_ns -= (__s64)(state.boot_wall_ns + program_start_ns(current_task()));
	return after_ns > 0 ? (__u64)after_ns / 1000000 : 0;
}
#endif

/* Images reset mtimes, file systems reuse inodes, and `cp -p` changes only the ctime. */
__noinline __u64 file_identity(__u64 address, __u64 times_hash)
{
	struct file *file = (void *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 device = BPF_CORE_READ(inode, i_sb, s_dev);
	__u64 hash = hash_add(config.seed, device << 32 | BPF_CORE_READ(inode, i_generation));

	hash = hash_add(hash, BPF_CORE_READ(inode, i_ino));
	hash = hash_add(hash, BPF_CORE_READ(inode, i_size));
	return hash_add(hash, times_hash) | CODE_IS_FILE;
}

/*
 * From Linux 6.7 a mapping of an overlayfs file holds the layer's path, and the path
 * that the process used is in the enclosing backing_file. The flag that marks one has
 * moved between releases, so look at what would be that path instead.
 */
static __always_inline struct path *file_user_path(struct file *file)
{
	struct backing_file *backing = (void *)file;
	struct super_block *sb;

	if (bpf_core_field_exists(backing->user_path)) {
		sb = BPF_CORE_READ(backing, user_path.dentry, d_sb);
		if (BPF_CORE_READ(sb, s_magic) == OVERLAYFS_SUPER_MAGIC &&
		    sb == BPF_CORE_READ(backing, user_path.mnt, mnt_sb))
			return (void *)backing + bpf_core_field_offset(backing->user_path);
	}
	return (void *)file + bpf_core_field_offset(file->f_path);
}

/* Moves the path walk one name, or one mount, upward. Returns whether to go on. */
__noinline int file_climb(void)
{
	struct scratch *s = map_at(&scratch, 0);
	struct dentry *dentry, *parent;
	struct mount *mount;

	if (!s)
		return 0;
	dentry = (void *)s->dentry;
	mount = (void *)s->mount;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		s->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		s->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		s->file.path.cut = s->mount != (__u64)mount;
		return (int)s->file.path.cut;
	}
	parent = BPF_CORE_READ(dentry, d_parent);
	s->dentry = (__u64)parent;
	return path_add(&s->file.path, BPF_CORE_READ(dentry, d_name.name)) && parent != dentry;
}

/* The caller has set the record's origin, code ID and range. file is 0 for a vDSO or generated
 * code.
 */
__noinline int file_report(__u64 address)
{
	struct scratch *s = map_at(&scratch, 0);
	struct task_struct *task = current_task();
	struct file *file = (void *)address;
	struct path *path = file_user_path(file);

	if (!s)
		return -1;
	s->file.kind = RECORD_FILE;
	s->file.size = BPF_CORE_READ(file, f_inode, i_size);
	s->file.inode = BPF_CORE_READ(file, f_inode, i_ino);
	s->file.device = BPF_CORE_READ(file, f_inode, i_sb, s_dev);
	s->file.tid = task_tid(task);
	s->file.mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	s->dentry = (__u64)BPF_CORE_READ(path, dentry);
	s->mount = (__u64)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);
	path_begin(&s->file.path);
	for (int i = 0; i < MAX_PATH_PARTS && file_climb(); i++)
		;
	return ring_send_with_path(s, &s->file, &s->file.path, true);
}

/* Copies what is known of code_id into entry, and reports the file if that is due. */
static __always_inline void file_look_up(struct scratch *s, __u64 file, __u64 code_id,
					 struct file_entry *entry)
{
	struct file_entry *known = bpf_map_lookup_elem(&files, &code_id);
	__u32 drain = state.drain;

	s->file.code_id = code_id;
	if (known) {
		*entry = *known;
		if (*(volatile __u64 *)&known->code_id != code_id) {
			*entry = (struct file_entry){ .code_id = code_id };
			return;
		}
		if (entry->sampled_in_drain != drain)
			known->sampled_in_drain = drain;
		if (!entry->reported && !file_report(file))
			known->reported = 1;
		return;
	}

	*entry =
		(struct file_entry){ .code_id = code_id, .sampled_in_drain = drain, .reported = 1 };
	if (bpf_map_update_elem(&files, &code_id, entry, BPF_NOEXIST) == -E2BIG) {
		/* Report it all the same, for its names. */
		state.files_full = 1;
		ring_request_drain(s);
	}
	if (file_report(file)) {
		bpf_map_delete_elem(&files, &code_id);
		entry->reported = 0;
	}
}
