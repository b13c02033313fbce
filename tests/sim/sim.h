/*
 * A modelled fabric in virtual time, as strict as hardware, on which real managers run.
 *
 *	struct sim *sim = sim_from_shape("ft2:4,2,3", seed);
 *	struct sim_manager *master = sim_start(sim_host(sim, 0), "priority: 5");
 *
 *	sim_assert_settles(sim);
 *	sim_unplug(sim_port(sim, "s0", 4));
 *	sim_assert_settles(sim);
 *	ck_assert_uint_eq(sim_events(master, "link_down"), 1);
 *	sim_free(sim);
 *
 * Time passes only inside sim_run() and the calls that say they wait. The same seed gives the same
 * run. With SIM_LOG=1 in the environment, events and faults are printed; with 2, every MAD too.
 * This is the implementation of loop.h, so a program cannot link both `sim` and `host`.
 */
#pragma once

#include <glib.h>

#include "ib/rate.h"
#include "ib/smp.h"
#include "loop.h"
#include "transport.h"

struct config;
struct graph;

/* Read these structures freely. Write only the fields that say so. */

struct sim_port {
	struct sim_node *node;
	struct sim_port *peer; /* where its cable leads, whether or not there is a link */
	uint64_t guid;	       /* 0 on a switch's external ports, which have no LIDs either */
	uint16_t lid, sm_lid;
	uint8_t number, lmc, state;
	struct link_mode best, mode;  /* what it supports, and what the link trained to */
	uint8_t info[PORT_INFO_SIZE]; /* the rest of PortInfo; sim_port_info() has all of it */

	/* What its host believes. Linux reads these only on an event, and changing them is none. */
	struct {
		uint16_t sm_lid;
		uint8_t sm_sl;
		uint64_t prefix;
	} cached;

	unsigned reregistrations;
	unsigned multicasts;  /* copies received in the last sim_multicast() */
	GArray *reports;      /* of struct sim_report, all acknowledged; NULL before the first */
	bool ignores_reports; /* write: as if the subscriber had died */
	bool uses_grh;	      /* write: its requests carry a GRH, so replies must too */

	GSList *vports;	     /* of struct sim_vport, stopped ones too */
	bool virtualized;    /* a manager has turned them on; a restart turns them off */
	bool vports_changed; /* while this flag is set, no further trap tells of them */
	bool index0_waits;   /* the port's own traffic stops until index 0 is made Active */

	struct sim_port *last_peer; /* where its cable last led */

	/* The model's own. */
	struct port_inner *inner;
	struct link_mode cable_limit;
	bool disabled;
	bool disturbed; /* its state has changed by itself, so a manager may be wrong about it */
	uint32_t mark;
};

struct sim_report {
	uint32_t qpn;
	uint8_t notice[NOTICE_SIZE + GID_SIZE];
};

/* What an adapter makes of a write to its P_Key table. Only its maker knows which holds. */
enum sim_pkey_events {
	PKEY_EVENT_ON_KEY,	   /* an event if a key changes; 0x8000 is stored, and is no key */
	PKEY_EVENT_ON_KEY_ZEROING, /* the same, and an empty slot always reads 0 */
	PKEY_EVENT_ON_ANY_BIT,
	PKEY_EVENT_KINDS,
};

/* SwitchPortStateTable. All but the first claim to have it, if they have CapabilityMask2. */
enum sim_port_states {
	PORT_STATES_LACKED,
	PORT_STATES_SHOWN,
	PORT_STATES_REFUSED,
	PORT_STATES_SILENT,
	PORT_STATES_SWAPPED, /* the odd port is in the high half of a byte */
	PORT_STATES_FROZEN,  /* any port that has had a cable shows as Active */
	PORT_STATES_KINDS,
};

