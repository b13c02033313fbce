/* What the model's files share. Tests use sim.h alone. */
#pragma once

#include <inttypes.h>
#include <string.h>

#include "sim/sim.h"

struct loop {
	struct sim *sim;
	bool frozen;
	GQueue held; /* timers that expired while it was frozen */
	GQueue jobs;
};

struct timer {
	struct loop *loop;
	loop_fn *expired;
	void *arg;
	uint32_t slot; /* in the agenda, from 1; 0 if it is not there */
	bool held;
	bool heads_block; /* it starts an allocation, which is freed if the fabric ends first */
};

struct sim_inner {
	uint64_t now_us, sequence, random_state;
	GArray *agenda;
	int log_level;
	uint64_t last_guid;
	uint32_t last_mark, last_agent;
	GHashTable *names;
	char *flaw;
	uint32_t unmanaged_mark; /* the last check marked the ports that it reached above this */
	bool had_rivals;	 /* more than one manager has run */
	bool had_timeouts;

	/* Set with the first manager, so that the model alone links without the product. */
	bool (*is_master)(const struct sim_manager *manager);
	bool follows_connections;
	bool had_lanes;	     /* some routes needed more than one */
	unsigned mft_blocks; /* as far as any switch's table has been written */
	uint8_t group_sls[LID_MULTICAST_MAX - LID_MULTICAST_MIN + 2]; /* by MLID, from the first */
};

enum { NO_SL = 0xff, VL_DISCARD = 15, PORTS_PER_MASK = 16 };

/* What few ports need, made on first use. */
struct port_inner {
	GSList *endpoints, *traps;
	struct client *client;
	struct sim_vport *speaker; /* what the port sends meanwhile comes from this guest */
	GByteArray *sls;	   /* of its connections, by LID */
	uint64_t lease_ends_us;	   /* of the M_Key; 0 if it is not running */
};

struct packet {
	struct timer timer;
	struct sim_port *from, *to; /* end ports */
	struct mad_address source;  /* as the receiver is told */
	struct sim_vport *to_guest;
	uint64_t dest_guid; /* of its GRH */
	uint32_t dest_qpn, boots;
	uint16_t dlid, pkey;
	uint8_t in_port;
	bool timed_out;
	size_t length;
	uint8_t mad[];
};

static inline bool is_switch(const struct sim_node *node)
{
	return node->spec.type == NODE_SWITCH;
}

static inline bool is_external(const struct sim_port *port)
{
	return is_switch(port->node) && port->number;
}

static inline bool is_base_port0(const struct sim_port *port)
{
	return !port->number && !port->node->spec.enhanced_port0;
}

/* The port that holds the LID and the M_Key for this one. */
static inline struct sim_port *end_port(const struct sim_port *port)
{
	return &port->node->ports[is_switch(port->node) ? 0 : port->number];
}

static inline bool has_link(const struct sim_port *port)
{
	return port->peer && port->state != PORT_DOWN;
}

static inline bool carries_data(const struct sim_port *port)
{
	return port->state == PORT_ACTIVE && port->peer && port->peer->state >= PORT_ARMED;
}

static inline bool owns_lid(const struct sim_port *port, unsigned lid)
{
	return lid_is_unicast(port->lid) && lid >> port->lmc == (unsigned)port->lid >> port->lmc;
}

/* Of a port's connection to a LID; NO_SL if it has none. */
static inline unsigned connection_sl(const struct sim_port *from, unsigned lid)
{
	const GByteArray *sls = from->inner ? from->inner->sls : NULL;

	return sls && lid < sls->len ? sls->data[lid] : NO_SL;
}

