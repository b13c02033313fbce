/*
 * Virtual ports (SR-IOV): the guests of an adapter's port that have a state, P_Keys and usually a
 * LID of their own. See docs/internals/virtual-ports.md.
 *
 * One that goes Down stays in the model with its GUID and LID, so its return changes no route.
 */
#pragma once

#include "ib/nvidia.h"
#include "model/fabric.h"

/* More than any adapter has. They bound what a host can make us read and keep. */
enum { VPORT_INDEX_MAX = 1024, VPORT_PKEY_BLOCKS_MAX = 32 };
enum { VPORT_FAILURES_TOLERATED = 3 }; /* in a row; then only the light sweep tries again */

/* Why a virtual port that is not Down is kept out of the subnet. */
enum vport_refusal {
	VPORT_ADMITTED,
	VPORT_LEFT_ALONE, /* with all of its adapter's */
	VPORT_NO_GUID,
	VPORT_PHYSICAL_GUID,
	VPORT_GUID_IN_USE,
	VPORT_WRONG_HOST,
	VPORT_OTHER_TENANT,
};

struct vport {
	/* First, so that each leads to the other. It has a GUID only once that is admitted. */
	struct endpoint endpoint;

	/* What the device says of it, or else the last master. */
	uint8_t info[VPORT_INFO_SIZE];
	uint8_t node_info[VNODE_INFO_SIZE];
	uint8_t description[NODE_DESCRIPTION_SIZE]; /* as sent, for the SA: never print it */
	uint8_t (*pkey_blocks)[SMP_DATA_SIZE];
	uint32_t pkey_blocks_known; /* a bit each */
	struct pkey_table *pkeys;   /* the same, as last read whole */
	bool stale;		    /* `info` is to be read again */
	bool described;		    /* `node_info` and `description` need not be */

	bool announced;		  /* subscribers have been told of it (trap 64) */
	uint8_t refusal;	  /* enum vport_refusal */
	uint8_t failures;	  /* Sets in a row that did not work */
	uint16_t registered_with; /* the manager's LID as its guest knows it; 0 if it is to be asked
				   */
};

/* NULL unless the endpoint is one. */
static inline struct vport *as_vport(const struct endpoint *endpoint)
{
	return endpoint && endpoint->kind == ENDPOINT_VIRTUAL ? (struct vport *)endpoint : NULL;
}

struct vport *port_vport(const struct fabric *fabric, const struct port *port, unsigned index);
/* The first of a port's with an index above this one. */
struct vport *port_vport_after(const struct fabric *fabric, const struct port *port,
			       unsigned index);

/* The body may remove the one that it is given. */
#define for_each_vport(vport, fabric, port)                                                      \
	for (struct vport *vport = port_vport_after(fabric, port, 0), *vport##_next;             \
	     vport && (vport##_next = port_vport_after(fabric, port, vport->endpoint.index), 1); \
	     vport = vport##_next)

/* The one that has been admitted with a GUID, be it Down by now. */
struct vport *fabric_vport(const struct fabric *fabric, uint64_t guid);
/* Adds it, Down, unless it is there. */
struct vport *fabric_add_vport(struct fabric *fabric, uint64_t port_guid, unsigned index);
/* With 0 it has none. Another virtual port that has the GUID loses it; an alias does not. */
void vport_set_guid(struct fabric *fabric, struct vport *vport, uint64_t guid);
/* Has it use a LID that belongs to another endpoint of its port. */
void vport_share_lid(struct fabric *fabric, struct vport *vport, uint16_t lid);

static inline enum port_state vport_state(const struct vport *vport)
{
	return wire_get(vport->info, VPI_STATE);
}

/* It is not Down, and nor is its physical port as far as we can tell. */
static inline bool vport_is_live(const struct vport *vport)
{
	const struct port *port = vport->endpoint.port;

	return vport_state(vport) > PORT_DOWN && port && port_reachable(port);
}

/* Whether it is live, and has been admitted with the GUID that it now shows. */
static inline bool vport_is_admitted(const struct vport *vport)
{
	return vport_is_live(vport) && vport->endpoint.guid &&
	       vport->endpoint.guid == wire_get(vport->info, VPI_GUID);
}

/* An endpoint's P_Key table as last read whole; NULL if there is none. */
static inline const struct pkey_table *endpoint_pkeys(const struct endpoint *endpoint)
{
	return as_vport(endpoint) ? as_vport(endpoint)->pkeys : endpoint->port->pkeys;
}

/* Whether the device uses the LID that we have for it. */
bool vport_has_its_lid(const struct vport *vport);
/* 0 until it has been described, or if it claims more than we can hold. */
unsigned vport_pkey_capacity(const struct vport *vport);
bool vport_pkeys_known(const struct vport *vport);
/* Numbers the blocks of all P_Key tables of a port's virtual ports, for the reconciler. */
static inline unsigned vport_block_number(const struct vport *vport, unsigned block)
{
	return vport->endpoint.index * VPORT_PKEY_BLOCKS_MAX + block;
}

/* NULL unless the block is known. */
const uint8_t *vport_pkey_block(const struct vport *vport, unsigned block);
void vport_store_pkeys(struct vport *vport, unsigned block, const uint8_t *data);
/* Drops all that was read of it but `info`. */
void vport_forget(struct vport *vport);

/* Whether virtual ports are on at a port, and the modifiers of their Sets have been proven. */
bool port_takes_vport_sets(const struct port *port);

/* Each is the cause and the remedy, as the end of a sentence. */
const char *vport_refusal_reason(enum vport_refusal refusal);
const char *objection_reason(enum objection objection);

/* Names a virtual port by its index, and any other endpoint as its port. */
struct label endpoint_label(const struct endpoint *endpoint);