/* A field left 0 takes the default that is given beside it. */
struct sim_node_spec {
	enum node_type type;	/* NODE_CA */
	uint8_t port_count;	/* 1, or 36 for a switch */
	uint64_t guid;		/* a new one; an adapter's port N has guid + N */
	struct link_mode mode;	/* 4x HDR */
	uint8_t mtu;		/* MTU_4096 */
	uint8_t vl_code;	/* 4, for 8 VLs */
	uint16_t device_id;	/* a ConnectX-6 or a Quantum */
	uint16_t partition_cap; /* 128, or 8 for a switch's port 0 */
	uint16_t linear_cap;	/* 49152 */
	uint16_t multicast_cap; /* 1024 */
	uint32_t capabilities_off, capabilities_on; /* against a modern device's */
	bool enhanced_port0;
	bool no_enforcement; /* of partitions, at a switch's external ports */
	bool optimized_sl2vl;
};

enum { SIM_VPORTS = 132, SIM_VPORT_PKEYS = 128 };

/* The port of a virtual function. */
struct sim_vport {
	struct sim_port *port;
	uint64_t guid;
	uint16_t index, lid, sm_lid; /* `sm_lid` is what its guest believes */
	uint8_t state;
	bool started;
	bool shares_lid; /* write, as it starts: it uses its port's */
	bool excused;	 /* write: sim_flaw() does not expect it to be up */
	unsigned reregistrations;
	char name[NODE_DESCRIPTION_SIZE];
	uint16_t pkeys[SIM_VPORT_PKEYS];
};

enum sim_vport_steps { STEPS_ANY, STEPS_ARMED_FIRST, STEPS_NEVER_ARMED };

/* Layouts and modifiers other than those that the product infers. */
enum sim_disagreement {
	AGREES,
	DISAGREES_INDEX_IN_LOW_HALF,
	DISAGREES_INDEX_IGNORED,
	DISAGREES_GUID_ELSEWHERE,
	DISAGREES_STATE_IN_LOW_NIBBLE,
	DISAGREES_STATES_SWAPPED, /* the odd index is in the high half of a byte */
	DISAGREES_PKEY_HALVES_SWAPPED,
	DISAGREES_PKEY_INDEX_IGNORED,
	DISAGREEMENTS,
};

/* What no source settles about virtual ports. */
struct sim_vport_reading {
	enum sim_disagreement disagrees;
	enum sim_vport_steps steps; /* from Init to Active */
	bool zero_clears_flag;	    /* of changed states, rather than 1 */
	bool enabling_stops_index0;
	bool keeps_pkeys; /* for the next guest */
	bool starts_without_pkeys;
	bool vendor_traps;	 /* rather than generic ones */
	bool cannot_be_switched; /* on or off */
};

/* What NVIDIA's manager may have left in a device. Write all of it. A restart turns it off. */
struct sim_nvidia {
	enum { NVIDIA_REFUSES, NVIDIA_SILENT, NVIDIA_ANSWERS } support; /* for its attributes */

	/* A switch. */
	uint8_t ar_flags, hashing_flags; /* the enable bits of ARInfo's bytes 3 and 22 */
	enum { LFT_KEPT_UNDER_AR, LFT_REFUSED_UNDER_AR, LFT_LOST_WITH_AR } lft;
	bool locked_while_on; /* it refuses a Set that changes more than the first enable bit */

	/* Without room for groups it has no adaptive tables, and packets follow the LFT. */
	uint16_t group_cap;
	enum {
		SUBGROUPS_LESS_ONE,	       /* is what ARInfo holds */
		SUBGROUPS_COUNTED,	       /* and 0 is refused */
		SUBGROUPS_COUNTED_ROUNDING_UP, /* and 0 becomes 1 */
		ONE_GROUP_PER_BLOCK,	       /* however many subgroups it has */
		BLOCK_IN_HIGH_HALF,	       /* of the tables' modifiers */
	} layout;
	enum { PORT_OF_ENTRY, PORT_OF_LFT, PORT_OF_BOTH } static_port; /* both: they share it */
	bool tables_fixed_while_on, forgets_when_off;
	bool lacks_masks;     /* of SLs and of transports */
	uint16_t only_echoes; /* an attribute: answers show what was sent, but it is not kept */
	/* The rest of ARInfo. */
	uint16_t group_top, sl_mask;
	uint8_t subgroups, excluded_transports;
	bool per_sl;