/* clock.c */
void clock_init(struct sim *sim);
void clock_finish(struct sim *sim);
struct loop *virtual_loop_new(struct sim *sim);
void virtual_loop_free(struct loop *loop);
void virtual_loop_thaw(struct loop *loop);
void timer_start_us(struct timer *timer, uint64_t delay_us);
bool chance(struct sim *sim, unsigned percent);
void sim_log(const struct sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* fabric.c */
struct port_inner *inner_of(struct sim_port *port);
void node_blank(struct sim_node *node);
void violate(struct sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* port_info.c */
void port_blank(struct sim_port *port);
void port_link_reset(struct sim_port *port);
/* Gives a MAD status. */
unsigned port_info_set(struct sim_port *port, uint32_t modifier, const uint8_t *data);
/* Its host has had an event: of any kind, or one after which its clients also start afresh. */
void host_rereads_manager(struct sim_port *port);
void host_rereads_all(struct sim_port *port);
/* False if the SMP is to be dropped; `hidden` is set if a reply must not show the key. */
bool m_key_admits(struct sim_port *port, const struct packet *packet, bool *hidden);

/* links.c */
void link_retrain_soon(struct sim_port *port);

/* traps.c */
/* Gives the Notice, for its details to be filled in; NULL if the port cannot send a trap. */
uint8_t *raise_trap(struct sim_port *port, unsigned number);
void trap_local_change(struct sim_port *port, unsigned flags);
void trap_bad_m_key(struct sim_port *port, const struct packet *packet);
void trap_repress(struct sim_port *port, const uint8_t *mad);
void traps_clear(struct sim_port *port);

/* agent.c, counters.c and congestion.c. They put the reply's data in place, and give its status. */
enum { NO_REPLY = -1 };
int agent_serve(struct packet *packet);
int counters_serve(struct packet *packet);
unsigned stored_route(const struct sim_node *node, unsigned lid);
void store_routes(struct sim_node *node, unsigned first, const uint8_t *ports);
int congestion_serve(struct packet *packet);

/* product.c */
int firmware_serve(struct packet *packet);
int module_serve(const struct sim_node *node, uint32_t port, uint8_t *data);
int hierarchy_serve(const struct sim_node *node, uint32_t modifier, uint8_t *data);
unsigned pkey_capacity(const struct sim_port *port);

/* nvidia.c */
bool is_nvidia_attribute(unsigned attribute);
int nvidia_serve(struct sim_port *port, unsigned attribute, uint32_t modifier, bool set,
		 uint8_t *data);
void nvidia_blank(struct sim_node *node);

/* adaptive.c */
bool is_adaptive_attribute(unsigned attribute);
int adaptive_serve(struct sim_node *node, unsigned attribute, uint32_t modifier, bool set,
		   uint8_t *data);
/* The LFT's entry, or what stands in for it under adaptive routing. */
unsigned static_route(const struct sim_node *node, unsigned lid);
bool ar_bars_lft(const struct sim_node *node);
void adaptive_blank(struct sim_node *node);

/* vports.c */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared here. */
#define for_each_guest(vport, port)                                                                \
	for (const GSList *vport##_at = (port)->vports; vport##_at; vport##_at = vport##_at->next) \
		for (struct sim_vport *vport = vport##_at->data; vport; vport = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */
bool is_vport_attribute(unsigned attribute);
int vports_serve(struct sim_port *port, unsigned attribute, uint32_t modifier, bool set,
		 uint8_t *data);
/* They follow their port's link. */
void vports_restart(struct sim_port *port);
/* Of those that are Active. */
bool guest_has_lid(const struct sim_port *port, unsigned lid);
struct sim_vport *guest_named(const struct sim_port *port, unsigned lid, uint64_t guid);
/* What is wrong, to be freed; or NULL. Enters their LIDs in `owners`. */
char *check_vports(const struct sim_port *end, const GPtrArray *switches,
		   const struct sim_port **owners);

/* network.c. Sending and replying take the packet. */
/* The first entry for the partition, a full membership if `full`; -1 if there is none. */
int find_pkey(struct sim_port *port, unsigned pkey, bool full);
struct packet *packet_new(struct sim_port *from, const struct mad_address *to, const uint8_t *mad,
			  size_t length);
/* False if it is lost on the way. */
bool network_send(struct packet *packet);
void network_reply(struct packet *request, unsigned status);

/* kernel.c */
struct transport *endpoint_open(struct sim_port *port, struct loop *loop, bool is_sm,
				struct sim_counts *counts);
/* As when its process dies: nothing more leaves or arrives. sim_close() must follow. */
void endpoint_sever(struct transport *transport);
bool port_has_manager(const struct sim_port *port);
void kernel_receive(struct packet *packet);

/* clients.c */
void client_take_report(struct packet *packet);
void client_free(struct client *client);

/* loops.c: a description, to be freed, of a loop in the tables; NULL if there is none. */
char *find_forwarding_loop(struct sim_node *from, unsigned first_lid, unsigned last_lid);
char *find_credit_loop(struct sim *sim);
/* Whether a switch has a link that carries data. */
bool forwards(const struct sim_node *node);
/* Records a violation if a change to this switch, for these LIDs, has made a loop. */
void watch_loops(struct sim_node *node, unsigned first_lid, unsigned last_lid);
