/* Reads one port's adaptive routing or virtual LIDs, for leftovers.c. */
#pragma once

#include "core/pass.h"

/* What one port has answered. */
struct reading {
	GArray *lids;	     /* of uint16_t: those of its virtual ports */
	unsigned unanswered; /* Gets; unless it ends as 0, `lids` may lack some */
	unsigned top_index;  /* of its virtual ports */
	bool unreachable;    /* it did not answer a standard attribute either */
	bool unreadable;     /* its virtual ports are not laid out as we know them */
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