	bool reorders; /* an adapter: it takes packets out of order */

	struct sim_vport_reading reading; /* an adapter's; a restart leaves it */
};

/* How a device shows the labels of its cables. A serial number is "NODE-PORT". */
enum sim_modules {
	MODULES_REFUSED,
	MODULES_SILENT,
	MODULES_QSFP,
	MODULES_OSFP,
	MODULES_PORT_IGNORED,	/* it always shows port 1's */
	MODULES_DATA_ELSEWHERE, /* four bytes further on */
	MODULES_GARBLED,	/* with a terminal's escape code */
};

enum sim_congestion_agent {
	CONGESTION_KEPT,
	CONGESTION_AS_QIB, /* a setting waits for the next table, and a Get shows the block's end */
	CONGESTION_IGNORES_SETS,
	CONGESTION_LACKED,
	CONGESTION_SILENT,
};

struct sim_node {
	struct sim *sim;
	struct sim_node_spec spec;
	char name[NODE_DESCRIPTION_SIZE + 1];
	struct sim_port *ports; /* by number; an adapter's port 0 is unused */
	bool off;
	bool silent;	     /* write: it forwards, but answers nothing and sends no trap */
	unsigned busy;	     /* write: so many SMPs are answered as busy */
	unsigned service_us; /* write: how long it takes over an SMP; 0 for the fabric's */
	enum { COUNTS_DATA_WIDE, COUNTS_ALL_WIDE, COUNTS_NARROW_CLAIMS_WIDE } counts; /* write */
	unsigned tick; /* write: symbol times in a tick of the transmit wait; 0 if it will not tell
			*/

	/* Write: its make. */
	uint32_t firmware[3]; /* the version; if 0, it is silent on that */
	enum sim_modules modules;
	uint64_t system_guid; /* 0: its node GUID */
	bool has_planes;      /* by its HierarchyInfo, if spec.capabilities_on has bit 31 */

	/* Write: how its agent falls short of the usual. */
	uint16_t refuses_sets_of; /* an attribute: Sets get an error, and change nothing */
	uint16_t ignores_sets_of; /* an attribute: Sets are answered as Gets */
	bool one_membership;	  /* as qib, it zeroes the second of a full and a limited key */
	bool refuses_multicast_top, ignores_multicast_top; /* though it claims to have one */

	struct sim_nvidia nvidia;

	/* Write. sim_congestion() reads the settings. */
	struct {
		enum sim_congestion_agent agent;
		uint64_t key;	       /* unless 0, a MAD with another is dropped */
		unsigned table_blocks; /* 0 for 2 */
		unsigned gets, sets;
	} congestion;

	/* A switch. sim_route() reads its table. */
	uint16_t linear_top, multicast_top;
	uint8_t lifetime;
	bool port_state_change;
	enum sim_port_states port_states; /* write; at first, every other switch shows them */
	bool ignores_above_top;	 /* write: routes above LinearFDBTop are accepted, and not kept */
	unsigned ignored_blocks; /* write: so many LFT blocks are accepted, and not kept */

	/* The model's own. */
	bool top_written;
	uint8_t *lft;
	GByteArray *adaptive_tables[2];
	uint32_t lft_size, index, boots, mark;
	uint64_t idle_at_us;
	GHashTable *blocks;
};

/* SMPs, as they are sent. Index the arrays with SIM_KIND(ATTR_LFT). Write: zero it at will. */
#define SIM_KIND(attribute) ((attribute)&0xff)
struct sim_counts {
	uint64_t gets, sets;
	uint64_t gets_of[256], sets_of[256];
	uint64_t writes; /* Sets other than of SMInfo */
	uint64_t reregisters, link_resets, represses;
	uint64_t last_write_us;
	unsigned most_in_flight;
};

