/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A virtual InfiniBand fabric: adapters that the kernel's own stack drives, and switches between
 * them that do only what a subnet manager has told them. One lock guards all of it.
 */
#pragma once

#include <linux/unaligned.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#define SWITCH_PORTS 36
#define LFT_SIZE 49152
#define MFT_SIZE 1024
#define AR_GROUPS 64
#define HOST_PKEYS 128
#define SWITCH_PKEYS 32
#define GUIDS 8
#define FIRST_MLID 0xc000
#define PERMISSIVE 0xffff
#define MAD_BYTES 256
#define SMP_DATA_BYTES 64
#define VENDOR_ID 0x0002c9
#define HOST_DEVICE_ID 0x1017
#define SWITCH_DEVICE_ID 0xcf08

#define get16(p) get_unaligned_be16(p)
#define get32(p) get_unaligned_be32(p)
#define get64(p) get_unaligned_be64(p)
#define put16(p, v) put_unaligned_be16(v, p)
#define put32(p, v) put_unaligned_be32(v, p)
#define put64(p, v) put_unaligned_be64(v, p)

/* Byte offsets in a MAD. */
enum {
	MAD_CLASS = 1,
	MAD_METHOD = 3,
	MAD_STATUS = 4,
	MAD_TID = 8,
	MAD_ATTRIBUTE = 16,
	MAD_MODIFIER = 20,
	SMP_MKEY = 24,
	RMPP_TYPE = 25,
	RMPP_FLAGS = 26,
	MAD_DATA = 64
};

/* Byte offsets in PortInfo. A name with two parts is two nibbles, or a flag and a number. */
enum {
	PI_MKEY = 0,
	PI_PREFIX = 8,
	PI_LID = 16,
	PI_SM_LID = 18,
	PI_CAPS = 20,
	PI_LEASE = 26,
	PI_LOCAL_PORT = 28,
	PI_WIDTH_ENABLED,
	PI_WIDTH_SUPPORTED,
	PI_WIDTH_ACTIVE,
	PI_SPEEDS_STATE,
	PI_PHYS_DOWN,
	PI_PROTECT_LMC,
	PI_SPEED_ENABLED,
	PI_MTU_SMSL,
	PI_VLCAP,
	PI_HIGH_LIMIT,
	PI_ARB_HIGH_CAP,
	PI_ARB_LOW_CAP,
	PI_MTUCAP,
	PI_STALL_HOQ,
	PI_VLS_ENFORCE,
	PI_MKEY_BAD = 44,
	PI_PKEY_BAD = 46,
	PI_QKEY_BAD = 48,
	PI_GUID_CAP = 50,
	PI_REREG_TIMEOUT,
	PI_RESP_TIME,
	PI_THRESHOLDS,
	PI_CAPS2 = 60,
	PI_EXT_SPEEDS = 62,
	PI_EXT_ENABLED,
};

/* Byte offsets in SwitchInfo, and two flags. */
enum { SI_LFT_TOP = 6, SI_LIFE_CHANGE = 11, SI_ENFORCE_CAP = 14, SI_FLAGS = 16, SI_MFT_TOP = 18 };
#define SI_PORT_CHANGED 0x04
#define SI_ENHANCED 0x08

/* The values of the pkey_events parameter: three guesses at what firmware does. */
enum { ANY_BIT_TELLS, ONLY_A_KEY_TELLS, EMPTY_SLOTS_READ_0 };

/* What each node counts for the scenarios. */
/* clang-format off */
#define TALLIES(X) \
	X(port_active) X(port_err) X(lid_change) X(pkey_change) X(gid_change) X(reregister) \
	X(path_queries) X(joins) X(leaves) X(sa_refusals) X(rmpp_segments) X(traps) X(sets) \
	X(refused_sets) X(link_resets) X(drop_link) X(drop_route) X(drop_loop) X(drop_pkey) \
	X(drop_qkey) X(drop_mtu) X(drop_vl) X(drop_mkey) X(drop_address) X(drop_no_buffer) \
	X(drop_random) X(congestion_sets) X(adaptive_hops) X(recoveries)
/* clang-format on */
#define AS_ENUM(name) T_##name,
enum tally { TALLIES(AS_ENUM) TALLY_COUNT };

struct counters {
	u64 sent_words, received_words, sent, received;
	u32 downed, discards, relay_errors, sent_constraint, received_constraint;
};

#define CONGESTION_BLOCKS 2
struct congestion {
	u8 setting[132]; /* a switch's or an adapter's */
	u16 last_index;
	u8 table[CONGESTION_BLOCKS][128];
};

