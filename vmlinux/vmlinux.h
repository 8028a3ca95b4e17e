/*
 * The kernel fields that the BPF programs read, and nothing else. libbpf finds
 * their offsets in the running kernel's BTF. A type that ends in ___suffix is
 * another spelling of the same kernel type, named for the release that brought it.
 */
#pragma once

#include <linux/types.h>

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_IO_WORKER_RHEL_8 0x20000000 /* where 0x10 marks a thread that runs a virtual CPU */
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

#define VM_EXEC 0x00000004
#define VM_MAYSHARE 0x00000080
#define VM_HUGETLB 0x00400000

#define RWSEM_WRITER_LOCKED 1
#define RT_WRITER_BIAS (1U << 30)
#define I_CTIME_QUERIED (1U << 31)
#define OVERLAYFS_SUPER_MAGIC 0x794c7630

#define MAPLE_NODE_MASK 255UL
#define MAPLE_TYPE_SHIFT 3
#define MAPLE_TYPE_MASK 15

enum pid_type {
	PIDTYPE_TGID = 1 /* 3 in RHEL 8 */
};
enum bpf_func_id___5_13 {
	BPF_FUNC_snprintf___5_13
};
enum maple_type {
	maple_leaf_64 = 1,
	maple_range_64,
	maple_arange_64
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	__s64 counter;
} atomic64_t;

struct rw_semaphore {
	atomic64_t count;
};

struct list_head {
	struct list_head *next;
};

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

/* Files */

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__u32 i_generation;
	unsigned int i_nlink;
	struct timespec64 i_mtime;
	struct timespec64 i_ctime;
};

struct inode___6_6 {
	struct timespec64 __i_ctime;
};

struct inode___6_7 {
	struct timespec64 __i_mtime;
};

struct inode___6_11 {
	__s64 i_mtime_sec;
	__s64 i_ctime_sec;
	__u32 i_mtime_nsec;
	__u32 i_ctime_nsec;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct address_space {
	struct rw_semaphore i_mmap_rwsem;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	struct address_space *f_mapping;
};

struct backing_file {
	struct path user_path;
};

/* Memory */

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	unsigned long pivot[15];
	void *slot[16];
};

struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
};

typedef struct {
	void *vdso;
} mm_context_t;

struct mm_struct {
	struct rb_root mm_rb; /* until 6.0 */
	struct maple_tree mm_mt;
	struct rw_semaphore mmap_lock;
	unsigned long task_size;
	unsigned long start_code;
	unsigned long end_code;
	unsigned long start_stack;
	mm_context_t context;
	struct file *exe_file;
};

struct mm_struct___6_4 {
	int mm_lock_seq;
};

struct mm_struct___6_14 {
	struct seqcount {
		unsigned int sequence;
	} mm_lock_seq;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct rb_node vm_rb; /* until 6.0 */
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

/* Cgroups */

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct kernfs_root {
	__u32 next_generation; /* until 5.4, and RHEL 8.8 */
};

struct cgroup;

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
	__u64 serial_nr;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self; /* first, so a parent state is the parent cgroup */
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct list_head cgrp_links;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

/* Tasks */

struct ns_common {
	unsigned int inum;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	struct pid *pids[4];
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct task_struct {
	void *stack;
	unsigned int flags;
	unsigned int in_execve : 1;
	struct mm_struct *mm;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct list_head thread_node;
	__u64 start_time;
	__u64 self_exec_id;
	char comm[16];
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	struct css_set *cgroups;
	struct thread_struct thread;
};

/* RHEL 8 keeps its structures' layouts for ten years, so what was added or widened lies apart. */
struct task_struct_rh {
	__u64 self_exec_id;
};

struct task_struct___rhel_8 {
	struct task_struct_rh *task_struct_rh;
};

#pragma clang attribute pop
