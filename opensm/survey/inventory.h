/*
 * Asks NVIDIA's devices, with Gets alone, what no standard attribute tells: the version of their
 * firmware, and the labels of the cables that are plugged into them.
 */
#pragma once

#include "core/pass.h"

enum { LABEL_BYTES = 16, MODULE_BYTES_READ = 96 };

/* One end of a cable: its plug, or a transceiver. */
struct module {
	const char *problem; /* why there is no label; NULL if there is, or if it was not asked */
	const char *form;    /* such as "QSFP28"; NULL unless it has a label */
	char vendor[LABEL_BYTES + 1], part[LABEL_BYTES + 1], serial[LABEL_BYTES + 1];
};

struct device {
	uint64_t guid;
	uint32_t vendor_id;
	uint16_t device_id;
	uint8_t port_count;
	const char *problem; /* why there is no firmware version; NULL if there is */
	uint32_t firmware[3];
	char board[LABEL_BYTES + 1]; /* the PSID; it may be empty */

	struct module *modules;		   /* by port number */
	uint8_t memory[MODULE_BYTES_READ]; /* of the module that is being read */
};

struct inventory {
	GHashTable *devices;  /* by node GUID: those that the pass has visited */
	GHashTable *silences; /* by device ID */
	unsigned port;	      /* the only one whose module is wanted; 0 for all */
};

struct inventory *inventory_new(void);
void inventory_free(struct inventory *inventory);
/* `visit` is one of the two below. The pass has `inventory` as its `arg`. */
struct pass *inventory_read(struct inventory *inventory, struct sm *sm, GPtrArray *nodes,
			    pass_visit_fn *visit, pass_done_fn *done, void *creator);
pass_visit_fn read_firmware, read_modules;

/* Such as "20.31.1014", for g_free(). */
char *firmware_text(const struct device *device);
/* Such as "ConnectX-6", or else "0002c9:1234"; for g_free(). */
char *device_model(const struct device *device);
