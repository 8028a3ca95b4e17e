/* What a child of child.h does to itself before it runs its command. */
#pragma once

/* `agent --confined BYTES,CAPABILITIES COMMAND...` */
#define CONFINEMENT_OPTION "--confined"

/* Takes that option's value. It exits rather than go on unconfined. */
void confinement_enter(const char *limits);
