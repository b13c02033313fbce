/* Reads one port's adaptive routing, or whether it can have virtual ports, for leftovers.c. */
#pragma once

#include "core/pass.h"

/* What one port has answered. */
struct reading {
	unsigned unanswered; /* Gets */
	bool unreachable;    /* it did not answer a standard attribute either */
	bool has_vports;     /* or can have */
};

/* The `arg` of the pass. */
struct readings {
	GHashTable *by_port;
	GHashTable *models; /* by device ID: whether such devices answer at all */
	bool capabilities_only;
};

struct readings *readings_new(void);
void readings_free(struct readings *readings);
/* Whether the device is of a kind that can have either. */
bool vendor_reads_apply(const struct node *node);
void readings_add(struct readings *readings, struct port *port);
/* Reads the node's ports that were added. Adaptive routing goes straight into the model. */
pass_visit_fn vendor_read;
