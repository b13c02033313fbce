/* One InfiniBand port that sends and receives MADs: libibumad's, or a modelled fabric's. */
#pragma once

#include "ib/mad.h"

/* The far end of a MAD. A reply reuses the address of its request, whole. */
struct mad_address {
	uint32_t qpn;  /* 0: that of the MAD's class */
	uint32_t qkey; /* 0: that of the MAD's class */
	uint16_t lid;
	uint16_t pkey_index;
	uint8_t sl;
	uint8_t path_bits;
	bool has_grh;
	uint8_t gid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint32_t flow_label;
	uint8_t gid[GID_SIZE];
};

struct mad_message {
	struct mad_address address;
	const uint8_t *mad;
	size_t length;
	uint64_t received_us; /* by loop_now_us() */
	bool timed_out;	      /* the header of a MAD that we sent, handed back by the kernel */
};

struct transport {
	uint64_t port_guid;
	uint8_t port_number;

	/* As umad_send(): 0, or a negative errno. */
	int (*send)(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, unsigned timeout_ms, unsigned retries);

	/* Marks the port as a manager's once more, if something has cleared IsSM. */
	void (*reclaim)(struct transport *transport);

	/* Set by the transport's user; called on the loop. */
	void (*receive)(void *receiver, const struct mad_message *message);
	void *receiver;
};
