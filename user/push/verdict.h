/* What a reply says of the profile that was sent. */
#pragma once

#include "http/failure.h"
#include "http/reply.h"
#include "push/protocol.h"

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_REJECTED, /* the same request would fail again */
	VERDICT_REFUSED,  /* it may work later. The cause may be the server, or this series. */
	VERDICT_LATER,	  /* it may work later, and any other profile would fare the same */
};

/* `failure` says why it is not accepted. If it is, its text is the server's warning, or empty. */
enum verdict verdict_of(enum protocol protocol, const struct reply *reply, struct failure *failure);