/* Write: at any time. */
struct sim_conditions {
	unsigned loss_percent;	    /* of MADs, end to end, requests and replies each */
	unsigned late_percent;	    /* of SMP replies, held back for up to late_ms */
	unsigned duplicate_percent; /* of replies and traps */
	unsigned late_ms;	    /* 500 */
	unsigned hop_us;	    /* 1 */
	unsigned directed_hop_us;   /* 0: as hop_us */
	unsigned service_us;	    /* 20, for a node to answer an SMP */
	unsigned shared_us; /* 0: each SMP first waits its turn in one queue, as at a busy port */
	unsigned vl15_buffers; /* 4 SMPs a node, the one in service included */
	unsigned work_us;      /* 2000: the most that offloaded work takes */
	bool traps_lost;       /* none is raised meanwhile */
	bool dirty_tables;     /* forwarding tables and tops hold rubbish until written */
	bool watch_loops;      /* after every write; on for up to 100 switches */
	enum sim_pkey_events pkey_events;
};

struct sim {
	uint64_t seed;
	struct loop *loop;		     /* for the test's own timers and random numbers */
	GPtrArray *nodes, *switches, *hosts; /* of struct sim_node; hosts are all but switches */
	GPtrArray *managers;		     /* of struct sim_manager, dead ones too */
	struct sim_conditions conditions;
	struct sim_counts counts;
	uint64_t vl15_drops, refusals, lost;
	uint64_t shared_idle_at_us; /* the model's own */
	uint64_t wrong_m_keys;	    /* SMPs that were dropped for theirs */

	/* Illegal writes and sends, and loops: how many, and the first. They spoil sim_flaw(). */
	unsigned violations;
	char *violation;

	/* Write. The tap sees each MAD as it arrives. It may cause faults; false drops the MAD. */
	bool (*tap)(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad);
	void (*reregistered)(void *arg, struct sim_port *port);
	void *arg;

	struct sim_inner *inner;
};

/* Building. Nodes come up blank, with LID 65535 on adapters. */

struct sim *sim_new(uint64_t seed);
/* Cables, GUIDs, names and link modes; not LIDs. Hosts are in the order of the graph's LIDs. */
struct sim *sim_from_graph(const struct graph *graph, uint64_t seed);
/* A name from support/shapes.h: hosts h0, h1, ..., switches s0, s1, ... with leaves first. */
struct sim *sim_from_shape(const char *name, uint64_t seed);
/* Kills the managers and removes the state directories. */
void sim_free(struct sim *sim);

/* sim_add(sim, "leaf", .type = NODE_SWITCH, .port_count = 254) */
#define sim_add(sim, name, ...) sim_add_node(sim, name, &(struct sim_node_spec){ __VA_ARGS__ })
struct sim_node *sim_add_node(struct sim *sim, const char *name, const struct sim_node_spec *spec);
/* A new adapter, cabled to a port and as fast as that. Gives the adapter's port. */
struct sim_port *sim_add_host(struct sim_port *at, const char *name);

/* Gives every switch adaptive routing, and lets every adapter take packets out of order. */
void sim_offer_adaptive(struct sim *sim);

/* These abort if there is no such thing. sim_host() gives the first port of hosts[index]. */
struct sim_node *sim_node(struct sim *sim, const char *name);
struct sim_port *sim_port(struct sim *sim, const char *name, unsigned number);
struct sim_port *sim_host(struct sim *sim, unsigned index);

/* Faults. Each takes effect at once, with the traps that hardware would send. */

void sim_plug(struct sim_port *a, struct sim_port *b);
void sim_unplug(struct sim_port *port);
/* Back to where its cable last led. */
void sim_replug(struct sim_port *port);
/* The link retrains to no more than `limit`; a width of 0 mends the cable. */
void sim_degrade(struct sim_port *port, struct link_mode limit);
/* A node that is switched off forgets everything. Kill a manager on it first. */
void sim_power(struct sim_node *node, bool on);
void sim_reboot(struct sim_node *node);
/* As between jobs: hosts forget the SLs that they hold, and connect anew after the next sweep. */
void sim_end_connections(struct sim *sim);
void sim_rename(struct sim_node *node, const char *name);
/* Any trap about a port, from its node, repeated until repressed. */
void sim_trap(struct sim_port *about, enum trap_number number);
/* Adds to an IB_PC_*_F counter, which stops at its maximum, or to IB_PC_EXT_*_F traffic. */
void sim_count(struct sim_port *port, int field, uint64_t amount);

