// SPDX-License-Identifier: MIT OR GPL-2.0
/* Links train and change state, and nodes send traps about it. */
#include "vib.h"

#define TRAP_REPEAT HZ

static void keep_house(struct work_struct *work);
static DECLARE_DELAYED_WORK(housekeeping, keep_house);

static void keep_house_in(unsigned long delay)
{
	if (!wire_stopping)
		mod_delayed_work(wire_worker, &housekeeping, delay);
}

static void set_phys(struct port *port, u8 phys)
{
	port->info[PI_PHYS_DOWN] = phys << 4 | (port->info[PI_PHYS_DOWN] & 15);
}

void link_set_state(struct port *port, u8 state)
{
	struct vnode *node = port->node;

	if (state == port_state(port))
		return;
	port->info[PI_SPEEDS_STATE] = (port->info[PI_SPEEDS_STATE] & 0xf0) | state;
	note(node, "port %u state %u", port->number, state);
	if (!node->is_switch) {
		/* mlx5 reports Init, like Down, as an error, and says nothing of Armed. */
		if (state != IB_PORT_ARMED)
			adapter_event(node, state == IB_PORT_ACTIVE ? IB_EVENT_PORT_ACTIVE :
								      IB_EVENT_PORT_ERR);
		functions_follow(node);
	} else if (state <= IB_PORT_INIT && port->number) {
		node->switch_info[SI_LIFE_CHANGE] |= SI_PORT_CHANGED;
		trap_raise(node);
	}
}

static bool can_train(const struct port *port)
{
	return port && !port->pulled && !port->disabled && !port->node->off;
}

static void take_down(struct port *port)
{
	if (!port)
		return;
	port->counters.downed += port_state(port) != IB_PORT_DOWN;
	port->trained_at = 0;
	set_phys(port, port->disabled ? IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_POLLING);
	link_set_state(port, IB_PORT_DOWN);
}

void link_update(struct port *port)
{
	take_down(port);
	take_down(port->peer);
	if (can_train(port) && can_train(port->peer)) {
		port->trained_at = (jiffies + msecs_to_jiffies(train_ms)) | 1;
		keep_house_in(0);
	}
}

/* Not at once, since the reply to the Set that asked for it may need the link. */
void link_retrain_soon(struct port *port)
{
	port->retrain = true;
	keep_house_in(2);
}

/* Traps: a switch has only 128 to tell, and an adapter only 144 and that of its virtual ports. */

void trap_raise(struct vnode *node)
{
	static u64 last_tid;

	node->trap_tid = ++last_tid;
	node->vendor_trap = 0;
	node->trap_due = jiffies;
	keep_house_in(0);
}

static void trap_send(struct vnode *node)
{
	struct port *end = end_port(node);
	u16 lid = node_lid(node), sm_lid = get16(end->info + PI_SM_LID);
	struct packet *packet;
	u8 *notice;

	if (!sm_lid || !lid || lid >= FIRST_MLID || node->off) {
		node->trap_tid = 0;
		return;
	}
	node->trap_due = jiffies + TRAP_REPEAT;
	packet = packet_new(node, MAD_BYTES);
	if (!packet)
		return;
	packet->is_smp = true;
	packet->slid = lid;
	packet->dlid = sm_lid;
	memset(packet->data, 0, MAD_BYTES);
	memcpy(packet->data, ((u8[]){ 1, IB_MGMT_CLASS_SUBN_LID_ROUTED, 1, IB_MGMT_METHOD_TRAP }),
	       4);
	put64(packet->data + MAD_TID, node->trap_tid);
	put16(packet->data + MAD_ATTRIBUTE, 2);
	notice = packet->data + MAD_DATA;
	put32(notice, node->is_switch ? 0x81000002 : 0x84000001);
	put16(notice + 4, node->is_switch ? 128 : 144);
	put16(notice + 6, lid);
	put16(notice + (node->is_switch ? 10 : 12), lid);
	if (node->vendor_trap) {
		put32(notice, 0x04000000 | VENDOR_ID);
		put16(notice + 4, HOST_DEVICE_ID);
		put16(notice + 62, node->vendor_trap);
	} else if (!node->is_switch) {
		memcpy(notice + 16, end->info + PI_CAPS, 4);
	}
	node->tally[T_traps]++;
	packet_send(packet);
}

static void keep_house(struct work_struct *work)
{
	bool more = false;

	guard(spinlock_irqsave)(&fabric_lock);
	for_each_vnode (node) {
		for (struct port *port = node->ports; port <= node->ports + node->last_port;
		     port++) {
			if (port->retrain) {
				port->retrain = false;
				link_update(port);
			}
			if (port->trained_at && time_after_eq(jiffies, port->trained_at)) {
				port->trained_at = 0;
				set_phys(port, IB_PORT_PHYS_STATE_LINK_UP);
				set_phys(port->peer, IB_PORT_PHYS_STATE_LINK_UP);
				link_set_state(port, IB_PORT_INIT);
				link_set_state(port->peer, IB_PORT_INIT);
			}
			more |= port->trained_at != 0;
		}
	}
	for_each_vnode (node) {
		if (node->trap_tid && time_after_eq(jiffies, node->trap_due))
			trap_send(node);
		more |= node->trap_tid != 0;
	}
	if (more)
		keep_house_in(HZ / 20);
}

void links_stop(void)
{
	cancel_delayed_work_sync(&housekeeping);
}
