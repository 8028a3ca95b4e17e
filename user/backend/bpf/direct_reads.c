#include "backend/bpf/direct_reads.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "base/memory.h"
#include "sampler_abi.h"

static const struct {
	const char *name;
	enum bpf_prog_type type;
} sections[] = { { "perf_event", BPF_PROG_TYPE_PERF_EVENT },
		 { "raw_tp", BPF_PROG_TYPE_RAW_TRACEPOINT } };

struct direct_reads {
	int cast_id; /* these two are in the kernel's BTF */
	int number_type_id;
	size_t nr_handlers;
	int handlers[ARRAY_SIZE(sections)];
};

static bool is_move_of(const struct bpf_insn *insn, int constant)
{
	return insn->imm == constant && (insn->code == (BPF_ALU | BPF_MOV | BPF_K) ||
					 insn->code == (BPF_ALU64 | BPF_MOV | BPF_K));
}

static int link_calls(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	const struct direct_reads *reads = (void *)cookie;
	size_t count = bpf_program__insn_cnt(program);
	scoped(free_p) struct bpf_insn *code = mem_resize(NULL, count, sizeof(*code));

	memcpy(code, bpf_program__insns(program), count * sizeof(*code));
	for (struct bpf_insn *insn = code; insn < code + count; insn++) {
		if (insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
		    insn->imm == UNLINKED_RDONLY_CAST) {
			insn->src_reg = BPF_PSEUDO_KFUNC_CALL;
			insn->imm = reads->cast_id;
		} else if (is_move_of(insn, UNLINKED_NUMBER_TYPE)) {
			insn->imm = reads->number_type_id;
		}
	}
	return bpf_program__set_insns(program, code, count);
}

int direct_reads_new(const struct kernel_types *kernel, struct direct_reads **ret)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = link_calls);
	int cast_id = kernel_types_find(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC);
	int number_type_id = kernel_types_find(kernel, "timespec64", BTF_KIND_STRUCT);
	struct direct_reads *reads;

	if (cast_id < 0 || number_type_id < 0)
		return -ENOTSUP;
	reads = mem_zalloc(sizeof(*reads));
	*reads = (struct direct_reads){ cast_id, number_type_id };
	options.cookie = (long)reads;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		int handler = libbpf_register_prog_handler(sections[i].name, sections[i].type, 0,
							   &options);

		if (handler < 0) {
			direct_reads_free(reads);
			return handler;
		}
		reads->handlers[reads->nr_handlers++] = handler;
	}
	*ret = reads;
	return 0;
}

void direct_reads_free(struct direct_reads *reads)
{
	while (reads && reads->nr_handlers)
		libbpf_unregister_prog_handler(reads->handlers[--reads->nr_handlers]);
	free(reads);
}