/* Virtual functions. They need NVIDIA_ANSWERS, and outlast their host's restarts. */

/* It starts, or starts afresh. It stays Down until a manager has turned virtual ports on. */
struct sim_vport *sim_vport_start(struct sim_port *port, unsigned index, uint64_t guid);
/* As another manager has left one: Active with a LID, or with 0 sharing its port's. */
struct sim_vport *sim_vport_running(struct sim_port *port, unsigned index, uint64_t guid,
				    unsigned lid);
void sim_vport_stop(struct sim_vport *vport);
void sim_vport_rename(struct sim_vport *vport, const char *name);
struct sim_vport *sim_vport(const struct sim_port *port, unsigned index);
unsigned sim_vport_lid(const struct sim_vport *vport);
/* The key that it holds for a partition, or 0. */
unsigned sim_vport_pkey(const struct sim_vport *vport, unsigned pkey);
/* Whether a data packet in a partition gets from one to the other, past the switches' filters. */
bool sim_vport_reaches(const struct sim_vport *from, const struct sim_vport *to, unsigned pkey);
/* As sim_call() to the SA, from its guest and with a GRH. */
GBytes *sim_vport_call(struct sim_vport *from, const uint8_t mad[MAD_SIZE]);

/* Time */

void sim_run(struct sim *sim, uint64_t ms);
void sim_run_us(struct sim *sim, uint64_t us);
/* Runs one event, if there is one up to that time by sim_now_us(); else moves the clock there. */
bool sim_step(struct sim *sim, uint64_t until_us);
uint64_t sim_now_us(const struct sim *sim);
/* From 0 to bound - 1. */
uint32_t sim_random(struct sim *sim, uint32_t bound);

/* Reads SIM_SEEDS, such as 17 or 1-10000; without it, leaves both as they are. */
void sim_seeds(int *first, int *last);

/* Runs until the condition, tested after each event, holds; gives whether it did in time. */
#define sim_wait(sim, limit_ms, condition)                                    \
	({                                                                    \
		uint64_t wait_ends_us = sim_now_us(sim) + (limit_ms)*1000ULL; \
		while (!(condition) && sim_step(sim, wait_ends_us))           \
			;                                                     \
		(bool)(condition);                                            \
	})

/* Managers. The handle lasts until sim_free(). */

struct sim_manager {
	struct sim_port *port;
	struct manager *manager; /* NULL while it is not running */
	struct loop *loop;
	struct events *events;
	const struct config *config;
	struct sim_counts counts;
	bool frozen;

	struct transport *transport;
	char *state_dir;
	GHashTable *heard;
	struct timer *reaper;
};

/* `yaml` goes to config_from_yaml(); there is no state directory. Aborts on an error. */
struct sim_manager *sim_start(struct sim_port *port, const char *yaml);
/* The same, with a temporary one that sim_restart() finds again: config->state_dir. */
struct sim_manager *sim_start_with_state(struct sim_port *port, const char *yaml);
/* Kills it first, if it is running. */
void sim_restart(struct sim_manager *manager);
/* As a reload, with the state directory kept. */
void sim_reconfigure(struct sim_manager *manager, const char *yaml);
void sim_kill(struct sim_manager *manager);
/* Begins a clean stop; `manager->manager` turns NULL once time has passed. */
void sim_stop(struct sim_manager *manager);
/* SIGSTOP and SIGCONT: its port stays a manager's, and MADs and timers wait. */
void sim_freeze(struct sim_manager *manager);
void sim_thaw(struct sim_manager *manager);
/* The one running, unfrozen manager in the master state; NULL if there are none or several. */
struct sim_manager *sim_master(struct sim *sim);

/* Whether it neither sweeps nor has anything left to verify. */
bool sim_is_idle(const struct sim_manager *manager);

/* How many events of a type (NULL: all but debug) it has emitted, over restarts. */
unsigned sim_events(const struct sim_manager *manager, const char *type);
/* The text of the last of them, or "". */
const char *sim_last_event(const struct sim_manager *manager, const char *type);

