/*
 * An endpoint is what has an address on the subnet: a GUID, LIDs and P_Keys. An end port has its
 * own, and may carry guests. A guest names its port by GUID, so it outlasts the port's absence.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fabric;

enum endpoint_kind {
	ENDPOINT_OWN,
	ENDPOINT_ALIAS,	  /* one more GUID for the LIDs and P_Keys of its port */
	ENDPOINT_VIRTUAL, /* a virtual port (SR-IOV): model/vport.h */
};

struct endpoint {
	uint64_t guid;	    /* 0 if it is not known */
	uint64_t port_guid; /* of the port that carries it */
	struct port *port;  /* NULL while that port is not in the model */
	uint16_t lid;	    /* the base LID that it has or is about to get; 0 if none */
	uint16_t index;	    /* tells a port's guests of one kind apart */
	uint8_t lmc;
	uint8_t kind;	 /* enum endpoint_kind */
	bool shares_lid; /* `lid` belongs to another endpoint of its port */
	bool in_service; /* has its LID and routes and is Active: the SA shows it */
};

/* A port's own GUID wins over a guest's. */
struct endpoint *fabric_endpoint(const struct fabric *fabric, uint64_t guid);
/* The same, but never an alias: a base endpoint has LIDs and P_Keys of its own. */
struct endpoint *fabric_base_endpoint(const struct fabric *fabric, uint64_t guid);
/* Gives an endpoint LIDs, which others then lose; or with 0 takes its LIDs away. */
void fabric_set_lid(struct fabric *fabric, struct endpoint *endpoint, uint16_t lid, uint8_t lmc);

/* Copies the GUIDs, kind and index of `like`, which no guest may have yet. */
struct endpoint *fabric_add_guest(struct fabric *fabric, const struct endpoint *like);
void fabric_remove_guest(struct fabric *fabric, struct endpoint *guest);
void fabric_remove_guests(struct fabric *fabric, enum endpoint_kind kind);
struct endpoint *fabric_guest(const struct fabric *fabric, uint64_t guid);
struct endpoint *fabric_guest_at(const struct fabric *fabric, uint64_t port_guid,
				 enum endpoint_kind kind, unsigned index);
/* The guests of all ports, in order of port, kind and index. `after` is NULL for the first. */
struct endpoint *fabric_next_guest(const struct fabric *fabric, const struct endpoint *after);
/* The next alias of the same port. A port's own endpoint comes before all its aliases. */
struct endpoint *fabric_next_alias(const struct fabric *fabric, const struct endpoint *after);

#define for_each_alias(alias, fabric, own)                                   \
	for (struct endpoint *alias = fabric_next_alias(fabric, own); alias; \
	     alias = fabric_next_alias(fabric, alias))

/* Whether its host can talk to us: it may be Active a moment before it is in service. */
bool endpoint_can_send(const struct endpoint *endpoint);
/* Has the next sweep ask its host to register again with the SA (ClientReregister). */
void endpoint_ask_to_reregister(struct endpoint *endpoint);
/* Whether it is about to be asked, and understands the request. */
bool endpoint_will_reregister(const struct endpoint *endpoint);

/* For fabric.c. */
void endpoints_init(struct fabric *fabric);
void endpoints_clear(struct fabric *fabric);
/* These enter a port's own endpoint in the indexes and take it out, and tell its guests. */
void endpoints_attach(struct fabric *fabric, struct port *port, uint64_t port_guid);
void endpoints_detach(struct fabric *fabric, struct port *port);
