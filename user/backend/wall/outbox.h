/* The message that the visitor is filling. If the agent has gone, sending ends the process. */
#pragma once

#include <sys/uio.h>

#include "backend/wall/messages.h"

struct outbox {
	byte_vec bytes;
	uint64_t sent_ns;
};

/* Adds a record made of the parts. Sends the earlier ones first if it would not fit. */
void outbox_add(struct outbox *outbox, enum visit_record_kind kind, const struct iovec *parts,
		size_t nr_parts);
void outbox_send(struct outbox *outbox);

static inline void outbox_add_glance(struct outbox *outbox, struct glance glance)
{
	outbox_add(outbox, VISIT_GLANCE, &(struct iovec){ &glance, sizeof(glance) }, 1);
}