/* Clients */

/* Called once. `reply` is NULL after a timeout; a table comes whole, as the kernel gives it. */
typedef void sim_reply_fn(void *arg, const uint8_t *reply, size_t length);

/* An SA request; `record` may be NULL. */
void sim_sa_mad(uint8_t mad[MAD_SIZE], unsigned method, unsigned attribute, uint64_t mask,
		const void *record, size_t size);
/* Sends a LID-routed request once, with a new TID; to LID 0 means to the port's manager. */
void sim_send(struct sim_port *from, unsigned lid, const uint8_t mad[MAD_SIZE], unsigned timeout_ms,
	      sim_reply_fn *replied, void *arg);
/* The same, waiting up to a second for the reply. NULL if none came. */
GBytes *sim_call(struct sim_port *from, unsigned lid, const uint8_t mad[MAD_SIZE]);

/*
 * A bare port with the kernel's behaviour, on sim->loop: for a MAD engine under test, or to play
 * another vendor's manager. With `is_sm` it has the IsSM bit and receives requests.
 */
struct transport *sim_open(struct sim_port *port, bool is_sm);
void sim_close(struct transport *transport);

/* Looking at the fabric */

void sim_port_info(const struct sim_port *port, uint8_t info[PORT_INFO_SIZE]);
/* The port by which a switch sends a LID on; NO_ROUTE if it drops it. */
unsigned sim_route(const struct sim_node *node, unsigned lid);
/* Whether it has a group for the LID, and all the ports that it may take, the one above first. */
enum { SIM_EXITS_MAX = 258 };
bool sim_is_adaptive(const struct sim_node *node, unsigned lid);
unsigned sim_exits(const struct sim_node *node, unsigned lid, uint8_t exits[SIM_EXITS_MAX]);
/* Whether a switch's packets for a LID reach an end port, whichever ports switches take. */
bool sim_always_arrives(struct sim_node *from, const struct sim_port *end, unsigned lid);
/* Whether anything of adaptive routing is set in a switch. */
bool sim_holds_groups(const struct sim_node *node);
/* How many traps a port, or its switch, is still repeating. */
unsigned sim_unrepressed(const struct sim_port *port);
/* The port where a data packet ends up, or NULL. */
struct sim_port *sim_trace(struct sim_port *from, unsigned lid);
/* Sends one packet, and sets every port's `multicasts`. False if it circles. */
bool sim_multicast(struct sim_port *from, unsigned mlid);
/*
 * The 64 bytes, which may be written, of one block of a port's ATTR_PKEY_TABLE, ATTR_GUID_INFO or
 * ATTR_VL_ARBITRATION. For ATTR_SL2VL the block is the input port; for ATTR_MFT, on port 0, it is
 * the modifier.
 */
uint8_t *sim_block(struct sim_port *port, unsigned attribute, uint32_t block);
/* An end port's IB_CC_*_F field, which may be written. The index is a port, an SL or an entry. */
uint32_t *sim_congestion(struct sim_port *port, int field, unsigned index);

/*
 * NULL if the fabric is whole, or else what is wrong. Whole means no violation so far and, in each
 * part that has a running manager: one master, all links Active with the right MTU and VLs, unique
 * LIDs, the master's address known to every host, all routes, and no loop. Silent nodes and those
 * that share a GUID, and what lies behind them, are excused. The text lasts until the next call.
 */
const char *sim_flaw(struct sim *sim);
/* Whether the last sim_flaw() or sim_settle() held an end port to be in a master's care. */
bool sim_is_managed(const struct sim_port *port);
/* Waits until the fabric is whole and a second has passed with no write. Gives the last flaw. */
const char *sim_settle(struct sim *sim, unsigned limit_ms);

#define sim_assert_settles_in(sim, limit_ms)                                                  \
	do {                                                                                  \
		const char *flaw = sim_settle(sim, limit_ms);                                 \
		ck_assert_msg(!flaw, "seed %llu: %s", (unsigned long long)(sim)->seed, flaw); \
	} while (0)
#define sim_assert_settles(sim) sim_assert_settles_in(sim, 120000)