struct port {
	struct vnode *node;
	struct port *peer; /* where its cable leads, plugged or not */
	u8 number;
	bool pulled, disabled, retrain;
	unsigned long trained_at; /* jiffies; 0 unless the link is training */
	u8 info[64];
	u8 pkeys[2 * HOST_PKEYS];
	u8 sl2vl[SWITCH_PORTS + 1][8]; /* by input port */
	u8 arbitration[4][64];
	struct counters counters;
};

struct vnode {
	char name[12];
	char description[64];
	u64 guid;
	bool is_switch, off;
	u8 last_port;
	struct port *ports; /* 0 to last_port; an adapter uses only port 1 */
	u8 guids[8 * GUIDS];
	u64 trap_tid; /* of the trap that awaits its repress, or 0 */
	unsigned long trap_due;
	u32 tally[TALLY_COUNT];
	u16 sa_lid; /* where its last SA request went */
	struct congestion congestion;

	u16 vendor_trap; /* the number of the trap that awaits its repress, unless it is generic */
	struct {
		bool enabled, changed;
	} virtualization;
	bool is_function, needs_grh;
	struct vnode *adapter; /* of a virtual function; see functions.h */

	u8 switch_info[64];
	u8 *lft;
	u64 *mft;
	u8 ar_info[64], ar_groups[AR_GROUPS][64];
	u8 *ar_lft;

	struct ib_device *device; /* set while events may be raised */
	struct list_head qps;
	u32 last_qpn;
};

struct packet {
	struct list_head link;
	struct vnode *source;
	u16 slid, dlid, pkey;
	u8 sl;
	bool is_smp, has_grh, no_echo;
	u32 source_qpn, qpn, qkey, size;
	struct ib_grh grh;
	u8 data[];
};

extern spinlock_t fabric_lock;
extern struct mutex control_lock; /* held through each order from debugfs */
extern struct vnode *nodes;
extern int node_count;
extern const char *const tally_names[];
extern struct workqueue_struct *wire_worker;
extern bool wire_stopping;
extern uint train_ms, pkey_events, mad_loss_percent;

#define for_each_vnode(n) for (struct vnode *n = nodes; n < nodes + node_count; n++)

static inline struct port *end_port(struct vnode *n)
{
	return &n->ports[!n->is_switch];
}
static inline u8 port_state(const struct port *p)
{
	return p->info[PI_SPEEDS_STATE] & 15;
}
static inline u16 node_lid(struct vnode *n)
{
	return get16(end_port(n)->info + PI_LID);
}
static inline u16 lmc_mask(struct vnode *n)
{
	return BIT(end_port(n)->info[PI_PROTECT_LMC] & 7) - 1;
}
static inline u16 pkey_at(const struct port *p, uint i)
{
	return get16(p->pkeys + 2 * i);
}

static inline bool pkeys_match(u16 a, u16 b)
{
	return (a & 0x7fff) && !((a ^ b) & 0x7fff) && ((a | b) & 0x8000);
}

/* Unless it says otherwise, a function below is called with the lock held. */

/* main.c */
__printf(2, 3) void note(const struct vnode *node, const char *format, ...);

/* wire.c */
int wire_start(void); /* unlocked */
void wire_stop(void); /* unlocked */
struct packet *packet_new(struct vnode *source, u32 size);
void packet_send(struct packet *packet);
void packet_drop(struct vnode *node, const struct packet *packet, enum tally why);

/* links.c */
void links_stop(void); /* unlocked */
void link_set_state(struct port *port, u8 state);
void link_update(struct port *port); /* after a cable, power or admin change */
void link_retrain_soon(struct port *port);
void trap_raise(struct vnode *node);

/* sma.c */
void node_power_on(struct vnode *node);

/* adaptive.c */
uint unicast_exit(struct vnode *node, const struct packet *packet);

/* agent.c */
bool agent_smp(struct vnode *node, u8 in_port, u8 *mad); /* in place; true if it is a reply */
bool agent_gmp(struct vnode *node, u8 *mad);

/* adapter.c */
int adapter_add(struct vnode *node, struct device *parent); /* unlocked */
void adapter_remove(struct vnode *node);		    /* unlocked */
void adapter_event(struct vnode *node, enum ib_event_type type);

/* datagram.c */
void adapter_receive(struct vnode *node, const struct packet *packet);

/* functions.c and vports.c. Each takes the physical adapter. */
void functions_offer(struct dentry *folder);  /* unlocked */
void functions_remove(struct vnode *adapter); /* unlocked */
void functions_follow(struct vnode *adapter); /* after a change to its port */
bool functions_own_lid(struct vnode *adapter, u16 lid);
void functions_receive(struct vnode *adapter, const struct packet *packet); /* for it or for them */
void vport_state_changed(struct vnode *adapter);
