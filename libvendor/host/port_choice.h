/* Which of the host's ports to manage the fabric from. */
#pragma once

#include <infiniband/umad.h>

#include "host.h"

struct local_port {
	char device[UMAD_CA_NAME_LEN];
	unsigned number;
	uint64_t guid;
	bool ethernet;
	bool linked;
	bool sm_disabled; /* no QP0: a virtual function, or the GSI half of a split device */
};

/* The same port twice, unless the device is split. */
struct port_choice {
	struct local_port smi, gsi;
};

/* Of struct local_port, in order of device name and port number. */
GArray *local_ports_list(void);
bool port_choose(const GArray *ports, const struct port_filter *filter, struct port_choice *choice,
		 GError **error);

/* Why a port's umad or issm device could not be used, from an errno; always false. */
bool port_explain(const struct local_port *port, int cause, GError **error);
