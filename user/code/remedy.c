#include "code/remedy.h"

#include "kernel/rights.h"
#include "runtime/jit_runtime.h"

#define STRIPPED "install its debug symbols, or do not strip it"

static const char *remedy_for_stripping(const struct code_files *files,
					const struct code_file *file)
{
	if (!file->build_id[0] || file->path[0] == '[')
		return STRIPPED;
	return files->missing.fetchers ? STRIPPED "; no debuginfod server has supplied them"
				       : STRIPPED "; --debuginfod URL fetches them from a server";
}

static const char *remedy_for_loading(const struct code_file *file)
{
	if (file->life.trouble == TROUBLE_GONE && file->is_out_of_sight)
		return "its process is outside the agent's PID namespace; give the agent the host's PIDs";
	if (file->life.trouble == TROUBLE_FORBIDDEN && !rights_missing(RIGHTS_FOR_FILES))
		return "its file system refuses even root; mount FUSE with allow_other, or export NFS with no_root_squash";
	if (file->life.trouble)
		return trouble_facts(file->life.trouble)->remedy;
	if (file->life.state == FILE_LOADING)
		return trouble_facts(TROUBLE_TIMED_OUT)->remedy;
	return file->is_damaged ? "see the warning about it" : NULL;
}

const char *remedy_for_stop(const struct code_files *files, const struct code_file *file,
			    enum stop stop)
{
	/* Generated code that no runtime's walker knows is followed by its frame pointers. */
	if (file->jit && !jit_maps_is_walked(&files->jit_maps, file->jit) &&
	    (stop == STOP_BAD_FRAME || stop == STOP_BAD_ADDRESS || stop == STOP_UNREADABLE_STACK))
		return jit_runtime_stack_remedy(file->jit->reading.runtime);
	if (stop == STOP_NO_TABLE)
		return remedy_for_loading(file) ?: "raise --limit tables=SIZE";
	if (stop == STOP_TABLE_PENDING)
		return remedy_for_loading(file);
	if (stop == STOP_NO_RULE && file->parts && file->parts->trouble)
		return trouble_facts(file->parts->trouble)->remedy;
	if (stop == STOP_NO_RULE && file->holds_dotnet && file->path && !jit_runtime_of(file->path))
		return "the assemblies inside a single-file .NET program are not read; publish it without PublishSingleFile";
	if (stop == STOP_NO_RULE)
		return "build it with -fasynchronous-unwind-tables, or install its debug file";
	if (stop == STOP_UNSUPPORTED_RULE)
		return "the agent cannot follow its unwind rules there, and no build flag helps; report the file as a bug";
	return NULL;
}

const char *remedy_subject(const struct code_files *files, const struct code_file *file)
{
	const struct jit_process *jit = file->jit;

	if (jit && !jit->reading.inode && !jit->entries.count && !jit_process_refusal(jit) &&
	    jit_maps_is_walked(&files->jit_maps, jit))
		return "[generated code]";
	return file->path;
}

const char *remedy_for_names(const struct code_files *files, const struct code_file *file)
{
	if (file->jit)
		return jit_process_remedy(file->jit,
					  jit_maps_is_walked(&files->jit_maps, file->jit));
	if (file->names.state == NAMES_REFUSED)
		return "raise --max-memory";
	if (file->names.namer_trouble == TROUBLE_CRASHED ||
	    file->names.namer_trouble == TROUBLE_TIMED_OUT)
		return "see the warning about it";
	if (file->names.namer_trouble)
		return trouble_facts(file->names.namer_trouble)->remedy;
	if (file->names.state != NAMES_WANTED && !file->is_damaged &&
	    file->names.parts[NAMES_TABLE])
		return remedy_for_stripping(files, file);
	return remedy_for_loading(file) ?: STRIPPED;
}
