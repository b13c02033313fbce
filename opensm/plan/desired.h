/*
 * The desired state. A planning function says what the blocks of one attribute should hold at a
 * port. It changes nothing and sends nothing: apply/reconciler.h does the rest.
 */
#pragma once

#include "core/sm.h"

struct desired {
	const struct sm *sm;
	const struct routes *routes; /* about to be put in force; NULL before they are computed */
	unsigned sl_stride;	     /* that goes with them: plan/sl_layout.h */

	/* `data` has SMP_DATA_SIZE bytes. A block that the device lacks is passed over. */
	void (*want)(struct desired *desired, struct port *port, unsigned block,
		     const uint8_t *data);
	bool incomplete; /* for the function to set if something has to be read first */
};

typedef void plan_fn(struct desired *desired, struct port *port);
