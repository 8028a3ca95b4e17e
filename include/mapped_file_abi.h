/* What a walker learns of a file that its process has mapped, as code or as data. */
#pragma once

#include <linux/types.h>

struct mapped_file {
	__u64 code_id;		/* 0 if there is none */
	__u64 changed_after_ms; /* from the start of the program; 0 if it has not changed since */
};
